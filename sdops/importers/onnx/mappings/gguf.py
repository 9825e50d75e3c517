"""The mapping for DequantizePacked, with decoders for the GGUF formats that need no large codebook.

Each format stores a fixed number of elements in a block of bytes. Its decoder takes uint8 [blocks,
bytes], named `b`, and returns float32 values with the blocks on the first axis. A decoder that is
named for a format decodes that format.
"""

import math
from collections.abc import Callable

import numpy as np

from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    cast,
    expand_dims,
    look_up_option,
    reshape,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

# The unevenly spaced values of the 4-bit codes in IQ4_NL and IQ4_XS.
_IQ4_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
# Twice the value of each float4 (E2M1) code. The decoder halves the scale to match.
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


def _read(blocks: Value, at: int, dtype: str = "float16", count: int = 1) -> Value:
    """Returns as float32 the `count` numbers of `dtype` that start at byte `at` of each block."""
    width = np.dtype(dtype).itemsize
    data = slice_axis(blocks, 1, at, at + count * width)
    data = reshape(data, size_of(blocks, 0), count, width) if width > 1 else data
    return cast(blocks.emit("bitcast", data, dtype=dtype), "float32")


def _bit_fields(blocks: Value, at: int, length: int, bits: int, run: int) -> Value:
    """Returns as float32 the fields of width `bits` in `length` bytes from byte `at` of a block.

    The bytes are read in runs of `run`. A run gives the lowest field of each of its bytes, then the
    next field of each, and so on.
    """
    emit, count = blocks.emit, size_of(blocks, 0)
    runs = reshape(slice_axis(blocks, 1, at, at + length), count, length // run, 1, run)
    shifted = emit("rshift_bits", runs, np.arange(0, 8, bits, dtype=np.uint8)[:, None])
    fields = emit("bitwise_and", shifted, 2**bits - 1)
    return cast(reshape(fields, count, length * 8 // bits), "float32")


def _look_up(table: object, codes: Value) -> Value:
    """Returns `table[codes]` as float32."""
    return codes.emit("gather", np.array(table, np.float32), cast(codes, "int32"))


def _scale_sub_blocks(levels: Value, scales: Value, minimums: Value | None = None) -> Value:
    """Returns `levels * scales - minimums`, for blocks of 256 that are split into equal parts.

    `scales` and `minimums` have one column for each part.
    """
    parts = size_of(scales, 1)
    if parts.known is None:
        raise GraphError("its input must be the bytes of as many blocks as shape needs")
    scaled = reshape(levels, size_of(levels, 0), parts, 256 // parts.known) * expand_dims(scales, 2)
    return scaled if minimums is None else scaled - expand_dims(minimums, 2)


def _nibbles(b: Value, at: int) -> Value:
    """Returns the 32 codes of 4 bits in the 16 bytes from byte `at`, low halves first."""
    return _bit_fields(b, at, 16, 4, 16)


def _five_bits(b: Value, at: int) -> Value:
    """Returns 32 codes of 5 bits, stored from byte `at` as 4 bytes of top bits and 32 nibbles."""
    return _nibbles(b, at + 4) + _bit_fields(b, at, 4, 1, 1) * 16


def _q2_k(b: Value) -> Value:
    scale_codes = _bit_fields(b, 0, 16, 4, 16)
    scales, minimums = (
        _read(b, 80) * slice_axis(scale_codes, 1, 0, 16),
        _read(b, 82) * slice_axis(scale_codes, 1, 16),
    )
    return _scale_sub_blocks(_bit_fields(b, 16, 64, 2, 32), scales, minimums)


def _q3_k(b: Value) -> Value:
    scales = _bit_fields(b, 96, 8, 4, 8) + _bit_fields(b, 104, 4, 2, 4) * 16 - 32
    levels = _bit_fields(b, 32, 64, 2, 32) + _bit_fields(b, 0, 32, 1, 32) * 4 - 4
    return _scale_sub_blocks(levels, _read(b, 108) * scales)


def _with_six_bit_scales(b: Value, levels: Value) -> Value:
    """Returns `levels` scaled by the eight 6-bit scales and minimums of a Q4_K or Q5_K block."""

    def factors(which: int) -> Value:
        """Returns the scales of the sub-blocks if `which` is 0, and their minimums if it is 1."""
        # The first four factors are the low 6 bits of these bytes. Each of the last four takes its
        # top 2 bits from one of these bytes, and its low 4 bits from bytes 12 to 15.
        first = _read(b, 4 + 4 * which, "uint8", 4)
        low = slice_axis(_bit_fields(b, 12, 4, 4, 4), 1, 4 * which, 4 * which + 4)
        return _read(b, 2 * which) * b.emit("concat", first % 64, low + first // 64 * 16, axis=1)

    return _scale_sub_blocks(levels, factors(0), factors(1))


def _q6_k(b: Value) -> Value:
    levels = _bit_fields(b, 0, 128, 4, 64) + _bit_fields(b, 128, 64, 2, 32) * 16 - 32
    return _scale_sub_blocks(levels, _read(b, 208) * _read(b, 192, "int8", 16))


def _iq4_xs(b: Value) -> Value:
    scales = _bit_fields(b, 4, 4, 4, 1) + _bit_fields(b, 2, 2, 2, 1) * 16 - 32
    return _scale_sub_blocks(
        _look_up(_IQ4_LEVELS, _bit_fields(b, 8, 128, 4, 16)), _read(b, 0) * scales
    )


def _mxfp4(b: Value) -> Value:
    scale = _look_up(np.exp2(np.arange(256.0) - 128), slice_axis(b, 1, 0, 1))
    return scale * _look_up(_DOUBLED_FLOAT4, _nibbles(b, 1))


def _q5_k(b: Value) -> Value:
    return _with_six_bit_scales(
        b, _bit_fields(b, 48, 128, 4, 32) + _bit_fields(b, 16, 32, 1, 32) * 16
    )


# For each format: the number of elements in a block, the number of bytes in a block, the decoder.
FORMATS: dict[str, tuple[int, int, Callable[[Value], Value]]] = {
    "gguf:q1_0": (128, 18, lambda b: _read(b, 0) * (_bit_fields(b, 2, 16, 1, 1) * 2 - 1)),
    "gguf:q2_0": (64, 18, lambda b: _read(b, 0) * (_bit_fields(b, 2, 16, 2, 1) - 1)),
    "gguf:q4_0": (32, 18, lambda b: _read(b, 0) * (_nibbles(b, 2) - 8)),
    "gguf:q4_1": (32, 20, lambda b: _read(b, 0) * _nibbles(b, 4) + _read(b, 2)),
    "gguf:q5_0": (32, 22, lambda b: _read(b, 0) * (_five_bits(b, 2) - 16)),
    "gguf:q5_1": (32, 24, lambda b: _read(b, 0) * _five_bits(b, 4) + _read(b, 2)),
    "gguf:q8_0": (32, 34, lambda b: _read(b, 0) * _read(b, 2, "int8", 32)),
    "gguf:q8_1": (32, 36, lambda b: _read(b, 0) * _read(b, 4, "int8", 32)),
    "gguf:q2_k": (256, 84, _q2_k),
    "gguf:q3_k": (256, 110, _q3_k),
    "gguf:q4_k": (256, 144, lambda b: _with_six_bit_scales(b, _bit_fields(b, 16, 128, 4, 32))),
    "gguf:q5_k": (256, 176, _q5_k),
    "gguf:q6_k": (256, 210, _q6_k),
    "gguf:q8_k": (256, 292, lambda b: _read(b, 0, "float32") * _read(b, 4, "int8", 256)),
    "gguf:iq4_nl": (32, 18, lambda b: _read(b, 0) * _look_up(_IQ4_LEVELS, _nibbles(b, 2))),
    "gguf:iq4_xs": (256, 136, _iq4_xs),
    "gguf:tq2_0": (256, 66, lambda b: _read(b, 64) * (_bit_fields(b, 0, 64, 2, 32) - 1)),
    "gguf:mxfp4": (32, 17, _mxfp4),
}


@maps("DequantizePacked")
def _dequantize_packed(
    node: SourceNode, x: Value, *, format: str, output_dtype: int, shape: tuple[int, ...]
) -> Value:
    elements, size, decode = look_up_option("format", format, FORMATS)
    if not shape or min(shape) < 0 or shape[-1] % elements:
        raise GraphError(f"shape must end in a multiple of {elements}, got {list(shape)}")
    if math.prod(shape) > np.iinfo(np.int64).max:
        raise GraphError(f"shape {list(shape)} has too many elements")
    count, sizes = math.prod(shape) // elements, x.spec.shape
    stored = None if sizes is None or None in sizes else math.prod(n or 0 for n in sizes)
    if stored not in (None, count * size):
        raise GraphError(f"shape {list(shape)} needs {count * size} bytes, got {stored}")
    blocks = reshape(x, count, size)
    return cast(reshape(decode(blocks), shape), read_dtype(output_dtype))
