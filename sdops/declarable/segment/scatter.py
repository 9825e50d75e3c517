"""Scatter ops, which combine updates with the indexed rows, slices or elements of an array."""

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
    BAD_INDEX_DOC,
    as_rows,
    columns,
    element_positions,
    gather_nd_shape,
    positions,
    require_coordinates,
    require_element_indices,
    require_in_range,
)
from sdops.declarable._numbered import flattened
from sdops.declarable._operands import distinct_axes
from sdops.declarable.segment._scatter_gradients import scatter_gradients, shaped_like_updates
from sdops.declarable.segment._scattering import Combination, reduce_and_scatter, scatter_rows
from sdops.registry.annotations import Indices, Input, IntValue, Number
from sdops.registry.calls import execute
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.op import Function, Helper, Op

_BAD_INDEX_DOC = BAD_INDEX_DOC.format(ignored="skips its update")
_UNUSED_FLAGS_DOC = "`lock` and `check_indices` change nothing."
_ORDERED_DTYPES = dtypes.BOOL + dtypes.REALS


class _CombinationInfo(NamedTuple):
    """The dtypes that one `Combination` accepts, and the phrases for it in its ops' docs."""

    dtypes: tuple[str, ...]
    # Completes "a copy of `ref` with the slices at `indices`".
    effect: str
    # Says what happens when several updates go to the same place.
    duplicates: str


_COMBINATIONS: dict[Combination, _CombinationInfo] = {
    "update": _CombinationInfo(
        dtypes.ALL, "replaced by", "Of duplicates, the last in row-major order wins."
    ),
    "add": _CombinationInfo(
        dtypes.ALL, "increased by", "Duplicates accumulate. Bools are joined by or."
    ),
    "sub": _CombinationInfo(
        dtypes.ALL, "decreased by", "Duplicates accumulate. Bools are joined by xor."
    ),
    "mul": _CombinationInfo(dtypes.ALL, "multiplied by", "Duplicates accumulate."),
    "div": _CombinationInfo(
        dtypes.NUMBERS,
        "divided by",
        "Duplicates accumulate. Integers are truncated at each step, and must not be divided by 0.",
    ),
    "max": _CombinationInfo(
        _ORDERED_DTYPES, "raised to at least", "Duplicates accumulate. NaN propagates."
    ),
    "min": _CombinationInfo(
        _ORDERED_DTYPES, "lowered to at most", "Duplicates accumulate. NaN propagates."
    ),
}


def _in_place_body(op: Op) -> Callable[[Function], Function]:
    """Decorator: like `op.body`, but the body accepts `out=ref` and then writes only indexed rows.

    A scatter in place therefore does not copy the rest of `ref`.
    """

    def register(function: Function) -> Function:
        op.portable = Helper(function, in_place=True)
        return function

    return register


def _has_elements(*specs: Spec) -> bool:
    """Returns True if any of the Specs is known to have elements.

    With nothing to scatter, as with two empty lists, the callers skip their shape checks.
    """
    return any(shapes.element_count(spec.shape) for spec in specs)


def _require_updates(updates: Spec, shape: Shape) -> None:
    if not compatible(updates.shape, shape):
        raise InvalidValueError(
            f"updates must have shape {format_shape(shape)}, got {format_shape(updates.shape)}"
        )


def _require_nonzero_divisors(how: str, updates: Array, xp: Any) -> None:
    """Raise if the scatter is an integer division and an update is 0."""
    if how == "div" and dtypes.is_integer(updates.dtype):
        require_all(xp, "updates", updates, updates != 0, "nonzero in an integer division")


