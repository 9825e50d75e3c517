"""Passes for graphs that surround float ops with `quantize` and `dequantize`.

They keep the values as integers wherever the float ops only move them or multiply them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.options import Options
from sdops.compiler.passes.patterns import Bindings, match, op_of, scalar
from sdops.compiler.region import BoundNode, Region
from sdops.core import dtypes
from sdops.core.dtypes import FLOAT32
from sdops.core.sizes import is_symbolic, same
from sdops.registry.traits import Trait

# The ops that a `dequantize` can move after, if one scale serves all elements.
_VIEWS = ("expand_dims", "reshape", "slice", "squeeze", "strided_slice", "transpose")
_PRODUCTS = ("conv", "matmul")
_BYTES = {"int8", "uint8", *dtypes.NARROW_INTEGERS}
# The most ops that a search for a `dequantize` looks through.
_MAX_STEPS = 8
# int32 holds any sum of this many products.
_MAX_DEPTH = 2**15


class _Quantized(NamedTuple):
    """The inputs of a `dequantize`. The other two broadcast to the shape of `x`."""

    x: Tensor
    scale: Tensor
    zero_point: Tensor

    def varying_axes(self) -> set[int]:
        """Returns the axes, counted from the end, along which a parameter may vary."""
        return {
            axis
            for each in self[1:]
            for axis in range(-len(each.shape), 0)
            if not same(each.shape[axis], 1)
        }

    def at_full_rank(self, ir: IRGraph) -> "_Quantized":
        """Returns the same values with parameters that have the rank of `x`."""
        rank = len(self.x.shape)
        wide = (ir("reshape", y, [*[1] * (rank - len(y.shape)), *y.shape]) for y in self[1:])
        return _Quantized(self.x, *wide)

    def as_bytes(self, ir: IRGraph) -> "_Quantized":
        """Returns the same values with any narrow integers as int8."""
        if not dtypes.is_narrow(self.x.dtype):
            return self
        x, zero_point = (ir("cast", each, dtype="int8") for each in (self.x, self.zero_point))
        return _Quantized(x, self.scale, zero_point)

    def transposed(self, ir: IRGraph, order: Any) -> "_Quantized":
        if not self.varying_axes():
            return _Quantized(ir("transpose", self.x, order), *_scalars(ir, self[1:]))
        return _Quantized(*(ir("transpose", each, order) for each in self.at_full_rank(ir)))


def _scalars(ir: IRGraph, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [ir("reshape", each, np.zeros(0, np.int64)) if each.shape else each for each in tensors]


def _repeated(ir: IRGraph, operation: Operation, x: Tensor) -> Tensor:
    """Adds the operation again, with another first input."""
    (y,) = ir.add(operation.op, operation.call._replace(inputs=[x, *operation.inputs[1:]]))
    return y


def _as_quantized(ir: IRGraph, y: Tensor, steps: int = _MAX_STEPS) -> _Quantized | None:
    """Returns what dequantises to `y`, if that is a `dequantize` or a view of one.

    It may add operations whatever the result, and these are removed if nothing reads them.
    """
    operation, op = y.producer, op_of(y)
    if operation is None or operation.is_pinned or not steps:
        return None
    if op == "dequantize":
        found = _Quantized(*operation.inputs)
        keeps_shape = len(y.shape) == len(found.x.shape) and all(map(same, y.shape, found.x.shape))
        return found if keeps_shape and not operation.arguments["block_size"] else None
    inner = _as_quantized(ir, operation.inputs[0], steps - 1) if op in _VIEWS else None
    if inner is None:
        return None
    if op == "transpose":
        return inner.transposed(ir, operation.inputs[1])
    if inner.varying_axes():
        return None
    return _Quantized(_repeated(ir, operation, inner.x), *_scalars(ir, inner[1:]))


def unfolded_tables(region: Region, options: Options) -> set[str]:
    """Returns the `dequantize` nodes that the passes will take apart, which must not be folded.

    Those are the ones that are only gathered from, or multiplied by another such node.
    """
    names = [each.name for each in region.nodes if each.op.name == "dequantize"]
    if not names:
        return set()
    nodes = {each.name: each for each in region.nodes}
    readers: dict[str, list[BoundNode]] = defaultdict(list)
    for each in region.nodes:
        for ref in each.node.sources():
            readers[ref.node].append(each)

    def is_dequantized(name: str) -> bool:
        for _ in range(_MAX_STEPS):
            if name not in nodes or nodes[name].op.name not in _VIEWS:
                break
            name = nodes[name].call.inputs[0].node
        return name in nodes and nodes[name].op.name == "dequantize"

    def takes_integers(reader: BoundNode, name: str, steps: int) -> bool:
        op, read = reader.op.name, [ref.node for ref in reader.call.inputs[:2] if ref]
        if op in _VIEWS:
            return steps > 0 and stays_integer(reader.name, steps - 1)
        if op in _PRODUCTS:
            is_integer = name in read and all(map(is_dequantized, read))
            return is_integer and options.enables(find_integer_products.__name__)
        if op == "gather":
            return options.enables(move_quantized_values.__name__)
        return Trait.READS_ONLY_SHAPES in reader.op.traits

    def stays_integer(name: str, steps: int = _MAX_STEPS) -> bool:
        return all(takes_integers(each, name, steps) for each in readers[name])

    return set(filter(stays_integer, names))


def _gather(ir: IRGraph, operation: Operation) -> Tensor | None:
    """Dequantises only the gathered part of a table."""
    (x, indices, given), rank = operation.inputs, len(operation.inputs[0].shape)
    table = None if operation.arguments["batch_dims"] else _as_quantized(ir, x)
    if table is None:
        return None
    axis = 0 if given is None else int(given.spec.value.item()) % rank

    def picked(each: Tensor) -> Tensor:
        if each is table.x or not same(each.shape[axis], 1):
            return _repeated(ir, operation, each)
        shape = [*each.shape[:axis], *[1] * len(indices.shape), *each.shape[axis + 1 :]]
        return ir("reshape", each, shape or np.zeros(0, np.int64))

    return ir("dequantize", *map(picked, table.at_full_rank(ir)))


def _undoes(found: _Quantized, scale: Tensor, zero_point: Tensor) -> bool:
    """True if quantising with these scalars gives back the integers that were dequantised."""
    step, zero = scalar(scale), zero_point.value
    if step is None or zero is None or found.zero_point.value is None or found.varying_axes():
        return False
    # The product of the step and any integer must be a normal float with bits to spare.
    is_exact = (
        scale.dtype == FLOAT32
        and dtypes.is_integer(zero.dtype)
        and zero.itemsize <= 2
        and 1e-30 < step < 1e30
    )
    is_same = scalar(found.scale) == step and found.zero_point.value.item() == zero.item()
    return is_exact and is_same and found.x.dtype == zero.dtype


def _requantized(ir: IRGraph, y: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor | None:
    """Returns `y` quantised with these scalars, if that can be done without its float ops."""
    operation, op = y.producer, op_of(y)
    if operation is None or operation.is_pinned:
        return None
    if op == "concat" and all(op_of(each) == "dequantize" for each in operation.inputs):
        parts = (
            _requantized(ir, each, scale, zero_point) or ir("quantize", each, scale, zero_point)
            for each in operation.inputs
        )
        return ir("concat", *parts, **operation.call.keyword_inputs)
    found = _as_quantized(ir, operation.inputs[0] if op == "max_pool" else y)
    if found is None or not _undoes(found, scale, zero_point):
        return None
    return _repeated(ir, operation, found.x) if op == "max_pool" else found.x


def move_quantized_values(ir: IRGraph) -> None:
    """Does gathers, views, joins and max pooling on integers, and not on their floats."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        if operation.op.name == "gather":
            return _gather(ir, operation)
        x, *parameters = operation.inputs
        if operation.arguments["block_size"] or _Quantized(x, *parameters).varying_axes():
            return None
        return _requantized(ir, x, *_scalars(ir, parameters))

    if any(each.op.name == "dequantize" for each in ir.operations):
        ir.rewrite(rule, ("gather", "quantize"))
        ir.remove_dead_operations()


