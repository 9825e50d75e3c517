"""The interface through which a platform plugs into the compiler.

A *program* is a series of kernel launches, called *stages*, that runs as one call. The compiler
decides what is fused, what goes in each program, and which arrays are only views of others. A
platform's backend turns the remaining operations into stages.
"""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import Buffer, View
from sdops.core.critical import critical_section
from sdops.core.dtypes import DType
from sdops.registry.platforms import Platform


class BoundProgram(ABC):
    """A program with numbers for its sizes. Several threads may run it at once."""

    scratch_bytes: int

    @abstractmethod
    def run(self, inputs: list[Any], each: Any = None) -> list[Any]:
        """Runs the stages, and returns new arrays. Raises BadValueFound if an input is bad.

        A profiler passes `each`, which is called with a function that runs a range of the stages.
        """


class Program(ABC):
    """Compiled stages, whose sizes may be symbolic."""

    # The name of each stage's kernel, for profiles.
    kernels: list[str]

    @abstractmethod
    def bind(self, sizes: list[int]) -> BoundProgram:
        """Returns the program for one request, given the values of its plan's SizeTable."""


class ProgramBuilder(ABC):
    """Collects the stages of one program."""

    @property
    @abstractmethod
    def stage_count(self) -> int:
        """The number of stages so far."""

    @abstractmethod
    def truncate(self, count: int) -> None:
        """Removes all but the first `count` stages."""

    @abstractmethod
    def lower(
        self, parts: Sequence[Operation], view_of: Callable[[Tensor], View]
    ) -> list[View] | None:
        """Adds the stages for one operation or a fused group, and returns the last one's outputs.

        It returns None if it has no kernel for them. No input or output is empty.
        """

    @abstractmethod
    def copy(self, source: View, target: View | None = None) -> View:
        """Adds a stage that copies `source` to `target` or to a new contiguous array."""

    @abstractmethod
    def repeat(self, count: int | None, proceed: View | None) -> AbstractContextManager[View]:
        """Returns a context whose stages repeat `count` times, or while the bool `proceed` holds.

        The context gives an int64 scalar that counts the iterations from 0.
        """

    @abstractmethod
    def row(self, array: View, counter: View) -> View:
        """Returns `array[counter]`, for reading or writing in the current iteration."""

    @abstractmethod
    def used_buffers(self) -> set[Buffer]:
        """Returns the buffers that the stages read or write."""

    @abstractmethod
    def finish(self, inputs: Sequence[View], outputs: Sequence[View], sizes: SizeTable) -> Program:
        """Returns the program, and adds the sizes that it needs to the table.

        Each input and output is the whole of a buffer, in row-major order.
        """


class Backend(ABC):
    """What the compiler needs to know of a platform."""

    # Whether an optimised plan holds 16-bit float intermediates in float32.
    widens_16_bit_floats: bool
    # Whether products of 8-bit integers are quicker than those of floats.
    prefers_integer_products = False

    @abstractmethod
    def is_worth_compiling(self, operations: Sequence[Operation]) -> bool:
        """True if a graph of these operations repays loading or compiling kernels."""

    @abstractmethod
    def is_worth_starting(self, operation: Operation) -> bool:
        """True if a program of only this operation may be quicker than calling its op."""

    def is_host_work(self, operation: Operation) -> bool:
        """True if the operation should stay out of programs, unless it reads one's result."""
        return False

    @abstractmethod
    def can_store(self, dtype: DType) -> bool:
        """True if kernels can read and write arrays of this dtype."""

    @abstractmethod
    def is_elementwise(self, operation: Operation) -> bool:
        """True if the operation can be fused with other such operations into one kernel."""

    @abstractmethod
    def takes_epilogue(self, operation: Operation) -> bool:
        """True if the operation's kernel can apply elementwise operations as it stores."""

    def casts_in_epilogue(self, operation: Operation) -> bool:
        """True if the operations that a kernel applies as it stores may change the dtype."""
        return False

    @abstractmethod
    def new_program(self) -> ProgramBuilder:
        """Returns a builder with no stages."""


@cache
def find_backend(platform: Platform) -> Backend | None:
    """Returns `BACKEND` from the platform's helpers, or None if it runs graphs node by node."""
    module = f"sdops.helpers.{platform.name}.backend"
    with critical_section():
        return importlib.import_module(module).BACKEND if importlib.util.find_spec(module) else None
