"""The pass that keeps dequantised weights of a few bits packed, for products and gathers."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.options import Options
from sdops.compiler.passes.patterns import op_of
from sdops.compiler.region import BoundNode, Region
from sdops.compiler.views import View
from sdops.core import dtypes, narrow
from sdops.core.arrays import Array
from sdops.core.constant import Constant, hold
from sdops.core.dtypes import FLOAT32, DType
from sdops.core.packed_bits import pack_bits, unpack_bits
from sdops.core.sizes import all_same

# A row with one scale is padded to a multiple of this many codes, which fill whole words.
_ALIGNMENT = 16


def _bits(dtype: DType, block_size: int) -> int | None:
    """Returns the width of weights that are worth keeping as codes, and otherwise None."""
    name = dtypes.name_of(dtype)
    if name in dtypes.NARROW_INTEGERS:
        return dtypes.PACKED_BITS[name]
    return 8 if block_size and name in ("int8", "uint8") else None


def _offset(dtype: DType) -> int:
    """Returns what is added to an integer of this dtype to make it an unsigned code."""
    return -int(narrow.limits(dtype).min)


def unfolded_weights(region: Region, options: Options) -> set[str]:
    """Returns the `dequantize` nodes that `pack_narrow_weights` needs to find unfolded."""
    found = [each for each in region.nodes if each.op.name == "dequantize"]
    if not (found and options.enables(pack_narrow_weights.__name__)):
        return set()
    readers: dict[str, list[BoundNode]] = defaultdict(list)
    for each in region.nodes:
        for ref in each.node.sources():
            readers[ref.node].append(each)

    def is_taken_packed(name: str, reader: BoundNode) -> bool:
        if reader.op.name == "change_precision" and options.widens:
            return all(each.op.name in ("matmul", "gather") for each in readers[reader.name])
        position = {"matmul": 1, "gather": 0}.get(reader.op.name)
        return position is not None and reader.call.inputs[position].node == name

    def is_kept(node: BoundNode) -> bool:
        x = region.constants.get(node.call.inputs[0])
        if x is None or len(x.shape) != 2 or not _bits(x.dtype, node.call.arguments["block_size"]):
            return False
        return all(is_taken_packed(node.name, each) for each in readers[node.name])

    return {each.name for each in found if is_kept(each)}


def _sign_bits(dtype: DType, bits: int) -> np.uint8:
    """Returns the byte whose exclusive or turns packed integers into unsigned codes, and back."""
    return np.uint8(_offset(dtype) * (255 // (2**bits - 1)))


def _unpacked(held: Any, dtype: DType, bits: int, depth: int, transposes: bool) -> Array:
    """Returns the matrix that `_packed` was given."""
    packed = held.array if isinstance(held, Constant) else held
    rows = unpack_bits(packed ^ _sign_bits(dtype, bits), bits)[:, :depth].view(dtype)
    return np.ascontiguousarray(rows.T if transposes else rows)


def _owner(view: View | None) -> Constant | None:
    """Returns the Constant that a view shows just as it is, if that is in row-major order."""
    if view is None or not isinstance(owner := view.buffer.contents, Constant):
        return None
    is_whole = view.shape == owner.shape and view.is_contiguous
    return owner if is_whole and View.constant(owner).is_contiguous else None


def _packed(ir: IRGraph, x: Tensor, bits: int, length: int, *, transposes: bool) -> Tensor:
    """Returns the rows, or the columns, of a constant matrix as rows of `length` packed codes.

    A large constant shares them among its plans, and is itself released in their favour.
    """
    owner = _owner(x.stored)
    layouts = owner.layouts if owner else {}
    if (key := ("codes", length, transposes)) not in layouts:
        value: Any = x.value
        packed = pack_bits(value.T if transposes else value, bits, length)
        packed ^= _sign_bits(x.dtype, bits)
        layouts[key] = held = hold(packed)
        if owner:
            depth = x.shape[0 if transposes else 1]
            owner.release(partial(_unpacked, held, x.dtype, bits, depth, transposes))
    return ir.constant(layouts[key])


def _encoding(dequantize: Operation, x: Tensor, axis: int) -> dict[str, int] | None:
    """Returns `bits` and `block_size` if the constant matrix `x` has scales along `axis` only.

    `axis` is -1 or -2, and is the same axis in what `dequantize` reads.
    """
    size, (read, *parameters) = dequantize.arguments["block_size"], dequantize.inputs
    bits = _bits(x.dtype, size)
    if not bits or not x.is_constant or len(x.shape) != 2 or 0 in x.shape:
        return None
    if parameters[0].dtype != FLOAT32 or any(len(y.shape) > len(read.shape) for y in parameters):
        return None
    whole = -(-x.shape[axis] // _ALIGNMENT) * _ALIGNMENT
    if size:
        fits = (dequantize.arguments["axis"] - axis) % len(read.shape) == 0
    else:
        fits = all(len(y.shape) < -axis or y.shape[axis] == 1 for y in parameters)
    size = min(size or whole, whole)
    return {"bits": bits, "block_size": size} if fits and size * bits % 8 == 0 else None


def _parameters(ir: IRGraph, dequantize: Operation, shape: list[int]) -> list[Any]:
    """Returns the scales and, unless they are the default, the codes' zero points, in `shape`."""
    x, scale, zero_point = dequantize.inputs
    known, offset = zero_point.value, _offset(x.dtype)
    codes = None if known is None else (known.astype(np.int16) + offset).astype(np.uint8)
    if codes is None:
        parts = [scale, ir("cast", zero_point, dtype=FLOAT32) + offset]
    elif (codes == 1 << narrow.limits(x.dtype).bits - 1).all():
        parts = [scale]
    else:
        parts = [scale, ir.constant(np.asarray(codes))]
    return [y if all_same(y.shape, shape) else ir("broadcast_to", y, shape) for y in parts]