def _matmul(ir: IRGraph, operation: Operation, a: _Quantized, b: _Quantized) -> Tensor | None:
    if min(len(a.x.shape), len(b.x.shape)) < 2:
        return None
    a, b = (
        each.transposed(ir, [*range(len(each.x.shape) - 2), -1, -2]) if is_swapped else each
        for each, is_swapped in (
            (a, operation.arguments["transpose_a"]),
            (b, operation.arguments["transpose_b"]),
        )
    )
    if -1 in a.varying_axes() or -2 in b.varying_axes() or a.x.shape[-1] > _MAX_DEPTH:
        return None
    sums = ir("integer_matmul", a.x, b.x, a.zero_point, b.zero_point)
    return ir("cast", sums, dtype=FLOAT32) * (a.scale * b.scale)


def _conv(ir: IRGraph, operation: Operation, x: _Quantized, w: _Quantized) -> Tensor | None:
    if x.varying_axes() or w.varying_axes() - {-1} or any(map(is_symbolic, w.x.shape)):
        return None
    if np.prod(w.x.shape[:-1]) > _MAX_DEPTH:
        return None
    scale, zero_point = _scalars(ir, x[1:])
    sums = ir("integer_conv", x.x, w.x, zero_point, w.zero_point, **operation.arguments)
    shape = [-1, *[1] * (len(sums.shape) - 2) * operation.arguments["channels_first"]]
    y = ir("cast", sums, dtype=FLOAT32) * ir("reshape", scale * w.scale, shape)
    bias = operation.inputs[2]
    return y if bias is None else y + ir("reshape", bias, shape)


