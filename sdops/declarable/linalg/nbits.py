"""Weights that are stored as codes of 2, 4 or 8 bits, with a scale for each block of codes."""

from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.packed_bits import unpack_bits
from sdops.core.spec import Shape, Size, Spec, compatible
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._indices import require_in_range
from sdops.registry.annotations import Float, Indices, Input
from sdops.registry.catalog import declare

_Codes: TypeAlias = Annotated[Spec, Input(("uint8",), group=None)]
_ZeroPoints: TypeAlias = Annotated[Spec, Input(("uint8", *dtypes.FLOATS), group=None)]
_Levels: TypeAlias = Annotated[Spec, Input(("float32",), group=None)]
_BitOrder: TypeAlias = Literal["little", "big"]


def _decoded_shape(
    codes: Spec,
    scales: Spec,
    zero_points: Spec | None,
    levels: Spec | None,
    groups: Spec | None,
    bits: int,
    block_size: int,
) -> Shape:
    """Returns the shape of the weights, and raises unless their parts fit together."""
    if bits not in (2, 4, 8):
        raise InvalidValueError(f"bits must be 2, 4 or 8, got {bits}")
    if block_size < 1:
        raise InvalidValueError(f"block_size must be positive, got {block_size}")
    if zero_points is not None and levels is not None:
        raise InvalidValueError("give zero_points or levels, but not both")
    if levels is not None:
        shapes.merge("the shapes of levels and of a list of all codes", levels.shape, (2**bits,))
    shapes.require_min_rank("codes", codes, 1)
    blocked = scales.shape
    if zero_points is not None:
        blocked = shapes.merge("the shapes of scales and zero_points", blocked, zero_points.shape)
    if codes.shape is None:
        return None
    *rows, row_bytes = codes.shape
    length: Size = None if row_bytes is None else row_bytes * (8 // bits)
    blocks = None if length is None or groups is not None else -(-length // block_size)
    what = f"the shapes of scales and of the codes' blocks of {block_size}"
    rows = list((shapes.merge(what, blocked, (*rows, blocks)) or ())[:-1])
    if groups is not None:
        (used,) = shapes.with_rank("groups", groups, 1)
        if used is not None and length is not None and used > length:
            raise InvalidValueError(f"groups has {used} entries, but a row has {length} codes")
        length = used
    return (*rows, length)


def _check_groups(scales: Array, groups: Array | None, xp: Any) -> None:
    if groups is not None:
        require_in_range(xp, "groups", groups, scales.shape[-1])


@declare
def dequantize_nbits(
    codes: _Codes,
    scales: Float,
    zero_points: _ZeroPoints | None = None,
    levels: _Levels | None = None,
    groups: Indices | None = None,
    *,
    bits: int = 4,
    block_size: int = 32,
    bit_order: _BitOrder = "little",
) -> Spec:
    """The floats `(code - zero_point) * scale`, for codes of 2, 4 or 8 bits packed into bytes.

    The last axis of `codes` holds the bytes. With the `bit_order` "little", a byte's first code is
    in its lowest bits. `scales` and `zero_points` have an entry for each block of `block_size`
    codes along that axis, and the last block may be short. The zero point is by default
    `2 ** (bits - 1)`. With `levels`, a code stands for `levels[code] * scale` instead. With
    `groups`, code `i` of a row is in block `groups[i]`, and any further codes are dropped.
    """
    shape = _decoded_shape(codes, scales, zero_points, levels, groups, bits, block_size)
    return Spec(shape, scales.dtype)


@dequantize_nbits.check
def _check_dequantize(
    codes: Array, scales: Array, zero_points: Any, levels: Any, groups: Any, *, xp: Any, **_: Any
) -> None:
    _check_groups(scales, groups, xp)


def _decode(
    xp: Any,
    codes: Array,
    scales: Array,
    zero_points: Array | None,
    levels: Array | None,
    groups: Array | None,
    *,
    bits: int,
    block_size: int,
    bit_order: str,
) -> Any:
    """Returns the weights, in float32 if the scales are 16-bit floats."""
    codes, scales = unpack_bits(codes, bits, bit_order, xp), widen(scales)
    if groups is None:
        groups = xp.arange(codes.shape[-1]) // block_size
    groups, codes = groups.astype(dtypes.INT64), codes[..., : len(groups)]
    weights = (codes if levels is None else levels[codes]).astype(scales.dtype)
    if zero_points is not None:
        weights -= zero_points.astype(scales.dtype)[..., groups]
    elif levels is None:
        weights -= 2 ** (bits - 1)
    weights *= scales[..., groups]
    return weights


@dequantize_nbits.body
def _dequantize_nbits(*parts: Any, bits: int, block_size: int, bit_order: str, xp: Any) -> Any:
    weights = _decode(xp, *parts, bits=bits, block_size=block_size, bit_order=bit_order)
    return weights.astype(parts[1].dtype, copy=False)


@declare
def matmul_nbits(
    x: Float,
    codes: _Codes,
    scales: Float,
    zero_points: _ZeroPoints | None = None,
    levels: _Levels | None = None,
    groups: Indices | None = None,
    *,
    bits: int = 4,
    block_size: int = 32,
    bit_order: _BitOrder = "little",
    depth: int | None = None,
    quantize_input: bool = False,
) -> Spec:
    """`x` times the transpose of the matrix that `dequantize_nbits` gives for the other inputs.

    That matrix has a row for each element along the result's last axis. With `depth`, only that
    many elements of each row are used. With `quantize_input`, each block of `block_size` elements
    in a row of `x` is first rounded to whole multiples of 1/127 of its largest magnitude, which
    lets a CPU multiply integers.
    """
    shapes.require_min_rank("x", x, 1)
    shapes.with_rank("codes", codes, 2)
    shape = _decoded_shape(codes, scales, zero_points, levels, groups, bits, block_size)
    columns, length = shape or (None, None)
    if depth is not None and (depth < 0 or (length is not None and depth > length)):
        raise InvalidValueError(f"depth must be from 0 to a row's {length} codes, got {depth}")
    if x.shape is None:
        return Spec(None, x.dtype)
    *rows, width = x.shape
    length = length if depth is None else depth
    if not compatible((width,), (length,)):
        raise InvalidValueError(f"a row of x must have {length} elements, got {width}")
    return Spec((*rows, columns), x.dtype)


@matmul_nbits.check
def _check_matmul(
    x: Array,
    codes: Array,
    scales: Array,
    zeros: Any,
    levels: Any,
    groups: Any,
    *,
    xp: Any,
    **_: Any,
) -> None:
    _check_groups(scales, groups, xp)


def _rounded_by_block(x: Array, block_size: int, xp: Any) -> Any:
    """Returns `x` with each block rounded to whole multiples of 1/127 of its largest magnitude."""
    *rows, depth = x.shape
    width = min(block_size, depth)
    blocks = xp.zeros((*rows, -(-depth // width), width), x.dtype)
    flat = blocks.reshape(*rows, -1)
    flat[..., :depth] = x
    peak = abs(blocks).max(-1, keepdims=True)
    # The reciprocal of a tiny peak would overflow.
    factor = xp.where(peak < 2.0**-120, 0, 127 / peak)
    blocks[...] = xp.rint(blocks * factor) * (peak / 127)
    return flat[..., :depth]


@matmul_nbits.body
def _matmul_nbits(
    x: Array,
    *parts: Any,
    bits: int,
    block_size: int,
    bit_order: str,
    depth: int | None,
    quantize_input: bool,
    xp: Any,
) -> Any:
    weights = _decode(xp, *parts, bits=bits, block_size=block_size, bit_order=bit_order)
    left = _rounded_by_block(widen(x), block_size, xp) if quantize_input and x.size else widen(x)
    return xp.matmul(left, weights[:, :depth].T).astype(x.dtype, copy=False)


@matmul_nbits.gradient
def _matmul_nbits_rule(
    op: Emit,
    grad: Tensor,
    x: Tensor,
    *parts: Any,
    depth: Any,
    quantize_input: bool,
    **encoding: Any,
) -> Any:
    """The gradient passes straight through the rounding of `x`."""
    weights = op("dequantize_nbits", *parts, **encoding)
    by_x = op("matmul", grad, weights[:, :depth])
    return by_x, None, NotImplemented, NotImplemented, NotImplemented, None
