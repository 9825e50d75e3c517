"""Ops that combine updates with chosen parts of an array."""

import reprlib
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Shape, Spec, compatible, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._indices import (
    POLICY_DOC,
    as_rows,
    columns,
    element_positions,
    indexed_shape,
    positions,
    require_coordinates,
    require_elementwise,
    require_in_range,
)
from sdops.declarable._operands import distinct_axes
from sdops.declarable.segment._scatter_gradients import as_updates, scatter_gradients
from sdops.declarable.segment._scattering import Combination, reduce_and_scatter, scatter_rows
from sdops.registry.annotations import Indices, Input, IntValue, Number
from sdops.registry.calls import execute
from sdops.registry.catalog import declare
from sdops.registry.op import Function, Helper, Op

_POLICY = POLICY_DOC.format(ignored="skips its update")
_INERT = "`lock` and `check_indices` change nothing."
_ORDERED = dtypes.BOOL + dtypes.REALS


class _Kind(NamedTuple):
    dtypes: tuple[str, ...]
    # Completes "a copy of `ref` with the slices at `indices`".
    effect: str
    duplicates: str


_KINDS: dict[Combination, _Kind] = {
    "update": _Kind(dtypes.ALL, "replaced by", "Of duplicates, the last in row-major order wins."),
    "add": _Kind(dtypes.ALL, "increased by", "Duplicates accumulate. Bools are joined by or."),
    "sub": _Kind(dtypes.ALL, "decreased by", "Duplicates accumulate. Bools are joined by xor."),
    "mul": _Kind(dtypes.ALL, "multiplied by", "Duplicates accumulate."),
    "div": _Kind(
        dtypes.NUMBERS,
        "divided by",
        "Duplicates accumulate. Integers are truncated at each step, and must not be divided by 0.",
    ),
    "max": _Kind(_ORDERED, "raised to at least", "Duplicates accumulate. NaN propagates."),
    "min": _Kind(_ORDERED, "lowered to at most", "Duplicates accumulate. NaN propagates."),
}


def _in_place_body(op: Op) -> Callable[[Function], Function]:
    """`op.body`, but with `out=ref` it touches only the rows that are named."""

    def register(function: Function) -> Function:
        op.portable = Helper(function, in_place=True)
        return function

    return register


def _has_elements(*specs: Spec) -> bool:
    """With nothing to scatter, as with two empty lists, the shapes do not matter."""
    return any(shapes.element_count(spec.shape) for spec in specs)


def _require_updates(updates: Spec, shape: Shape) -> None:
    if not compatible(updates.shape, shape):
        raise InvalidValueError(
            f"updates must have shape {format_shape(shape)}, got {format_shape(updates.shape)}"
        )


def _require_divisors(how: str, updates: Array, xp: Any) -> None:
    if how == "div" and dtypes.is_integer(updates.dtype):
        require_all(xp, "updates", updates, updates != 0, "nonzero in an integer division")


def _declare_by_row(how: Combination, name: str, synonym: str) -> None:
    kind = _KINDS[how]
    rules = Input(kind.dtypes)
    doc = (
        f"A copy of `ref` with the rows at `indices` {kind.effect} `updates`.\n\n"
        f"`updates` has shape `indices.shape + ref.shape[1:]`. {kind.duplicates} An index outside "
        f"`ref`, negative ones included, is an error. {_INERT}"
    )

    @declare(name, doc=doc, synonyms=[synonym], b_args=["lock", "check_indices"])
    def op(
        ref: Annotated[Spec, rules],
        indices: Indices,
        updates: Annotated[Spec, rules],
        *,
        lock: bool = how == "update",
        check_indices: bool = False,
    ) -> Spec:
        shapes.require_min_rank("ref", ref, 1)
        if _has_elements(indices, updates):
            _require_updates(updates, shapes.join(indices.shape, ref.shape and ref.shape[1:]))
        return Spec(ref.shape, ref.dtype)

    @op.check
    def check(ref: Array, indices: Array, updates: Array, *, xp: Any, **_: bool) -> None:
        require_in_range(xp, "indices", indices, len(ref))
        _require_divisors(how, updates, xp)

    @_in_place_body(op)
    def body(ref: Array, indices: Array, updates: Array, *, xp: Any, out: Array, **_: bool) -> None:
        ids = positions(xp, [indices], [len(ref)], indices.shape)
        reduce_and_scatter(out, ref, ids, as_rows(updates, indices.ndim), how, xp)

    @op.gradient
    def rule(emit: Emit, grad: Tensor, ref: Tensor, indices: Tensor, new: Tensor, **_: bool) -> Any:
        return scatter_gradients(emit, how, grad, ref, new, lambda x: emit("gather", x, indices))


_declare_by_row("update", "scatter_upd", "ScatterUpdate")
_declare_by_row("add", "scatter_add", "ScatterAdd")
_declare_by_row("sub", "scatter_sub", "ScatterSub")
_declare_by_row("mul", "scatter_mul", "ScatterMul")
_declare_by_row("div", "scatter_div", "ScatterDiv")
_declare_by_row("max", "scatter_max", "ScatterMax")
_declare_by_row("min", "scatter_min", "ScatterMin")

