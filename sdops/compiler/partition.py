"""Partitioning a plan's operations into compiled programs and the operations between them."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sdops.compiler.backend import Backend, Program
from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.lowering import Lowerer, is_view
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import Buffer, View
from sdops.core.sizes import same

# Planning a program's memory takes time quadratic in the number of arrays that are live at once.
_MAX_OPERATIONS = 2**11


@dataclass(frozen=True)
class CompiledProgram:
    """A program, with the tensors that it reads and writes and the operations that it runs."""

    program: Program
    # The tensors that are passed to the program.
    inputs: list[Tensor]
    outputs: list[Tensor]
    # Each operation, with the index of the stage that follows its last stage.
    operations: list[tuple[Operation, int]]
    # The tensors that the operations take from outside, whether or not a stage reads them.
    sources: list[Tensor]


def can_lower(operation: Operation, backend: Backend) -> bool:
    """True if a program can run the operation. Nothing is compiled to find that out."""
    return Lowerer(backend).try_add(operation)


class _Partitioner:
    """Collects consecutive operations into programs, and lists what to run in `steps`."""

    def __init__(self, ir: IRGraph, backend: Backend, sizes: SizeTable) -> None:
        self.steps: list[CompiledProgram | Operation] = []
        self._backend, self._sizes = backend, sizes
        self._unread, self._fetched = Counter(ir.reads()), set(ir.results)
        self._lowerer = Lowerer(backend)
        self._operations: list[tuple[Operation, int]] = []
        # The views of arrays that no open program computes. They cost nothing inside a program and
        # no copy outside one, so each is made only where it is read.
        self._views: dict[Tensor, Operation] = {}

    def add(self, operation: Operation) -> None:
        """Adds an operation to the open program if it can, and otherwise as a step of its own."""
        inputs, computed = operation.call.present(), self._lowerer.computed
        is_independent = computed.keys().isdisjoint(inputs)
        if is_view(operation) and is_independent and not operation.is_pinned:
            self._views.update(dict.fromkeys(operation.outputs, operation))
            return
        if len(self._operations) >= _MAX_OPERATIONS:
            self.close()
        is_host_work = is_independent and self._backend.is_host_work(operation)
        if is_host_work or not self._try_lower(operation):
            if operation.parts:
                self._unread.subtract(inputs)
                for part in operation.parts:
                    part.call = part.call.map(Tensor.current)
                    self._unread.update(part.call.present())
                for part in operation.parts:
                    self.add(part)
                return
            # A pure operation that reads none of the open program's results can run ahead of that
            # program, which then stays open for more operations. So can the read of a variable,
            # since no program assigns one.
            if not ((operation.is_pure or operation.op.name == "read_variable") and is_independent):
                self.close(inputs)
            self._run_alone(operation)
        self._unread.subtract(inputs)

    def _pending_views(self, tensors: list[Tensor]) -> Iterator[Operation]:
        """Yields the view operations that these tensors still need, each after its input's."""
        for tensor in tensors:
            chain = []
            while tensor in self._views:
                chain.append(self._views[tensor])
                tensor = chain[-1].inputs[0]
            yield from reversed(chain)

    def _try_lower(self, operation: Operation) -> bool:
        lowerer, count = self._lowerer, len(self._operations)
        state = lowerer.save()
        for each in dict.fromkeys([*self._pending_views(operation.call.present()), operation]):
            if each is not operation and each.outputs[0] in lowerer.borrowed:
                continue
            if not lowerer.try_add(each, is_borrowed=each is not operation):
                lowerer.restore(state)
                del self._operations[count:]
                return False
            self._operations.append((each, lowerer.builder.stage_count))
        return True

    def make_views(self, tensors: list[Tensor]) -> None:
        """Adds a step for each view that these tensors need."""
        for view in dict.fromkeys(self._pending_views(tensors)):
            self.steps.append(view)
            for each in view.outputs:
                del self._views[each]

    def _run_alone(self, operation: Operation) -> None:
        self.make_views(operation.call.present())
        self.steps.append(operation)

    def _keep_layouts(self, outputs: list[Tensor], read_next: Collection[Tensor]) -> list[Tensor]:
        """Returns the open program's outputs, with a transpose for each that lies in another order.

        The tensor itself becomes a view of that transpose, so a later program that reads it, as a
        backward pass does, finds its channels where they were, and neither program copies it.
        """
        lowerer, kept = self._lowerer, []
        for tensor in outputs:
            view = lowerer.computed[tensor]
            order = _dense_order(view)
            if order is None or tensor in self._fetched or tensor in read_next:
                kept.append(tensor)
                continue
            ir = IRGraph(folds=False)
            ir.node_name = tensor.producer.name if tensor.producer else tensor.name
            stored = ir("transpose", tensor, order)
            ir("transpose", stored, sorted(range(len(order)), key=order.__getitem__))
            there, back = ir.operations
            back.outputs = [tensor]
            lowerer.computed[stored] = view.transposed(order)
            self._operations.append((there, lowerer.builder.stage_count))
            self._views[tensor] = back
            kept.append(stored)
        return kept

    def close(self, read_next: Collection[Tensor] = ()) -> None:
        """Ends the open program. `read_next` are the inputs of an operation that follows alone."""
        lowerer, operations = self._lowerer, self._operations
        own = [x for x, _ in operations if lowerer.borrowed.keys().isdisjoint(x.outputs)]
        if len(own) == 1 and not (own[0].parts or self._backend.is_worth_starting(own[0])):
            self._run_alone(own[0])
        elif own:
            outputs = [tensor for tensor in lowerer.computed if self._unread[tensor]]
            outputs = self._keep_layouts(outputs, read_next)
            views = _whole_buffers(lowerer, outputs)
            operations[-1] = operations[-1][0], lowerer.builder.stage_count
            sources = {x: view for x, view in lowerer.external.items() if view.buffer.is_input}
            used = lowerer.builder.used_buffers()
            inputs = {x: view for x, view in sources.items() if view.buffer in used}
            program = lowerer.builder.finish(list(inputs.values()), views, self._sizes)
            self.steps.append(
                CompiledProgram(program, list(inputs), outputs, operations, list(sources))
            )
        self._lowerer, self._operations = Lowerer(self._backend), []


def _dense_order(view: View) -> list[int] | None:
    """Returns the order of a view's axes in memory, if it fills a new buffer but not row by row."""
    if view.is_whole_and_new or not same(view.offset, 0):
        return None
    order = view.order()
    return order if view.transposed(order).is_whole_and_new else None


def _whole_buffers(lowerer: Lowerer, outputs: list[Tensor]) -> list[View]:
    """Returns the outputs' views, each copied unless it has a whole new buffer to itself."""
    views: dict[Buffer, View] = {}
    for tensor in outputs:
        view = lowerer.computed[tensor]
        if view.buffer in views or not view.is_whole_and_new:
            view = lowerer.builder.copy(view)
        views[view.buffer] = view
    return list(views.values())


def partition(ir: IRGraph, backend: Backend, sizes: SizeTable) -> list[CompiledProgram | Operation]:
    """Returns the longest possible programs, and the other operations, in running order.

    A fused operation that cannot be compiled is split into its parts again.
    """
    partitioner = _Partitioner(ir, backend, sizes)
    for operation in ir.operations:
        partitioner.add(operation)
    partitioner.close()
    partitioner.make_views(ir.results)
    return partitioner.steps
