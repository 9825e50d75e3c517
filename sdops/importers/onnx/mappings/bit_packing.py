"""Mappings for Pack and Unpack, which store small integer codes as a stream of bits.

The least significant bit or digit always comes first.
"""

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    as_index,
    cast,
    expand_dims,
    int_vector,
    move_axis,
    require,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value


def _code_layout(bits: int = 0, radix: int = 0, group_size: int = 0) -> tuple[int, int, int]:
    """Returns the radix of the codes, the number of codes in a group, and the bits in a group."""
    if 1 <= bits <= 8 and not radix and not group_size:
        return 2**bits, 1, bits
    if not bits and 2 <= radix <= 256 and 1 <= group_size < 63 and radix**group_size < 2**63:
        return radix, group_size, (radix**group_size - 1).bit_length()
    raise GraphError(
        "it needs either bits from 1 to 8, or a radix from 2 to 256 whose group_size-th power fits "
        f"int64; got bits {bits}, radix {radix} and group_size {group_size}"
    )


def _powers(x: Value, base: int, count: int) -> Value:
    """Returns the first `count` powers of `base`, from 1, as a literal in the graph of `x`."""
    return x.emit.constant([base**exponent for exponent in range(count)], dtypes.INT64)


def _from_digits(digits: Value, base: int, count: int) -> Value:
    """Returns the number that each run of `count` digits along the last axis spells in `base`.

    If the last run is short, it is padded with zeros.
    """
    emit, length = digits.emit, size_of(digits, -1)
    numbers = (length + (count - 1)) // count
    padded = emit(
        "pad", digits, expand_dims(int_vector(emit, 0, numbers * count - length), 0), None, [-1]
    )
    groups = reshape(padded, shape_of(digits, 0, -1), numbers, count)
    return emit("reduce_sum", groups * _powers(digits, base, count), -1)


def _to_digits(numbers: Value, base: int, count: int) -> Value:
    """Returns `numbers` with each one along the last axis replaced by `count` digits in `base`."""
    digits = expand_dims(numbers, -1) // _powers(numbers, base, count) % base
    return reshape(digits, shape_of(numbers, 0, -1), size_of(numbers, -1) * count)


@maps("Pack", shared=("bits", "radix", "group_size"))
def _pack(node: SourceNode, x: Value, *, axis: int, output_type: int, **format: int) -> Value:
    (radix, group_size, width), dtype = _code_layout(**format), read_dtype(output_type)
    if dtype.itemsize > 4:  # The place values of a wider word would overflow int64.
        raise GraphError(f"output_type must be uint8 or uint32, got {dtype}")
    groups = _from_digits(cast(move_axis(x, axis, -1), dtypes.INT64), radix, group_size)
    words = _from_digits(_to_digits(groups, 2, width), 2, 8 * dtype.itemsize)
    return move_axis(cast(words, dtype), -1, axis).with_rank(x.rank)


@maps("Unpack", shared=("bits", "radix", "group_size"))
def _unpack(node: SourceNode, x: Value, count: Value, *, axis: int, **format: int) -> Value:
    (radix, group_size, width), count = _code_layout(**format), scalar(as_index(count))
    stream = _to_digits(cast(move_axis(x, axis, -1), dtypes.INT64), 2, 8 * x.dtype.itemsize)
    used, stored = (count + (group_size - 1)) // group_size * width, size_of(stream, -1)
    message = "count {} needs {} bits along the axis, but X has {}"
    used = require((count >= 0) & (used <= stored), used, message, count, used, stored)
    codes = _to_digits(_from_digits(slice_axis(stream, -1, 0, used), 2, width), radix, group_size)
    return move_axis(cast(slice_axis(codes, -1, 0, count), "uint8"), -1, axis).with_rank(x.rank)
