"""Fusion of elementwise operations with each other, and with the kernel whose result they read."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from sdops.compiler.backend import Backend
from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.core.sizes import all_same
from sdops.registry.binding import Call

# The most elementwise operations in one kernel, which bounds the time that it takes to compile.
_MAX_FUSED = 24


@dataclass(eq=False)
class _Group:
    """Operations that will run as one kernel."""

    # The elementwise operations, last first.
    members: list[Operation]
    # At most one operation that is not elementwise, such as a matmul. Its kernel applies the
    # members to its results before it stores them.
    head: list[Operation] = field(default_factory=list)

    def try_add(self, operation: Operation, backend: Backend) -> bool:
        """Adds an operation that only this group reads. Returns False if it cannot be fused."""
        produced, result = operation.outputs[0], self.members[0].outputs[0]
        if operation.is_pinned or operation.loop or not all_same(produced.shape, result.shape):
            return False
        if backend.is_elementwise(operation):
            if len(self.members) >= _MAX_FUSED:
                return False
            self.members.append(operation)
            return True
        if self.head or not backend.takes_epilogue(operation):
            return False
        if not (produced.is_like(result) or backend.casts_in_epilogue(operation)):
            return False
        self.head.append(operation)
        return True

    def fused(self) -> Operation:
        """Returns one operation that stands for the whole group."""
        parts = [*self.head, *reversed(self.members)]
        inside = {each.outputs[0] for each in parts}
        inputs = [x for each in parts for x in each.call.present() if x not in inside]
        return replace(parts[-1], call=Call(inputs, {}, {}), parts=parts) if parts[1:] else parts[0]


def fuse(ir: IRGraph, backend: Backend) -> None:
    """Fuses each operation into the group that is its only reader, where that is possible.

    A group runs at the position of its last member.
    """
    readers: dict[Tensor, set[_Group | None]] = defaultdict(set)
    for tensor in ir.results:
        readers[tensor].add(None)
    kept: list[_Group | Operation] = []
    for operation in reversed(ir.operations):
        reading = readers[operation.outputs[0]] if len(operation.outputs) == 1 else set()
        group = next(iter(reading)) if len(reading) == 1 else None
        if group is None or not group.try_add(operation, backend):
            group = _Group([operation]) if backend.is_elementwise(operation) else None
            kept.append(group or operation)
        elif operation in group.head:
            group = None  # The head reads its inputs from memory, so their producers cannot join.
        for tensor in operation.call.present():
            readers[tensor].add(group)
    ir.operations = [x.fused() if isinstance(x, _Group) else x for x in reversed(kept)]
