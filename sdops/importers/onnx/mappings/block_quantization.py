"""Mappings for ONNX Runtime's ops on weights that are quantised in blocks, mostly to 4 bits."""

import math

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.shapes import normalize_axis
from sdops.importers.onnx.formulas import (
    arange,
    as_index,
    expand_dims,
    look_up_option,
    reshape,
    shape_of,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import UnknownInputError, Value

_FP4_MAGNITUDES = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
# What bitsandbytes' codes stand for: first its 4-bit floats, and then the "normal floats" of QLoRA.
_BNB_LEVELS = {
    0: [*_FP4_MAGNITUDES, *-_FP4_MAGNITUDES],
    1: [
        -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
        -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0,
        0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
        0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
    ],
}  # fmt: skip
# The `accuracy_level` that allows the input to be rounded to int8.
_INT8_LEVEL = 4


def _require_geometry(block_size: int, bits: int = 4, **sizes: int) -> None:
    if block_size < 16 or block_size & (block_size - 1):
        raise GraphError(f"block_size must be a power of 2 from 16 up, got {block_size}")
    if bits not in (2, 4, 8):
        raise GraphError(f"bits must be 2, 4 or 8, got {bits}")
    for name, size in {"block_size": block_size, **sizes}.items():
        if not 0 < size < 2**31:
            raise GraphError(f"{name} must be positive and below 2 ** 31, got {size}")


def _shaped(name: str, x: Value, *shape: int) -> Value:
    """Returns an input in this shape. Older files store the same elements in other shapes."""
    given = x.spec.shape
    if given is not None and None not in given and math.prod(given) != math.prod(shape):  # type: ignore[arg-type]
        raise GraphError(f"{name} must hold {list(shape)} elements, got shape {list(given)}")
    return x if given == shape else reshape(x, shape)


def unpacked(packed: Value, bits: int, count: Value | int) -> Value:
    """Returns the first `count` codes along the last axis of some bytes, as a uint8 each."""
    if bits == 8:
        return packed
    shifts = packed.emit.constant(range(0, 8, bits), "uint8")
    shifted = packed.emit("rshift_bits", expand_dims(packed, -1), shifts)
    codes = packed.emit("bitwise_and", shifted, 2**bits - 1)
    length = size_of(packed, -1) * (8 // bits)
    return slice_axis(reshape(codes, shape_of(packed, 0, -1), length), -1, 0, count)


@maps("com.microsoft.MatMulNBits")
def _matmul_nbits(
    node: SourceNode,
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    g_idx: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Value:
    _require_geometry(block_size, bits, K=K, N=N)
    if weight_prepacked:
        raise UnsupportedError("its weights are laid out for one GPU; export it without prepacking")
    blocks, zeros = -(-K // block_size), zero_points
    has_float_zeros = zeros is not None and zeros.dtype != np.uint8
    if zeros is not None and has_float_zeros:
        zeros = _shaped("zero_points", zeros, N, blocks)
    elif zeros is not None:
        zeros = unpacked(_shaped("zero_points", zeros, N, -(-blocks * bits // 8)), bits, blocks)
    y = node.emit(
        "matmul_nbits",
        a,
        _shaped("B", b, N, blocks * block_size * bits // 8),
        _shaped("scales", scales, N, blocks),
        zeros,
        None,
        g_idx and slice_axis(g_idx, 0, 0, K),
        bits=bits,
        block_size=block_size,
        depth=K,
        # In the other cases, ONNX Runtime does not round the input either.
        quantize_input=accuracy_level == _INT8_LEVEL
        and not (g_idx or has_float_zeros or block_size > 256),
    )
    return y if bias is None else y + _shaped("bias", bias, N)


@maps("com.microsoft.MatMulBnb4")
def _matmul_bnb4(
    node: SourceNode,
    a: Value,
    b: Value,
    absmax: Value,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    transB: int = 1,
    training_mode: int = 0,
) -> Value:
    """The blocks run on from one row of the weights into the next."""
    _require_geometry(block_size, K=K, N=N)
    emit = node.emit
    levels = emit.constant(look_up_option("quant_type", quant_type, _BNB_LEVELS), dtypes.FLOAT32)
    codes = _shaped("B", b, (N * K + 1) // 2)
    scales = _shaped("absmax", absmax, -(-N * K // block_size))
    if K % 2 or not transB:
        flat = emit(
            "dequantize_nbits", codes, scales, None, levels, block_size=block_size, bit_order="big"
        )
        weights = reshape(slice_axis(flat, 0, 0, N * K), N, K)
        return emit("matmul", a, weights, transpose_b=bool(transB))
    size = math.gcd(K, block_size)
    if size < block_size:  # Smaller blocks, with the scales repeated, keep to one row each.
        scales = emit(
            "gather", scales, arange(emit.constant(N * K // size)) // (block_size // size)
        )
    parts = reshape(b, N, K // 2), reshape(scales, N, K // size), None, levels
    return emit("matmul_nbits", a, *parts, block_size=size, bit_order="big")


@maps("com.microsoft.GatherBlockQuantized")
def _gather_block_quantized(
    node: SourceNode,
    data: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    """An index that is out of range gives zeros."""
    emit, rank, shape = node.emit, data.rank, data.spec.shape
    if rank is None or shape is None or None in shape or scales.rank is None:
        raise UnknownInputError("the shape of data or scales is unknown")
    along = normalize_axis(gather_axis, rank, "gather_axis")
    blocked = normalize_axis(quantize_axis, rank, "quantize_axis")
    is_bytes, length = data.dtype == np.uint8, shape[along] or 0
    if block_size == 0 and dtypes.name_of(data.dtype).startswith("float"):
        block_size = shape[blocked] or 1
    else:
        _require_geometry(block_size, bits)
    if is_bytes and not 0 == along < blocked == rank - 1:
        raise GraphError(
            "uint8 data must be gathered along its first axis, and in blocks along its last"
        )
    blocks = -(-length // block_size) if along == blocked else length
    for each in filter(None, (scales, zero_points)):
        if each.rank != rank or each.known_size(along) not in (None, blocks, 1):
            raise GraphError(
                f"shape {each.spec.shape} does not fit the blocks of data of shape {shape}"
            )

    indices = as_index(indices)
    is_valid = (indices >= -length) & (indices < length)
    places = emit("select", is_valid, emit("select", indices < 0, indices + length, indices), 0)

    def pick(table: Value) -> Value:
        step = length if table.known_size(along) == 1 else block_size if along == blocked else 1
        return emit("gather", table, places if step == 1 else places // step, along)

    codes, factors, zeros = emit("gather", data, places, along), pick(scales), None
    if is_bytes:
        zeros = zero_points and unpacked(pick(zero_points), bits, size_of(scales, -1))
        y = emit("dequantize_nbits", codes, factors, zeros, bits=bits, block_size=block_size)
    else:
        zeros = pick(zero_points) if zero_points else emit.constant(np.zeros((), data.dtype))
        axis, size = blocked if blocked < along else blocked - rank, block_size * (along != blocked)
        y = emit("dequantize", codes, factors, zeros, block_size=size, axis=axis)
    return emit("select", expand_dims(is_valid, *[-1] * (rank - 1 - along)), y, 0)