_ND_DOC = (
    "The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` "
    "has the shape of the other axes of `indices`, followed by that of a slice."
)


def _require_nd_updates(name: str, shape: Shape, indices: Spec, updates: Spec) -> None:
    if _has_elements(indices, updates):
        _require_updates(updates, indexed_shape(name, shape, indices))


def _check_nd(shape: Any, indices: Array, xp: Any, policy: dict[str, bool]) -> None:
    if indices.size and not policy["ignore_bad_indices"]:
        sizes = shape[: indices.shape[-1]]
        require_coordinates(xp, "indices", indices, sizes, policy["wrap_negative"])


def _scatter_nd(
    out: Array,
    ref: Array,
    indices: Array,
    updates: Array,
    how: Combination,
    xp: Any,
    policy: dict[str, bool],
) -> None:
    if updates.size == 0:
        out[...] = ref
        return
    sizes = out.shape[: indices.shape[-1]]
    ids = positions(xp, columns(indices), sizes, indices.shape[:-1], **policy)
    scatter_rows(out, ref, ids, as_rows(updates, indices.ndim - 1), how, xp)


def _declare_nd(how: Combination) -> None:
    kind = _KINDS[how]
    rules = Input(kind.dtypes)
    doc = (
        f"A copy of `ref` with the slices at `indices` {kind.effect} `updates`.\n\n"
        f"{_ND_DOC} {kind.duplicates}\n\n{_POLICY}"
    )

    @declare(f"scatter_nd_{how}", doc=doc)
    def op(
        ref: Annotated[Spec, rules],
        indices: Indices,
        updates: Annotated[Spec, rules],
        *,
        wrap_negative: bool = False,
        ignore_bad_indices: bool = False,
    ) -> Spec:
        _require_nd_updates("ref", ref.shape, indices, updates)
        return Spec(ref.shape, ref.dtype)

    @op.check
    def check(ref: Array, indices: Array, updates: Array, *, xp: Any, **policy: bool) -> None:
        _check_nd(ref.shape, indices, xp, policy)

    @_in_place_body(op)
    def body(
        ref: Array, indices: Array, updates: Array, *, xp: Any, out: Array, **policy: bool
    ) -> None:
        _scatter_nd(out, ref, indices, updates, how, xp, policy)

    @op.gradient
    def rule(emit: Emit, grad: Tensor, ref: Tensor, at: Tensor, new: Tensor, **policy: bool) -> Any:
        return scatter_gradients(
            emit, how, grad, ref, new, lambda x: emit("gather_nd", x, at, **policy)
        )


for _how in _KINDS:
    if _how != "div":
        _declare_nd(_how)


@declare(
    doc="Zeros of `shape`, with `updates` added to the slices at `indices`.\n\n"
    f"{_ND_DOC} {_KINDS['add'].duplicates}\n\n{_POLICY}"
)
def scatter_nd(
    indices: Indices,
    updates: Spec,
    shape: IntValue,
    *,
    wrap_negative: bool = False,
    ignore_bad_indices: bool = False,
) -> Spec:
    sizes = shapes.shape_value("shape", shape)
    _require_nd_updates("the output", sizes, indices, updates)
    return Spec(sizes, updates.dtype)


@scatter_nd.check
def _check_into_zeros(
    indices: Array, updates: Array, shape: Array, *, xp: Any, **policy: bool
) -> None:
    _check_nd(shape.tolist(), indices, xp, policy)


@scatter_nd.body
def _into_zeros(indices: Array, updates: Array, shape: Array, *, xp: Any, **policy: bool) -> Any:
    out = xp.zeros(shape.tolist(), updates.dtype)
    _scatter_nd(out, out, indices, updates, "add", xp, policy)
    return out


@scatter_nd.gradient
def _into_zeros_rule(
    op: Emit, grad: Tensor, indices: Tensor, updates: Tensor, shape: Tensor, **policy: bool
) -> Any:
    return None, as_updates(op, op("gather_nd", grad, indices, **policy), updates)


@declare(
    doc="A copy of `ref`, with each of `updates` put in its own place, but for `axis`.\n\n"
    "So along axis 0, `updates[i, j]` goes to `[indices[i, j], j]`, where it is `combine`d with "
    "what is there. `indices` and `updates` have one shape, of ref's rank and no larger on the "
    "other axes. Duplicates accumulate; for an update, the last in row-major order wins.\n\n"
    f"{_POLICY}"
)
def scatter_elements(
    ref: Spec,
    indices: Indices,
    updates: Spec,
    *,
    axis: int = 0,
    combine: Literal["update", "add", "mul", "max", "min"] = "update",
    wrap_negative: bool = False,
    ignore_bad_indices: bool = False,
) -> Spec:
    if dtypes.name_of(ref.dtype) not in _KINDS[combine].dtypes:
        raise InvalidTypeError(f"{ref.dtype} has no {combine}")
    require_elementwise("ref", ref, indices, axis)
    _require_updates(updates, indices.shape)
    return Spec(ref.shape, ref.dtype)


