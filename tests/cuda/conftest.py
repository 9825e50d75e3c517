"""The tests run on a GPU if there is one, and otherwise on the emulator."""

import itertools
import zlib

import pytest

import tests.cuda.emulator
from sdops.core import gpu
from tests.cuda.emulator import installing


@pytest.fixture
def cupy(request):
    """The CuPy module. Without a GPU, it cannot be imported until a test has used this."""
    if installing.why_no_gpu():
        if reason := installing.why_no_emulator():
            pytest.skip(reason)
        installing.install()
        from tests.cuda.emulator import kernels

        # The order of threads then depends on the test, and not on the tests before it.
        kernels.launch_numbers = itertools.count(zlib.crc32(request.node.name.encode()))
    return gpu.load_cupy()


@pytest.fixture
def emulator(cupy):
    """The emulator's package, for a test that counts work or plants a fault."""
    if not installing.why_no_gpu():
        pytest.skip("this needs the emulator, which is not used where there is a GPU")
    return tests.cuda.emulator


@pytest.fixture
def nvrtc(cupy):
    """The CuPy module, with a `compile_using_nvrtc` that is NVRTC's even on the emulator."""
    with installing.real_nvrtc(cupy):
        yield cupy
