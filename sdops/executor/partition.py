"""Partitioning a plan's operations into compiled programs and the operations between them.

A program is a list of stages (kernel launches) that runs as one call, without returning to Python.
See `sdops.helpers.cpu.staged`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sdops.executor.ir import IRGraph, Operation, Tensor
from sdops.executor.passes.fusion import trace_of
from sdops.helpers.cpu import workload
from sdops.helpers.cpu.staged import pointwise
from sdops.helpers.cpu.staged.formulas import HEAD, Formula
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.helpers.cpu.staged.program import Program
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.views import Buffer, View
from sdops.registry.dispatch import pack, unpack
from sdops.registry.traits import Trait

# A program does at most about a second's work, because Ctrl-C is only seen between programs.
_MAX_WORK = 2**31
# Planning a program's memory takes time quadratic in the number of arrays that are live at once.
_MAX_OPERATIONS = 2**11


@dataclass(frozen=True)
class CompiledProgram:
    """A program, with the tensors that it reads and writes and the operations that it runs."""

    program: Program
    inputs: list[Tensor]
    outputs: list[Tensor]
    # Each operation, with the index of the stage that follows its last stage.
    operations: list[tuple[Operation, int]]


class _ProgramBuilder:
    """Collects consecutive operations into one program."""

    def __init__(self) -> None:
        self.operations: list[tuple[Operation, int]] = []
        self.computed: dict[Tensor, View] = {}
        self.work = 0
        self._external: dict[Tensor, View] = {}
        self._stages: list[Stage] = []

    def _view(self, tensor: Tensor) -> View:
        """Returns a tensor's View, making it an input or constant if it comes from outside."""
        if tensor not in self.computed and tensor not in self._external:
            value = tensor.value
            view = View.input(tensor.shape, tensor.dtype) if value is None else View.constant(value)
            self._external[tensor] = view
        return self.computed.get(tensor) or self._external[tensor]

    def try_add(self, operation: Operation) -> bool:
        """Adds the operation's stages. Returns False if it should run outside the program."""
        parts = operation.parts or [operation]
        tensors = [*operation.call.present(), *operation.outputs]
        if not operation.can_rewrite or any(0 in each.shape for each in tensors):
            return False
        if Trait.VIEW in operation.op.traits and operation.inputs[0] not in self.computed:
            return False
        if not self.operations and operation.work() < workload.WORTH_STARTING:
            return False
        views = self._lower(parts) if workload.has_modest_geometry(parts[0].arguments) else None
        if views is None:
            return False
        self.computed.update(zip(operation.outputs, unpack(views), strict=True))
        self.operations.append((operation, len(self._stages)))
        self.work += operation.work()
        return True

    def _lower(self, parts: Any) -> Any:
        """Adds the stages for a fused group, and returns its output Views or None.

        The head is the group's first operation if that is not elementwise, such as a matmul. The
        elementwise operations become one formula, which the head's kernel applies to its results.
        None means that the group cannot be compiled.
        """
        head = None if trace_of(parts[0]) else parts[0]
        if head is not None and head.op.name not in LOWERINGS:
            return None
        formula, terms = Formula(), {}
        for part in parts:
            if part is head:
                terms[parts[0].outputs[0]] = formula.apply(HEAD)
            else:
                traced = trace_of(part)
                assert traced is not None
                inputs = (terms[x] if x in terms else self._view(x) for x in part.inputs)
                terms[part.outputs[0]] = formula.apply_trace(traced, *inputs)
        if head is None:
            (result,) = parts[-1].outputs
            return pointwise.evaluate(self._stages, formula, result.shape, result.dtype)
        lowering = LOWERINGS[head.op.name]
        offered = {"result": pack(head.specs)}
        if lowering.takes_epilogue:
            offered["epilogue"] = formula
        call = head.call.map(self._view)
        return lowering.function(
            self._stages, *call.inputs, **call.keyword_inputs, **call.arguments, **offered
        )

    def finish(self, outputs: list[Tensor]) -> CompiledProgram:
        """Returns the program. Each output is copied unless it has a whole buffer to itself."""
        views: dict[Buffer, View] = {}
        for tensor in outputs:
            view = self.computed[tensor]
            buffer = view.buffer
            is_whole = view.is_contiguous and view.size * view.dtype.itemsize == buffer.nbytes
            view = view if is_whole and buffer not in views else pointwise.copy(self._stages, view)
            views[view.buffer] = view
        self.operations[-1] = self.operations[-1][0], len(self._stages)
        inputs = {tensor: view for tensor, view in self._external.items() if view.buffer.is_input}
        program = Program(self._stages, list(inputs.values()), list(views.values()))
        return CompiledProgram(program, list(inputs), outputs, self.operations)


def partition(ir: IRGraph) -> Iterator[CompiledProgram | Operation]:
    """Yields the longest possible programs, and the other operations, in running order.

    A fused operation that cannot be compiled is split into its parts again.
    """
    pending = ir.operations[::-1]
    unread = Counter(ir.reads())

    def count(operation: Operation, change: int) -> None:
        for tensor in operation.call.present():
            unread[tensor] += change

    builder = _ProgramBuilder()
    while pending or builder.operations:
        operation = pending[-1] if pending else None
        has_room = builder.work < _MAX_WORK and len(builder.operations) < _MAX_OPERATIONS
        if operation is not None and has_room:
            if builder.try_add(operation):
                count(pending.pop(), -1)
                continue
            if operation.parts:
                count(pending.pop(), -1)
                for part in reversed(operation.parts):
                    count(part, 1)
                    pending.append(part)
                continue
            # A pure operation that reads none of the unfinished program's results can run ahead of
            # that program, so the program stays open for more operations.
            is_independent = operation.is_pure and builder.computed.keys().isdisjoint(
                operation.call.present()
            )
            if is_independent or not builder.operations:
                count(pending.pop(), -1)
                yield operation
                continue
        yield builder.finish([tensor for tensor in builder.computed if unread[tensor]])
        builder = _ProgramBuilder()
