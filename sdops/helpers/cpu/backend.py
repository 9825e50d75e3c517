"""The CPU's Backend. It imports the kernels only when a graph is worth compiling."""

from collections.abc import Sequence
from typing import Any

from sdops.compiler.backend import Backend, ProgramBuilder
from sdops.compiler.ir import Operation
from sdops.compiler.lowering import is_view
from sdops.core import dtypes
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.sizes import is_symbolic
from sdops.helpers.cpu import workload


def _builder() -> Any:
    return lazy_import("sdops.helpers.cpu.staged.builder").ProgramBuilder


def _work(operation: Operation) -> int:
    return workload.work(operation.op, operation.inputs, operation.outputs)


class _CpuBackend(Backend):
    widens_16_bit_floats = True
    prefers_integer_products = True

    def is_worth_compiling(self, operations: Sequence[Operation]) -> bool:
        candidates = [each for each in operations if each.is_pure and each.can_rewrite]
        if len(candidates) >= workload.OPERATIONS_WORTH_COMPILING or any(
            x.loop for x in operations
        ):
            return True
        return sum(map(_work, candidates)) >= workload.WORTH_COMPILING

    def is_worth_starting(self, operation: Operation) -> bool:
        if is_view(operation):
            return False
        # A guard on the size would make the whole graph be planned again where the choice changes.
        return is_symbolic(work := _work(operation)) or work >= workload.WORTH_STARTING

    def can_store(self, dtype: DType) -> bool:
        return dtypes.name_of(dtype) in dtypes.BOOL + dtypes.REALS

    def is_elementwise(self, operation: Operation) -> bool:
        return _builder().trace_of(operation) is not None

    def takes_epilogue(self, operation: Operation) -> bool:
        # Few of the kernels take 16-bit floats, and a failed fusion leaves its parts unfused.
        is_exact = all(dtypes.working_dtype(x.dtype) == x.dtype for x in operation.outputs)
        return is_exact and bool(_builder().takes_epilogue(operation))

    def casts_in_epilogue(self, operation: Operation) -> bool:
        return bool(_builder().lowerings[operation.op.name].casts)

    def new_program(self) -> ProgramBuilder:
        builder: ProgramBuilder = _builder()()
        return builder


BACKEND = _CpuBackend()
