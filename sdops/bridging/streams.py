"""Running CuPy on the GPU and the CUDA stream that another library is using."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sdops.registry.platforms import Platform, find_platform


class _ForeignStream(NamedTuple):
    """A stream's handle, in the form of the CUDA stream protocol."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@contextmanager
def cuda_stream(device: int, handle: int) -> Iterator[Platform]:
    """Yields the cuda platform, with this GPU and this stream as CuPy's current ones."""
    platform = find_platform("cuda")
    cuda = platform.xp.cuda
    with cuda.Device(device), cuda.Stream.from_external(_ForeignStream(handle)):
        yield platform