def _declare_row_scatter(how: Combination, name: str, synonym: str) -> None:
    """Declare an op that scatters along axis 0, with its value check, body and gradient."""
    kind = _COMBINATIONS[how]
    rules = Input(kind.dtypes)
    doc = (
        f"A copy of `ref` with the rows at `indices` {kind.effect} `updates`.\n\n"
        f"`updates` has shape `indices.shape + ref.shape[1:]`. {kind.duplicates} An index outside "
        f"`ref`, negative ones included, is an error. {_UNUSED_FLAGS_DOC}"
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
        _require_nonzero_divisors(how, updates, xp)

    @_in_place_body(op)
    def body(ref: Array, indices: Array, updates: Array, *, xp: Any, out: Array, **_: bool) -> None:
        ids = positions(xp, [indices], [len(ref)], indices.shape)
        reduce_and_scatter(out, ref, ids, as_rows(updates, indices.ndim), how, xp)

    @op.gradient
    def rule(emit: Emit, grad: Tensor, ref: Tensor, indices: Tensor, new: Tensor, **_: bool) -> Any:
        return scatter_gradients(emit, how, grad, ref, new, lambda x: emit("gather", x, indices))

    @numbered_form(op, b_args=["lock", "check_indices"])
    def by_number(emit: Emit, ref: Tensor, indices: Tensor, updates: Tensor) -> Any:
        """If `updates` has the rank of `ref`, the indices may be a row or a column."""
        is_vector = indices.spec.rank == 2 and 1 in indices.shape
        if is_vector and ref.spec.rank not in (None, 1) and ref.spec.rank == updates.spec.rank:
            indices = flattened(emit, indices)
        return emit(name, ref, indices, updates)


_declare_row_scatter("update", "scatter_upd", "ScatterUpdate")
_declare_row_scatter("add", "scatter_add", "ScatterAdd")
_declare_row_scatter("sub", "scatter_sub", "ScatterSub")
_declare_row_scatter("mul", "scatter_mul", "ScatterMul")
_declare_row_scatter("div", "scatter_div", "ScatterDiv")
_declare_row_scatter("max", "scatter_max", "ScatterMax")
_declare_row_scatter("min", "scatter_min", "ScatterMin")

_ND_DOC = (
    "The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` "
    "has the shape of the other axes of `indices`, followed by that of a slice."
)


def _require_nd_updates(name: str, shape: Shape, indices: Spec, updates: Spec) -> None:
    """Check that `updates` has the shape that a `gather_nd` from an array of `shape` would give."""
    if _has_elements(indices, updates):
        _require_updates(updates, gather_nd_shape(name, shape, indices))


def _check_nd(shape: Any, indices: Array, xp: Any, policy: dict[str, bool]) -> None:
    """Raise if a coordinate in `indices` is outside `shape`, unless `policy` says to skip it."""
    if indices.size and not policy["ignore_bad_indices"]:
        sizes = shape[: indices.shape[-1]]
        require_coordinates(xp, "indices", indices, sizes, policy["wrap_negative"])


def _scatter_slices(
    out: Array,
    ref: Array,
    indices: Array,
    updates: Array,
    how: Combination,
    xp: Any,
    policy: dict[str, bool],
) -> None:
    """Fill `out` with `ref`, combining `updates` with the slices at the coordinates `indices`."""
    if updates.size == 0:
        out[...] = ref
        return
    sizes = out.shape[: indices.shape[-1]]
    ids = positions(xp, columns(indices), sizes, indices.shape[:-1], **policy)
    scatter_rows(out, ref, ids, as_rows(updates, indices.ndim - 1), how, xp)


def _declare_nd_scatter(how: Combination) -> None:
    """Declare the op `scatter_nd_{how}`, with its value check, body and gradient."""
    kind = _COMBINATIONS[how]
    rules = Input(kind.dtypes)
    doc = (
        f"A copy of `ref` with the slices at `indices` {kind.effect} `updates`.\n\n"
        f"{_ND_DOC} {kind.duplicates}\n\n{_BAD_INDEX_DOC}"
    )

    @declare(f"scatter_nd_{how}", doc=doc, b_args=["_", "_"])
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
        _scatter_slices(out, ref, indices, updates, how, xp, policy)

    @op.gradient
    def rule(emit: Emit, grad: Tensor, ref: Tensor, at: Tensor, new: Tensor, **policy: bool) -> Any:
        return scatter_gradients(
            emit, how, grad, ref, new, lambda x: emit("gather_nd", x, at, **policy)
        )


for _how in _COMBINATIONS:
    if _how != "div":
        _declare_nd_scatter(_how)


@declare(
    doc="Zeros of `shape`, with `updates` added to the slices at `indices`.\n\n"
    f"{_ND_DOC} {_COMBINATIONS['add'].duplicates}\n\n{_BAD_INDEX_DOC}",
    b_args=["_", "_"],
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
def _check_scatter_nd(
    indices: Array, updates: Array, shape: Array, *, xp: Any, **policy: bool
) -> None:
    _check_nd(shape.tolist(), indices, xp, policy)


@scatter_nd.body
def _scatter_nd_body(
    indices: Array, updates: Array, shape: Array, *, xp: Any, **policy: bool
) -> Any:
    out = xp.zeros(shape.tolist(), updates.dtype)
    _scatter_slices(out, out, indices, updates, "add", xp, policy)
    return out


@scatter_nd.gradient
def _scatter_nd_rule(
    op: Emit, grad: Tensor, indices: Tensor, updates: Tensor, shape: Tensor, **policy: bool
) -> Any:
    return None, shaped_like_updates(op, op("gather_nd", grad, indices, **policy), updates)


@declare(
    doc="A copy of `ref` with `updates` scattered to the positions `indices` along `axis`.\n\n"
    "On the other axes, an update keeps its own coordinates. "
    "So along axis 0, `updates[i, j]` goes to `[indices[i, j], j]`, where it is `combine`d with "
    "what is there. `indices` and `updates` have one shape, of ref's rank and no larger on the "
    "other axes. Duplicates accumulate; for an update, the last in row-major order wins.\n\n"
    f"{_BAD_INDEX_DOC}"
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
    if dtypes.name_of(ref.dtype) not in _COMBINATIONS[combine].dtypes:
        raise InvalidTypeError(f"{ref.dtype} has no {combine}")
    require_element_indices("ref", ref, indices, axis)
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


# The combination that each code stands for. The code is the first number in `program`, the argument
# of `scatter_update`.
_CODES: tuple[Combination, ...] = ("add", "sub", "mul", "div", "rsub", "rdiv", "update")


def _parse_program(program: tuple[int, ...]) -> tuple[Combination, list[int], tuple[int, ...]]:
    """Split `scatter_update`'s program into the combination, a slice's axes and the indices."""
    spanned = program[1] if len(program) > 1 else -1
    if not 0 <= spanned < len(program) - 2 or program[spanned + 2] != len(program) - spanned - 3:
        raise InvalidValueError(
            f"program must be a code, d, d axes, m and m indices, got {reprlib.repr(list(program))}"
        )
    if not 0 <= program[0] < len(_CODES):
        raise InvalidValueError(f"the code must be from 0 to {len(_CODES) - 1}, got {program[0]}")
    return _CODES[program[0]], list(program[2 : spanned + 2]), program[spanned + 3 :]


def _slice_axes_last(rank: int, axes: list[int]) -> list[int]:
    """Returns the permutation that moves `axes`, which a slice spans, to the end, sorted."""
    spanned = sorted(distinct_axes("program", axes, rank))
    return [axis for axis in range(rank) if axis not in spanned] + spanned


@declare(synonyms=["scatterupdate"], i_args=["*program"])
def scatter_update(x: Number, updates: Number, *, program: tuple[int, ...]) -> Spec:
    """A copy of `x` with chosen slices combined with those of `updates`, in order.

    `program` is `code, d, axis_1 .. axis_d, m, index_1 .. index_m`. The axes are those that a slice
    spans, in x and in `updates`; slices are numbered row-major over the others. Slice `index_i` of
    x, called a, is combined with slice i of `updates`, called u, by `code`: 0 a + u, 1 a - u,
    2 a * u, 3 a / u, 4 u - a, 5 u / a, 6 u. To replace rows by an array of indices, see
    `scatter_upd`.
    """
    _, axes, indices = _parse_program(program)
    if x.shape is not None and updates.shape is not None and indices:
        (count, span), (given, given_span) = (
            _slice_count_and_shape(each.shape or (), axes) for each in (x, updates)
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


def _slice_count_and_shape(
    shape: tuple[int | None, ...], axes: list[int]
) -> tuple[int | None, Shape]:
    """Returns how many slices that span `axes` an array of `shape` has, and the shape of one."""
    sizes = tuple(shape[axis] for axis in _slice_axes_last(len(shape), axes))
    leading = len(shape) - len(axes)
    return shapes.element_count(sizes[:leading]), sizes[leading:]


@scatter_update.body
def _scatter_update(x: Array, updates: Array, *, program: tuple[int, ...], xp: Any) -> Any:
    how, axes, indices = _parse_program(program)
    if not indices:
        return x
    order = _slice_axes_last(x.ndim, axes)
    out = x.transpose(order).copy()
    used = updates.transpose(_slice_axes_last(updates.ndim, axes))
    used = as_rows(used, updates.ndim - len(axes))[: len(indices)]
    _require_nonzero_divisors(how, used, xp)
    ids = xp.asarray(indices, dtypes.INT64)
    if how not in ("rsub", "rdiv"):
        scatter_rows(out, out, ids, used, how, xp)
    elif (x.ndim, updates.ndim, axes) == (2, 2, [1]):
        reduce_and_scatter(out, out, ids, used, how, xp)
    else:  # The kernels take "rsub" and "rdiv" only on the rows of a matrix, so reshape to one.
        table, by_rows = as_rows(out, x.ndim - len(axes)), (program[0], 1, 1, len(ids), *indices)
        execute("scatter_update", table, used, program=by_rows, out=table)
    return out.transpose([order.index(axis) for axis in range(x.ndim)])
