"""Kernels with a thread for each element of their output: formulas, gathers and ranges."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from sdops.compiler.views import View, merged_axes
from sdops.core.dtypes import INT64, DType, working_dtype
from sdops.core.sizes import is_symbolic
from sdops.helpers.common.staged.formulas import HEAD, Formula, Term
from sdops.helpers.common.staged.stages import Index, Policy, Stages
from sdops.helpers.cuda.staged.source import Source, Value

# Writes the code that computes the element at these coordinates, and returns its value.
Head: TypeAlias = Callable[[Source, list[str]], Value]


def each_element(
    stages: Stages, name: str, out: View, head: Head | None, epilogue: Formula | None = None
) -> View:
    """Adds a kernel that stores the epilogue of `head` in each element of `out`. Returns `out`."""
    source, formula = Source(), (epilogue or Formula.of(HEAD)).map(lambda x: x.broadcast(out.shape))
    with source.block(f"FOR_EACH_THREAD(index, {source.word(out.size)})"):
        at = source.coordinates("index", out.shape, out.order())
        source.store(out, at, source.evaluate(formula, at, head and head(source, at)))
    stages.append(source.launch(name, out.size))
    return out


def merged(out: View, others: Sequence[View]) -> list[View]:
    """Returns `out` and the arrays that broadcast to it, with as few axes as they all allow."""
    views = [each.broadcast(out.shape).transposed(out.order()) for each in (out, *others)]
    shape, *strides = merged_axes(views[0].shape, *(each.strides for each in views))
    return [view.restrided(shape, own) for view, own in zip(views, strides, strict=True)]


class CudaStages(Stages):
    """The stages of a CUDA program."""

    def evaluate_into(self, out: View, formula: Formula) -> View:
        views = merged(out, formula.operands)
        if formula.terms == [Term("positive", (~0,))] and views[0].dtype == views[1].dtype:
            views = list(map(View.as_bits, views))
        each_element(self, "pointwise", views[0], None, formula.with_operands(views[1:]))
        return out

    def gather(
        self,
        source: View,
        target: View,
        indices: Sequence[Index],
        policy: Policy,
        epilogue: Formula | None = None,
    ) -> View:
        formula, count = epilogue or Formula.of(HEAD), len(indices)
        out, x, *rest = merged(target, [source, *(x.positions for x in indices), *formula.operands])
        if len(formula.terms) == 1:
            out, x = out.as_bits(), x.as_bits()

        def picked(code: Source, at: list[str]) -> Value:
            offset, is_valid = code.let(0), code.let("true", bool)
            for positions, (_, length, stride) in zip(rest, indices, strict=False):
                index, size = code.load(positions, at), code.word(length)
                position = code.let(index)
                if policy.outside not in ("fault", "ignore"):
                    code.add(f"{position} = padding::{policy.outside}({position}, {size});")
                elif policy.wraps_negative and index.dtype.kind == "i":
                    code.add(f"if ({position} < 0) {position} += {size};")
                code.add(f"{is_valid} &= uint64({position}) < uint64({size});")
                code.add(f"if ({is_valid}) {offset} += {code.offset([position], [stride])};")
            if policy.outside == "fault":
                code.require(is_valid)
            value = code.load(x, at, offset)
            return code.apply("where", is_valid, value, 0) if policy.outside == "ignore" else value

        each_element(self, "gather", out, picked, formula.with_operands(rest[count:]))
        return target

    def arange(self, length: int, start: Any = 0, step: Any = 1, dtype: DType = INT64) -> View:
        working = working_dtype(dtype)

        def counted(code: Source, at: list[str]) -> Value:
            first, delta = (code.number(_wrapped(each, working), working) for each in (start, step))
            position = code.cast(code.let(at[0]), working)
            return code.apply("add", code.apply("multiply", position, delta), first)

        return each_element(self, "count", View.new((length,), dtype), counted)


def _wrapped(number: Any, dtype: DType) -> Any:
    """Returns a number in this dtype, wrapped if it is an integer that does not fit."""
    if is_symbolic(number) or dtype.kind == "f":
        return number
    return np.uint64(int(number) % 2**64).astype(dtype)
