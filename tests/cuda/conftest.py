"""`cupy` is the emulator and then, if there is one, a GPU."""

import sys

import pytest

from sdops.core import gpu
from tests.cuda.support import why_no_gpu
from tests.disk_cache import EMULATOR_BUILDS

DEVICES = ["emulator", *([] if why_no_gpu() else [pytest.param("gpu", marks=pytest.mark.gpu)])]


@pytest.fixture(scope="session")
def stand_in():
    from tests.cuda.emulator.library import stand_in

    return stand_in()


@pytest.fixture
def emulator(stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setenv("CUPY_CACHE_DIR", str(EMULATOR_BUILDS))
    gpu.load_cupy.cache_clear()
    yield stand_in
    gpu.load_cupy.cache_clear()


@pytest.fixture(params=DEVICES)
def cupy(request):
    return request.getfixturevalue("emulator") if request.param == "emulator" else gpu.load_cupy()