def _converted_sums(tensor: Tensor, bindings: Bindings) -> Iterator[Bindings]:
    """The pattern for an integer product as floats, which it binds to "sums"."""
    for each in match(("cast", [("integer_conv",), ("integer_matmul",)]), tensor, bindings):
        yield {**each, "sums": tensor}


def _fold_division(ir: IRGraph, operation: Operation) -> Tensor | None:
    """Divides an integer product's constant factor and bias by the scale that quantises it."""
    x, scale, zero_point = operation.inputs
    scaled = ("multiply", _converted_sums, "factor")
    found = next(match([("add", scaled, "bias"), scaled], x, {}), {})
    sums = found.pop("sums", None)
    step = scalar(scale) if x.dtype == FLOAT32 and not scale.shape else None
    if sums is None or step in (None, 1) or not all(y.is_constant for y in found.values()):
        return None
    with np.errstate(all="ignore"):
        constants = {name: np.asarray(y.value / np.float32(step)) for name, y in found.items()}
    if not all(np.abs(each).max(initial=0) < 2**30 for each in constants.values()):
        return None

    y = sums * constants["factor"]
    y = y + constants["bias"] if "bias" in constants else y
    return ir("quantize", y, 1.0, zero_point, **operation.arguments)


def find_integer_products(ir: IRGraph) -> None:
    """Replaces a product or convolution of dequantised bytes by that of the bytes, scaled."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        left, right = (_as_quantized(ir, each) for each in operation.inputs[:2])
        if left is None or right is None or operation.outputs[0].dtype != FLOAT32:
            return None
        if not {dtypes.name_of(each.x.dtype) for each in (left, right)} <= _BYTES:
            return None
        left, right = left.as_bytes(ir), right.as_bytes(ir)
        return (_conv if operation.op.name == "conv" else _matmul)(ir, operation, left, right)

    if any(each.op.name == "dequantize" for each in ir.operations):
        ir.rewrite(rule, _PRODUCTS)
        ir.rewrite(_fold_division, ("quantize",))
        ir.remove_dead_operations()


def fold_remaining_tables(ir: IRGraph) -> None:
    """Folds the constants that `unfolded_tables` kept for a pass that then had no use for them."""

    def rule(ir: IRGraph, operation: Operation) -> Tensor | None:
        if not all(each.is_constant for each in operation.call.present()):
            return None
        return _repeated(ir, operation, operation.inputs[0])

    if ir.folds and any(each.op.name == "dequantize" for each in ir.operations):
        ir.rewrite(rule, ("dequantize", *_VIEWS))
