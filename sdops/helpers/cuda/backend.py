"""CUDA's Backend. A launch costs more than a small kernel's work, so every graph is compiled."""

from collections.abc import Sequence

from sdops.compiler.backend import Backend
from sdops.compiler.ir import Operation
from sdops.compiler.lowering import is_view
from sdops.core.dtypes import DType, is_float
from sdops.helpers.common.staged import tracer
from sdops.helpers.cuda.staged.builder import ProgramBuilder


class _CudaBackend(Backend):
    # Tensor cores multiply 16-bit floats as they are, and they are half as much to move.
    widens_16_bit_floats = False

    def is_worth_compiling(self, operations: Sequence[Operation]) -> bool:
        return True

    def is_worth_starting(self, operation: Operation) -> bool:
        return not is_view(operation)

    def is_host_work(self, operation: Operation) -> bool:
        # A loop's counter stays on the host, where testing it needs no wait for the device.
        # An op that checks its values keeps its turn, so that the first error is the CPU's.
        if operation.loop or any(x.op.value_check for x in operation.parts or [operation]):
            return False
        tensors = *operation.call.present(), *operation.outputs
        return all(x.shape == () and not is_float(x.dtype) for x in tensors)

    def can_store(self, dtype: DType) -> bool:
        return tracer.can_store(dtype)

    def is_elementwise(self, operation: Operation) -> bool:
        return ProgramBuilder.trace_of(operation) is not None

    def takes_epilogue(self, operation: Operation) -> bool:
        return ProgramBuilder.takes_epilogue(operation)

    def new_program(self) -> ProgramBuilder:
        return ProgramBuilder()


BACKEND = _CudaBackend()