def _matmul(ir: IRGraph, operation: Operation) -> Tensor | None:
    (a, b), is_swapped = operation.inputs, operation.arguments["transpose_b"]
    if op_of(b) != "dequantize" or operation.arguments["transpose_a"]:
        return None
    x, axis = b.producer.inputs[0], -1 if is_swapped else -2
    encoding = _encoding(b.producer, x, axis)
    if encoding is None or not all_same(b.shape, x.shape):
        return None
    depth, columns = x.shape[axis], x.shape[-3 - axis]
    blocks = -(-depth // encoding["block_size"])
    parts = _parameters(ir, b.producer, [columns, blocks] if is_swapped else [blocks, columns])
    parts = parts if is_swapped else [ir("transpose", each) for each in parts]
    length = blocks * encoding["block_size"]
    codes = _packed(ir, x, encoding["bits"], length, transposes=not is_swapped)
    return ir("matmul_nbits", a, codes, *parts, depth=depth, **encoding)


def _gathers_rows(operation: Operation) -> bool:
    """True for a `gather` of the rows of a matrix."""
    x, _, axis = operation.inputs
    is_first = axis is None or axis.spec.value.item() in (0, -2)
    return len(x.shape) == 2 and is_first and not operation.arguments["batch_dims"]


def _gather(ir: IRGraph, operation: Operation) -> Tensor | None:
    """Dequantises only the gathered rows of a table that is in blocks along its rows."""
    table, indices, _ = operation.inputs
    if op_of(table) != "dequantize" or not _gathers_rows(operation):
        return None
    (x, *parameters), blocks = table.producer.inputs, table.producer.arguments
    if not (blocks["block_size"] and blocks["axis"] % 2):
        return None
    picked = (
        ir("gather", each, indices, **operation.arguments)
        if len(each.shape) == 2 and (each is x or each.shape[0] != 1)
        else ir("reshape", each, [-1])
        for each in (x, *parameters)
    )
    return ir("dequantize", *picked, block_size=blocks["block_size"])


def _gathered_rows(ir: IRGraph, operation: Operation) -> Tensor | None:
    """Gathers the rows of narrow integers that are dequantised from a packed table."""
    rows = operation.inputs[0]
    if op_of(rows) != "gather" or not (
        dtypes.is_narrow(rows.dtype) and _gathers_rows(rows.producer)
    ):
        return None
    table, indices, _ = rows.producer.inputs
    encoding = _encoding(operation, table, -1)
    if encoding is None or not all_same(operation.outputs[0].shape, rows.shape):
        return None
    width = table.shape[1]
    blocks = -(-width // encoding["block_size"])
    packed = _packed(ir, table, encoding["bits"], blocks * encoding["block_size"], transposes=False)
    codes = ir("gather", packed, indices, **rows.producer.arguments)
    parts = _parameters(ir, operation, [*rows.shape[:-1], blocks])
    y = ir("dequantize_nbits", codes, *parts, **encoding)
    return y if y.shape[-1] == width else y[..., :width]


def pack_narrow_weights(ir: IRGraph) -> None:
    """Multiplies by, and gathers from, packed codes in place of their dequantised floats."""
    if any(each.op.name == "dequantize" for each in ir.operations):
        ir.rewrite(_matmul, ("matmul",))
        ir.rewrite(_gather, ("gather",))
        ir.rewrite(_gathered_rows, ("dequantize",))
