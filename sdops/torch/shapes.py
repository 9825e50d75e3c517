"""Shape inference on PyTorch's symbolic sizes, by way of sdops's own."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from sdops.bridging.functions import OpCall
from sdops.bridging.inference import deciding_operands, require_traceable, traced_size_error
from sdops.compiler.inference import has_symbols, without_symbols
from sdops.core import dtypes
from sdops.core.sizes import SMALLEST_SYMBOL, NeedsNumber, SizeScope, SymbolicSize, size_array
from sdops.core.spec import Spec, has_static_shape
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.composite import Trace
from sdops.registry.op import Op
from sdops.torch.tensors import as_dtype

# What is assumed of a size that depends on data. PyTorch checks the guards on it in each run.
_TYPICAL_SIZE = 4096


def hint(size: Any) -> int:
    """Returns a size's value in the call that is being traced, and adds no guard."""
    return int(optimization_hint(size, _TYPICAL_SIZE))


def spec_of(tensor: Any, convert: Callable[[Any], Any] = hint) -> Spec:
    """Returns a tensor's Spec, with `convert` applied to its sizes."""
    return Spec(tuple(map(convert, tensor.shape)), as_dtype(tensor.dtype))


def with_numbers(function: OpCall, convert: Callable[[Any], Any] = hint) -> OpCall:
    """Returns the call with `convert` applied to each symbolic integer among its inputs."""
    call = function.call.map(lambda x: _map_sizes(convert, x))
    return OpCall(function.op, call, function.has_seed)


def _map_sizes(convert: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return [_map_sizes(convert, each) for each in value]
    return convert(value) if isinstance(value, torch.SymInt) else value


def infer(function: OpCall, tensors: Sequence[Any]) -> list[tuple[Sequence[Any], Any]]:
    """Returns the shape and dtype of each result, and guards what that assumed of the sizes."""
    example, specs = with_numbers(function), list(map(spec_of, tensors))
    results = example.infer(specs)
    require_traceable(function, results)
    if not all(map(has_static_shape, results)):
        raise traced_size_error(function, deciding_operands(example, specs))
    symbols = _Symbols()
    # A shape function that needs numbers fails in many ways, as NumPy meets a symbolic size.
    with suppress(NeedsNumber, Exception), np.errstate(all="ignore"):
        found = _infer_call(function.op, symbols.call_on_specs(function, example, tensors))
        shapes = [list(map(symbols.evaluate, y.shape)) for y in found]  # type: ignore[arg-type]
        symbols.add_guards()
        return [(shape, y.dtype) for shape, y in zip(shapes, found, strict=True)]
    # `int` guards on a size's value, so each new shape is compiled again.
    results = with_numbers(function, int).infer([spec_of(x, int) for x in tensors])
    return [(y.shape or (), y.dtype) for y in results]


def _infer_call(op: Op, call: Call) -> list[Spec]:
    """Returns a call's Specs, which may be symbolic. Raises NeedsNumber if a size is unknown."""
    given = zip(call.values(), op.binder.by_value(call), strict=True)
    call = call.with_values([x if x is None or read else x.without_value() for x, read in given])
    if op.composition is not None and any(map(has_symbols, call.present())):
        trace = Trace.of(op, call.map(without_symbols))
        values = trace.replay(call.present(), Spec.of, _infer_call)
        return [values[slot] for slot in trace.results]
    results = dispatch.infer_outputs(op, call)
    if not all(map(has_static_shape, results)):
        raise NeedsNumber
    return results


class _Symbols:
    """A scope in which each of PyTorch's symbolic sizes is a symbol."""

    def __init__(self) -> None:
        self._scope = SizeScope()
        self._theirs: list[Any] = []
        self._ours: dict[str, Any] = {}

    def convert(self, size: Any) -> Any:
        if isinstance(size, int) or hint(size) < SMALLEST_SYMBOL:
            return int(size)
        if str(size) not in self._ours:
            self._theirs.append(size)
            self._ours[str(size)] = self._scope.symbol(hint(size))
        return self._ours[str(size)]

    def call_on_specs(self, function: OpCall, example: OpCall, tensors: Sequence[Any]) -> Call:
        """Returns the call on symbolic Specs. `example` is the same call on numbers."""
        call = example.on_specs([spec_of(x, self.convert) for x in tensors])
        values, read = call.values(), function.op.binder.by_value(call)
        for at, given in enumerate(function.call.values()):
            if read[at] and isinstance(given, list | tuple | torch.SymInt):
                sizes = np.array(_map_sizes(self.convert, given), object).ravel().tolist()
                if SymbolicSize in map(type, sizes):
                    shape, dtype = values[at].shape, values[at].dtype
                    if not dtypes.is_integer(dtype):
                        raise NeedsNumber
                    values[at] = Spec(shape, dtype, size_array(sizes, shape, dtype))
        return call.with_values(values)

    def evaluate(self, size: Any) -> Any:
        """Returns one of the scope's sizes as one of PyTorch's."""
        if type(size) is not SymbolicSize:
            return size
        return sum(n * math.prod(map(self._atom, atoms)) for atoms, n in size.terms.items())

    def _atom(self, number: int) -> Any:
        kind, operands, *_ = self._scope.atoms[number]
        if kind == "symbol":
            return self._theirs[operands[0]]
        first, *rest = map(self.evaluate, operands)
        if kind == "alias":
            return first
        return first // rest[0] if kind == "quotient" else torch.sym_max(first, *rest)

    def add_guards(self) -> None:
        """Has PyTorch check all that the shape function assumed."""
        for size in self._theirs:
            if size.node.has_hint():
                torch._check(size >= SMALLEST_SYMBOL)
        for size, test, outcome in self._scope.guards:
            value = self.evaluate(size)
            condition = value == 0 if test == "==" else value >= 0
            torch._check(condition if outcome else torch.sym_not(condition))
