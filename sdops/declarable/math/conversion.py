"""Ops that change an array's dtype."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, narrow, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._elementwise import INEXACT, widen
from sdops.declarable._gradients import Emit, Tensor, cast_like
from sdops.registry.annotations import Float, Input, Number
from sdops.registry.catalog import batched, declare, numbered_form, traits
from sdops.registry.traits import Trait

_CASTABLE = dtypes.ALL + dtypes.NARROW
_BoolOrReal: TypeAlias = Annotated[Spec, Input(dtypes.BOOL + dtypes.REALS)]


@traits(Trait.DTYPE_SENSITIVE, Trait.NO_OP_IF_SAME_SPEC, Trait.ELEMENTWISE, Trait.STORAGE_DTYPES)
@batched()
@declare(i_args=["dtype"], d_args=["dtype"])
def cast(x: Spec, *, dtype: DType, truncate: bool = False) -> Spec:
    """`x` in another dtype.

    Float to integer rounds toward zero, and is unspecified for NaN or out of range. Integer to
    integer wraps. Complex to anything else takes the real part. To a float, it rounds to the
    nearest and overflows to inf; with `truncate`, a wider float first loses the mantissa bits that
    `dtype` lacks. A narrow float that has no inf overflows to NaN or, lacking that, to its limit.
    """
    dtypes.require("x", x.dtype, _CASTABLE)
    dtypes.require("argument 'dtype': it", dtype, _CASTABLE)
    return Spec(x.shape, dtype)


@cast.body
def _cast(x: Array, *, dtype: DType, truncate: bool, xp: Any) -> Any:
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = x.real
    x = narrow.widened(x)
    if dtypes.is_narrow(dtype):
        return narrow.narrowed(widen(x), dtype)
    if truncate and dtypes.name_of(x.dtype) in INEXACT and dtypes.name_of(dtype) in INEXACT:
        source, target = dtypes.finfo(x.dtype), dtypes.finfo(dtype)
        if source.bits > target.bits:
            x = _clear_low_bits(x, source.nmant - target.nmant, xp)
    return widen(x).astype(dtype, copy=False)


@cast.gradient
def _cast_rule(op: Emit, grad: Tensor, x: Tensor, **_: Any) -> Tensor:
    return cast_like(op, grad, x)


@traits(Trait.CHANGES_PRECISION, Trait.NO_OP_IF_SAME_SPEC, Trait.ELEMENTWISE)
@batched()
@declare
def change_precision(x: Float, *, dtype: DType) -> Spec:
    """`x` in another float dtype, as by `cast`.

    Unlike `cast`, it allows an optimised plan to skip the rounding and keep the value in float32.
    """
    return Spec(x.shape, dtypes.require("dtype", dtype, dtypes.FLOATS))


@change_precision.body
def _change_precision(x: Array, *, dtype: DType, xp: Any) -> Any:
    return _cast(x, dtype=dtype, truncate=False, xp=xp)


@change_precision.gradient
def _change_precision_rule(op: Emit, grad: Tensor, x: Tensor, **_: Any) -> Tensor:
    return op("change_precision", grad, dtype=x.dtype)


def _clear_low_bits(x: Array, count: int, xp: Any) -> Any:
    """Returns float or complex `x` with the lowest `count` bits of each mantissa set to 0."""
    parts = xp.ascontiguousarray(x).view(x.real.dtype)
    kept = (parts.view(f"u{parts.itemsize}") >> count << count).view(parts.dtype)
    # A NaN whose payload is all in those bits would turn into inf.
    return xp.where(xp.isnan(parts), parts, kept).view(x.dtype).reshape(x.shape)


def _declare_cast(name: str, target: str) -> None:
    """Declares the op `name`, which casts its input to the fixed dtype `target`."""

    @traits(Trait.DTYPE_SENSITIVE, Trait.ELEMENTWISE)
    @batched()
    @declare(name, doc=f"`x` as {target}, by the rules of `cast`.")
    def op(x: Spec) -> Spec:
        return Spec(x.shape, target)

    @op.body
    def body(x: Array, *, xp: Any, result: Spec) -> Any:
        return _cast(x, dtype=result.dtype, truncate=False, xp=xp)

    if target in dtypes.FLOATS:
        op.gradient(_cast_rule)


for _target in ("int32", "uint32", "int64", "uint64", "float16", "float32"):
    _declare_cast(f"to_{_target}", _target)
_declare_cast("to_double", "float64")


@traits(Trait.DTYPE_SENSITIVE)
@declare(i_args=["dtype"], d_args=["dtype"])
def bitcast(x: Number, *, dtype: DType) -> Spec:
    """The bytes of `x`, read as another dtype.

    A narrower dtype adds a last axis, for the parts of each element. A wider one removes it.
    """
    dtypes.require("dtype", dtype, dtypes.NUMBERS)
    if dtype.itemsize <= x.dtype.itemsize:
        parts = x.dtype.itemsize // dtype.itemsize
        return Spec(shapes.join(x.shape, (parts,) if parts > 1 else ()), dtype)
    parts = dtype.itemsize // x.dtype.itemsize
    if x.shape is not None and x.shape[-1:] not in ((parts,), (None,)):
        raise InvalidValueError(
            f"the last axis must hold the {parts} parts of each {dtype}, "
            f"got shape {format_shape(x.shape)}"
        )
    return Spec(x.shape and x.shape[:-1], dtype)


@bitcast.body
def _bitcast(x: Array, *, dtype: DType, xp: Any, result: Spec) -> Any:
    return xp.ascontiguousarray(x).reshape(-1).view(dtype).reshape(result.shape)


@declare
def compare_and_bitpack(x: _BoolOrReal, threshold: _BoolOrReal) -> Spec:
    """`x > threshold`, packed along the last axis into 8 bits per uint8, highest bit first."""
    shapes.require_min_rank("x", x, 1)
    shapes.with_rank("threshold", threshold, 0)
    if x.shape is None:
        return Spec(None, "uint8")
    *rest, size = x.shape
    if (size or 0) % 8:
        raise InvalidValueError(f"the last axis must be a multiple of 8 long, got {size}")
    return Spec((*rest, size and size // 8), "uint8")


@compare_and_bitpack.body
def _compare_and_bitpack(x: Array, threshold: Array, *, xp: Any, out: Array) -> None:
    out[...] = xp.packbits((x > threshold).ravel()).reshape(out.shape)


@numbered_form(compare_and_bitpack)
def _compare_by_number(op: Emit, x: Tensor, threshold: Tensor) -> Any:
    """Nothing is packed: the result is `x > threshold`, broadcast, with one uint8 for each bit."""
    return op("cast", x > threshold, dtype="uint8")
