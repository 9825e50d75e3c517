"""An emulated GPU, on which the real CuPy and sdops's own kernels run.

CuPy's calls to the CUDA runtime and driver go to runtime.py. The sources that it would give to
NVRTC are built by g++ against include/, and scheduler.cpp runs their blocks and threads.
"""

from tests.cuda.emulator.counts import Counts, LibraryCall, counting
from tests.cuda.emulator.installing import install
from tests.cuda.emulator.libraries import MissingLibraryError

__all__ = ["Counts", "LibraryCall", "MissingLibraryError", "counting", "install"]
