"""Kernels with a team of threads for each row of an array: softmax and layer norm."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from sdops.compiler.views import View, merged_axes
from sdops.core.dtypes import FLOAT64, DType, working_dtype
from sdops.core.sizes import same, smaller
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.normalization import with_scale_and_offset
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.cuda.compiler import BLOCK_THREADS
from sdops.helpers.cuda.launch import WARP
from sdops.helpers.cuda.staged.lowering import lowers
from sdops.helpers.cuda.staged.source import Source, Value, literal

# Gives the term that a fold takes from an element.
Term: TypeAlias = Callable[[Value], Value]


class Rows:
    """Writes a kernel in which each team of threads works on one row of `x`.

    A row runs along `axes`. `views` has x, and then the `others`, in one shape with as few axes as
    they allow. With `parts`, each row is cut into that many, which count as rows of their own.
    """

    def __init__(
        self, x: View, axes: Collection[int], others: Sequence[View], parts: int = 1
    ) -> None:
        views, order = [each.broadcast(x.shape) for each in (x, *others)], x.order()
        outer, inner = (
            merged_axes(
                [x.shape[at] for at in own], *([y.strides[at] for at in own] for y in views)
            )
            for own in ([at for at in order if (at in axes) == side] for side in (False, True))
        )
        self.views = [
            view.restrided(outer[0] + inner[0], first + second)
            for view, first, second in zip(views, outer[1:], inner[1:], strict=True)
        ]
        self._outer, self._inner, self._parts = outer[0], inner[0], parts
        self._is_strided = same(outer[1][-1], 1) and not same(inner[1][-1], 1)
        self.code = Source()
        # The row's coordinates, its part's number, and the range of positions in that part.
        self._row: list[str] = []
        self._part = self._start = self._stop = self._is_leader = "0"

    @contextmanager
    def kernel(self, stages: Stages, name: str) -> Iterator[None]:
        """Opens the loop over the rows, and adds the stage at its end."""
        code, length = self.code, math.prod(self._inner)
        count, piece = math.prod(self._outer) * self._parts, (length - 1) // self._parts + 1
        code.add(f"const Team<{int(self._is_strided)}> team({(step := code.word(piece))});")
        with code.block(f"FOR_EACH_ROW(row, team, {(rows := code.word(count))})"):
            index = code.let(f"lesser(row, {rows} - 1)")
            self._part, *self._row = code.coordinates(index, (self._parts, *self._outer))
            self._start = f"{self._part} * {step}"
            end = f"lesser({self._start} + {step}, {code.word(length)})"
            self._stop = code.let(f"row < {rows} ? {end} : 0").text
            self._is_leader = f"row < {rows} && team.member == 0"
            yield
        most = BLOCK_THREADS // WARP if self._is_strided else BLOCK_THREADS
        stages.append(code.launch(name, count * smaller(piece // 2 + 1, most)))

    @contextmanager
    def elements(self) -> Iterator[tuple[Value, list[str]]]:
        """Loops over this thread's share of the row, and yields an element with its coordinates."""
        with self.code.loop(self._stop, f"{self._start} + team.member", "team.size") as position:
            at = self._row + self.code.coordinates(position, self._inner)
            yield self.code.load(self.views[0], at), at

    def fold(self, combine: str, start: float, dtype: DType, term: Term = lambda x: x) -> Value:
        """Combines the row's terms in `dtype` with a primitive. Each thread gets the result."""
        code = self.code
        total = code.let(literal(start, dtype), dtype)
        with self.elements() as (x, _):
            code.add(f"{total} = {code.apply(combine, total, code.cast(term(x), dtype))};")
        function = f"[](auto a, auto b) {{ return primitive::{combine}(a, b); }}"
        return code.let(f"team.reduce({total}, {function})", dtype)

    def store(self, value: Value, part_stride: int = 0) -> None:
        """Stores the row's result in the second view, where its parts are `part_stride` apart."""
        view, count = self.views[1], len(self._row)
        target = view.restrided((self._parts, *self._outer), (part_stride, *view.strides[:count]))
        with self.code.block(f"if ({self._is_leader})"):
            self.code.store(target, [self._part, *self._row], value)

    def mean(self, term: Term = lambda x: x) -> Value:
        """Returns the mean of the row's terms, which are summed in float64."""
        total, length = self.fold("add", 0, FLOAT64, term), self.code.word(math.prod(self._inner))
        return self.code.let(f"{total} / {length}", working_dtype(self.views[0].dtype))


def _lower_along_axes(
    stages: Stages,
    name: str,
    x: View,
    axes: Sequence[int],
    epilogue: Formula,
    prepare: Callable[[Rows], Term],
) -> View:
    """Adds a kernel that folds each row with `prepare`, which returns what maps its elements."""
    out = View.new(x.shape, x.dtype)
    rows = Rows(x, {axis % len(x.shape) for axis in axes}, [out, *epilogue.operands])
    (_, target, *operands), code = rows.views, rows.code
    with rows.kernel(stages, name):
        function = prepare(rows)
        with rows.elements() as (element, at):
            y = code.evaluate(epilogue.with_operands(operands), at, function(element))
            code.store(target, at, y)
    return out


def _softmax(
    name: str, stages: Stages, x: View, *, axis: int, epilogue: Formula, result: Any
) -> View:
    def prepare(rows: Rows) -> Term:
        apply, dtype = rows.code.apply, working_dtype(x.dtype)
        peak = rows.fold("maximum", -math.inf, dtype)

        def weight(element: Value) -> Value:
            return apply("exp", apply("subtract", element, peak))

        total = rows.code.cast(rows.fold("add", 0, FLOAT64, weight), dtype)
        if name == "softmax":
            return lambda element: apply("divide", weight(element), total)
        shift = apply("log", total)
        return lambda element: apply("subtract", apply("subtract", element, peak), shift)

    return _lower_along_axes(stages, name, x, [axis], epilogue, prepare)


for _name in ("softmax", "log_softmax"):
    lowers(_name, takes_epilogue=True)(partial(_softmax, _name))


@lowers("layer_norm", takes_epilogue=True)
def _layer_norm(
    stages: Stages,
    x: View,
    scale: View | None,
    offset: View | None,
    *,
    axes: tuple[int, ...],
    epsilon: float,
    epilogue: Formula,
    result: Any,
) -> View:
    def prepare(rows: Rows) -> Term:
        apply, mean = rows.code.apply, rows.mean()
        variance = rows.mean(lambda element: apply("square", apply("subtract", element, mean)))
        deviation = apply("sqrt", apply("add", variance, rows.code.number(epsilon, mean.dtype)))
        return lambda element: apply("divide", apply("subtract", element, mean), deviation)

    epilogue = with_scale_and_offset(scale, offset, epilogue)
    return _lower_along_axes(stages, "layer_norm", x, axes, epilogue, prepare)
