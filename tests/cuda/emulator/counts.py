"""Counts of the work that is given to the emulated device, and of the waits for it."""

from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LibraryCall:
    """A call to cuBLAS, cuSOLVER or Thrust, with a name such as "cublas.gemmEx"."""

    name: str
    # For a matrix product: the dtypes of A, B and C, and the dtype in which it is summed.
    operands: tuple[str, ...] = ()
    compute: str | None = None


@dataclass
class Counts:
    # The name of each kernel that was launched, CuPy's own included.
    launches: list[str] = field(default_factory=list)
    library_calls: list[LibraryCall] = field(default_factory=list)
    # Synchronisations and blocking copies to the host. `get` and `item` wait once each.
    waits: int = 0
    # Copies to the device. CuPy sends an array of one element by a launch instead.
    uploads: int = 0


# The counts of every `counting` block that has not ended.
open_counts = []


@contextmanager
def counting():
    """Yields the Counts of what any thread asks of the device inside the block."""
    open_counts.append(counts := Counts())
    try:
        yield counts
    finally:
        open_counts[:] = [each for each in open_counts if each is not counts]
