"""Calling the ops' own shape functions on symbolic sizes."""

from typing import TYPE_CHECKING, Any

from sdops.core.errors import IgnoreBadInput
from sdops.core.sizes import NeedsNumber, is_symbolic, resolved, size_array
from sdops.core.spec import UNKNOWN, ListSpec, Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.op import Op

if TYPE_CHECKING:
    from sdops.compiler.ir import Operation, Tensor


def infer(operation: "Operation") -> tuple[list[Spec] | None, bool]:
    """Returns the operation's output Specs or None, and whether its shape function saw every size.

    A user's shape function gets None for each symbolic size, as does a shipped one that cannot do
    without a number. Whatever it then leaves unknown is found at run time.
    """
    op, call = operation.op, operation.call
    call = call.with_values(list(map(_spec_to_infer, call.values(), op.binder.by_value(call))))
    if operation.seed_node is not None:
        call = call._replace(arguments={**call.arguments, "seed": 0})
    if not any(map(has_symbols, call.present())):
        return try_infer(op, call), True
    if op.is_shipped and op.composition is None and not op.binder.takes_graphs:
        try:
            if not any(each is UNKNOWN for each in call.present()):
                return dispatch.infer_outputs(op, call), True
        except (NeedsNumber, Exception):
            # NumPy reports a symbolic size in several ways. A real error is not lost, because the
            # run calls the shape function again, on numbers.
            pass
    return try_infer(op, call.map(without_symbols)), False


def try_infer(op: Op, call: Call) -> list[Spec] | None:
    """Returns the output Specs of a call, or None if it is invalid or an input is UNKNOWN."""
    if not op.binder.takes_graphs and any(each is UNKNOWN for each in call.present()):
        return None
    with IgnoreBadInput():
        return dispatch.infer_outputs(op, call)
    return None


def _spec_to_infer(tensor: "Tensor | None", by_value: bool) -> Spec | None:
    """Returns a tensor's Spec. A large or symbolic value is in it only if the op reads that."""
    if tensor is None:
        return None
    spec = resolved_spec(tensor.spec)
    if by_value and tensor.stored is not None:
        return Spec.of(tensor.value)
    if spec.value is None or not tensor.holds_sizes:
        return spec
    if not by_value:
        return spec.without_value()
    entries = size_array(spec.value.ravel().tolist(), spec.value.shape, spec.dtype)
    return Spec(spec.shape, spec.dtype, entries)


def resolved_spec(spec: Spec) -> Spec:
    """Returns the Spec with an int for each size that a guard has since fixed."""
    sizes = (*(spec.shape or ()), getattr(spec, "length", None))
    if all(resolved(size) is size for size in sizes):
        return spec
    if isinstance(spec, ListSpec):  # Making a Spec resolves its sizes.
        return ListSpec(spec.shape, spec.dtype, spec.length, spec.expandable)
    return type(spec)(spec.shape, spec.dtype, spec.value)


def has_symbols(spec: Spec) -> bool:
    """True if a size or an element in the Spec is symbolic."""
    sizes = (*(spec.shape or ()), getattr(spec, "length", None))
    return any(map(is_symbolic, sizes)) or spec.holds_sizes


def without_symbols(spec: Spec) -> Spec:
    """Returns the Spec with None for each symbolic size, and without a symbolic value."""
    if not has_symbols(spec):
        return resolved_spec(spec)

    def hidden(size: Any) -> Any:
        return None if is_symbolic(size) else resolved(size)

    shape = None if spec.shape is None else map(hidden, spec.shape)
    if isinstance(spec, ListSpec):
        return ListSpec(shape, spec.dtype, hidden(spec.length), spec.expandable)
    return type(spec)(shape, spec.dtype)
