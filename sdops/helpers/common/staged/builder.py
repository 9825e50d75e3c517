"""The part of a ProgramBuilder that is the same on every platform: fusing and lowering calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sdops.compiler.backend import ProgramBuilder
from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.views import Buffer, View
from sdops.core.dtypes import DType, name_of, working_dtype
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.lowering import Lowerings
from sdops.helpers.common.staged.stages import Stages, copy, evaluate
from sdops.helpers.common.staged.tracer import Trace, trace
from sdops.registry.binding import Call
from sdops.registry.dispatch import pack, unpack
from sdops.registry.op import Op
from sdops.registry.traits import Trait

_MAX_WINDOW_STEP = 2**16


def _has_modest_geometry(arguments: Mapping[str, Any]) -> bool:
    """True if strides, dilations and pads cannot overflow a kernel's 64-bit offsets."""
    sizes = (
        each for name in ("strides", "dilations", "pads") for each in arguments.get(name) or ()
    )
    return all(each <= _MAX_WINDOW_STEP for each in sizes)


class StageBuilder(ProgramBuilder):
    """A list of stages, which the platform's `lowerings` append to.

    Each stage has a method `leaves`, whose results include every View that it reads or writes.
    """

    lowerings: Lowerings
    has_primitive: Callable[[str, DType], bool]

    def __init__(self, stages: Stages) -> None:
        self.stages = stages
        # The stages of each loop, and its likely number of iterations.
        self.loops: list[tuple[range, int]] = []

    @classmethod
    def trace_call(cls, op: Op, inputs: Sequence[Any], y: Any, arguments: Any) -> Trace | None:
        """Returns an elementwise call's traced formula, or None if a kernel cannot compute it."""
        if Trait.ELEMENTWISE not in op.traits:
            return None
        # `equals` can give a single False for shapes that do not broadcast.
        if any(x is None or len(x.shape) > len(y.shape) for x in inputs):
            return None
        return trace(op, [x.dtype for x in inputs], y.dtype, arguments, cls.has_primitive)

    @classmethod
    def trace_of(cls, operation: Operation) -> Trace | None:
        """Returns what `trace_call` does, for an operation of a graph."""
        if len(operation.outputs) != 1 or not operation.can_rewrite:
            return None
        (y,) = operation.outputs
        return cls.trace_call(operation.op, operation.inputs, y, operation.arguments)

    @classmethod
    def takes_epilogue(cls, operation: Operation) -> bool:
        lowering = cls.lowerings.get(operation.op.name)
        return bool(lowering and lowering.takes_epilogue and operation.can_rewrite)

    @property
    def stage_count(self) -> int:
        return len(self.stages)

    def truncate(self, count: int) -> None:
        del self.stages[count:]
        self.loops = [each for each in self.loops if each[0].start < count]

    def lower(
        self, parts: Sequence[Operation], view_of: Callable[[Tensor], View]
    ) -> list[View] | None:
        """Adds the stages for a fused group.

        The head is the group's first operation if that is not elementwise, such as a matmul. The
        elementwise operations become one formula, which the head's kernel applies to its results.
        """
        traces = list(map(self.trace_of, parts))
        head = None if traces[0] else parts[0]
        if head and head.op.name not in self.lowerings:
            return None
        formula = Formula()
        terms: dict[Tensor, int] = {}
        for part, traced in zip(parts, traces, strict=True):
            inputs = (terms[x] if x in terms else view_of(x) for x in part.inputs)
            term = formula.apply_trace(traced, *inputs) if traced else formula.apply(HEAD)
            y = part.outputs[0]
            if not traced and parts[1:] and working_dtype(y.dtype) != y.dtype:
                term = formula.apply(f"to_{name_of(y.dtype)}", term)
            terms[y] = term
        if head is None:
            return [evaluate(self.stages, formula, y.shape, y.dtype)]
        formula.dtype = y.dtype
        return self.lower_call(head.op, head.call.map(view_of), pack(head.specs), formula)

    def lower_call(
        self, op: Op, call: Call, result: Any, epilogue: Formula | None = None
    ) -> list[View] | None:
        """Adds the stages of an op's lowering for a call on Views, unless it declines the call."""
        if not _has_modest_geometry(call.arguments):
            return None
        lowering, offered = self.lowerings[op.name], {"result": result}
        if lowering.takes_epilogue:
            offered["epilogue"] = epilogue or Formula.of(HEAD)
        call = call._replace(inputs=[self.stages, *call.inputs])
        views = call.apply(lowering.function, **offered)
        return None if views is None else unpack(views)

    def copy(self, source: View, target: View | None = None) -> View:
        return copy(self.stages, source, target)

    def used_buffers(self, first: int = 0) -> set[Buffer]:
        """Returns the buffers that the stages from `first` on read or write."""
        return {
            x.buffer for stage in self.stages[first:] for x in stage.leaves() if type(x) is View
        }