@scatter_elements.check
def _check_elements(
    ref: Array, indices: Array, updates: Array, *, axis: int, xp: Any, **options: Any
) -> None:
    if not options["ignore_bad_indices"]:
        require_in_range(xp, "indices", indices, ref.shape[axis], options["wrap_negative"])


@_in_place_body(scatter_elements)
def _scatter_elements(
    ref: Array,
    indices: Array,
    updates: Array,
    *,
    axis: int,
    combine: Combination,
    xp: Any,
    out: Array,
    **policy: bool,
) -> None:
    ids = element_positions(xp, ref, indices, axis, **policy)
    scatter_rows(out, ref, ids, as_rows(updates, updates.ndim), combine, xp)


@scatter_elements.gradient
def _elements_rule(
    op: Emit, grad: Tensor, ref: Tensor, at: Tensor, updates: Tensor, *, combine: str, **rest: Any
) -> Any:
    return scatter_gradients(
        op, combine, grad, ref, updates, lambda x: op("gather_elements", x, at, **rest)
    )


_CODES: tuple[Combination, ...] = ("add", "sub", "mul", "div", "rsub", "rdiv", "update")


def _read_program(program: tuple[int, ...]) -> tuple[Combination, list[int], tuple[int, ...]]:
    """The combination, the axes that a slice spans, and the indices."""
    spanned = program[1] if len(program) > 1 else -1
    if not 0 <= spanned < len(program) - 2 or program[spanned + 2] != len(program) - spanned - 3:
        raise InvalidValueError(
            f"program must be a code, d, d axes, m and m indices, got {reprlib.repr(list(program))}"
        )
    if not 0 <= program[0] < len(_CODES):
        raise InvalidValueError(f"the code must be from 0 to {len(_CODES) - 1}, got {program[0]}")
    return _CODES[program[0]], list(program[2 : spanned + 2]), program[spanned + 3 :]


def _slices_first(rank: int, axes: list[int]) -> list[int]:
    """The axes that number the slices, then those that a slice spans."""
    spanned = sorted(distinct_axes("program", axes, rank))
    return [axis for axis in range(rank) if axis not in spanned] + spanned


@declare(synonyms=["scatterupdate"], i_args=["*program"])
def scatter_update(x: Number, updates: Number, *, program: tuple[int, ...]) -> Spec:
    """A copy of `x` with chosen slices combined with those of `updates`, in order.

    `program` is `code, d, axis_1 .. axis_d, m, index_1 .. index_m`. The axes are those that a slice
    spans, in x and in `updates`; slices are numbered row-major over the others. Slice `index_i` of
    x, a, meets slice i of `updates`, u, by `code`: 0 a + u, 1 a - u, 2 a * u, 3 a / u, 4 u - a,
    5 u / a, 6 u. To replace rows by an array of indices, see `scatter_upd`.
    """
    _, axes, indices = _read_program(program)
    if x.shape is not None and updates.shape is not None and indices:
        (count, span), (given, given_span) = (
            _slices(each.shape or (), axes) for each in (x, updates)
        )
        if not compatible(span, given_span) or (given is not None and given < len(indices)):
            raise InvalidValueError(
                f"updates must have {len(indices)} slices of shape {format_shape(span)} along axes "
                f"{axes}, got shape {format_shape(updates.shape)}"
            )
        for index in indices:
            if index < 0 or (count is not None and index >= count):
                raise InvalidValueError(f"index {index} is out of range for {count} slices")
    return Spec(x.shape, x.dtype)


def _slices(shape: tuple[int | None, ...], axes: list[int]) -> tuple[int | None, Shape]:
    """The number of slices, and their shape."""
    sizes = tuple(shape[axis] for axis in _slices_first(len(shape), axes))
    leading = len(shape) - len(axes)
    return shapes.element_count(sizes[:leading]), sizes[leading:]


@scatter_update.body
def _scatter_update(x: Array, updates: Array, *, program: tuple[int, ...], xp: Any) -> Any:
    how, axes, indices = _read_program(program)
    if not indices:
        return x
    order = _slices_first(x.ndim, axes)
    out = x.transpose(order).copy()
    used = updates.transpose(_slices_first(updates.ndim, axes))
    used = as_rows(used, updates.ndim - len(axes))[: len(indices)]
    _require_divisors(how, used, xp)
    ids = xp.asarray(indices, dtypes.INT64)
    if how not in ("rsub", "rdiv"):
        scatter_rows(out, out, ids, used, how, xp)
    elif (x.ndim, updates.ndim, axes) == (2, 2, [1]):
        reduce_and_scatter(out, out, ids, used, how, xp)
    else:  # Kernels take these two by the rows of a matrix.
        table, by_rows = as_rows(out, x.ndim - len(axes)), (program[0], 1, 1, len(ids), *indices)
        execute("scatter_update", table, used, program=by_rows, out=table)
    return out.transpose([order.index(axis) for axis in range(x.ndim)])
