"""Lowering operations to a backend's stages. Views and loops are the same on every platform."""

from collections.abc import Sequence

from sdops.compiler.backend import Backend
from sdops.compiler.ir import Loop, Operation, Tensor
from sdops.compiler.view_ops import VIEW_OPS, output_views
from sdops.compiler.views import View
from sdops.core.sizes import NeedsNumber


def is_view(operation: Operation) -> bool:
    """True if the operation's outputs are views of its first input, unless that is strided."""
    is_listed = operation.op.name in VIEW_OPS and not operation.parts
    return is_listed and operation.can_rewrite and bool(operation.outputs)


class Lowerer:
    """Adds operations to one program, and keeps the View of each tensor."""

    def __init__(self, backend: Backend) -> None:
        self.builder, self._backend = backend.new_program(), backend
        self.external: dict[Tensor, View] = {}
        self.computed: dict[Tensor, View] = {}
        # The tensors that the program makes for its own use, and will not hand out.
        self.borrowed: dict[Tensor, View] = {}

    def save(self) -> tuple[int, ...]:
        """Returns a state that `restore` can go back to."""
        return self.builder.stage_count, *map(len, (self.external, self.computed, self.borrowed))

    def restore(self, state: tuple[int, ...]) -> None:
        self.builder.truncate(state[0])
        for views, count in zip(
            (self.external, self.computed, self.borrowed), state[1:], strict=True
        ):
            while len(views) > count:
                views.popitem()

    def view_of(self, tensor: Tensor) -> View:
        """Returns a tensor's View, making it an input or constant if it comes from outside."""
        tensor = tensor.current()
        view = self.computed.get(tensor) or self.borrowed.get(tensor) or self.external.get(tensor)
        if view is None:
            if tensor.is_constant:
                view = tensor.stored or View.constant(tensor.spec.value)  # type: ignore[arg-type]
            else:
                view = View.input(tensor.shape, tensor.dtype, tensor.spec.value)
            self.external[tensor] = view
        return view

    def try_add(self, operation: Operation, *, is_borrowed: bool = False) -> bool:
        """Adds the operation's stages. If it cannot, it adds nothing and returns False."""
        state = self.save()
        try:
            views = self._lower(operation) if self._can_hold(operation) else None
        except NeedsNumber:
            views = None
        if views is None:
            self.restore(state)
            return False
        held = self.borrowed if is_borrowed else self.computed
        held.update(zip(operation.outputs, views, strict=True))
        return True

    def _can_hold(self, operation: Operation) -> bool:
        """True if kernels can be given all of an operation's arrays."""
        if not operation.can_rewrite or not (operation.is_pure or operation.loop):
            return False
        read = operation.call.present()
        if not operation.parts:  # An empty list of axes is no empty array to a kernel.
            pairs = zip(
                operation.call.values(), operation.op.binder.by_value(operation.call), strict=True
            )
            read = [x for x, by_value in pairs if x and not by_value]
        tensors = [*(() if operation.loop else read), *operation.outputs]
        return bool(operation.outputs) and all(
            self._backend.can_store(x.dtype) and 0 not in x.shape for x in tensors
        )

    def _lower(self, operation: Operation) -> Sequence[View] | None:
        if operation.loop:
            for tensor in operation.inputs:
                self.view_of(tensor)
            return self._lower_loop(operation.loop, len(operation.outputs))
        if not is_view(operation):
            return self.builder.lower(operation.parts or [operation], self.view_of)
        call = operation.call.map(self.view_of)
        views = output_views(operation.op, call, operation.specs)
        if views is None:
            call.inputs[0] = self.builder.copy(call.inputs[0])
            views = output_views(operation.op, call, operation.specs)
        return views

    def _lower_loop(self, loop: Loop, output_count: int) -> list[View] | None:
        builder, count = self.builder, len(loop.carried)
        arrays = [*loop.carried, *loop.rows, *loop.body.results]
        if not all(self._backend.can_store(x.dtype) and 0 not in x.shape for x in arrays):
            return None
        state = [builder.copy(self.view_of(first)) for first in loop.carried.values()]
        rows = loop.body.results[count:]
        stacked = [View.new((loop.count or 0, *x.shape), x.dtype) for x in rows]
        with builder.repeat(loop.count, state[-1] if loop.count is None else None) as counter:
            self.borrowed[loop.counter] = counter
            self.borrowed.update(zip(loop.carried, state, strict=True))
            for row, array in loop.rows.items():
                self.borrowed[row] = builder.row(self.view_of(array), counter)
            if not all(map(self._add_to_body, loop.body.operations)):
                return None
            results = list(map(self.view_of, loop.body.results))
            for row_view, target in zip(results[count:], stacked, strict=True):
                builder.copy(row_view, builder.row(target, counter))
            # A result that is a view of the state must be saved before the state is overwritten.
            buffers = {each.buffer for each in state}
            saved = [builder.copy(x) if x.buffer in buffers else x for x in results[:count]]
            for source, target in zip(saved, state, strict=True):
                builder.copy(source, target)
        return [*state[: output_count - len(stacked)], *stacked]

    def _add_to_body(self, operation: Operation) -> bool:
        if self.try_add(operation, is_borrowed=True):
            return True
        parts = () if operation.loop else operation.parts
        return bool(parts) and all(self.try_add(each, is_borrowed=True) for each in parts)
