"""`cupy` is the emulator and then, if there is one, a GPU. Only the second may be skipped."""

import sys

import pytest

import sdops
from sdops.core import gpu


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    from tests.cuda.emulator.library import stand_in

    return stand_in(), tmp_path_factory.mktemp("kernels")


@pytest.fixture
def emulator(stand_in, monkeypatch):
    module, cache = stand_in
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setenv("CUPY_CACHE_DIR", str(cache))
    gpu.load_cupy.cache_clear()
    yield module
    gpu.load_cupy.cache_clear()


@pytest.fixture(params=["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def cupy(request):
    if request.param == "emulator":
        return request.getfixturevalue("emulator")
    try:
        return gpu.load_cupy()
    except sdops.SdopsError as error:
        pytest.skip(str(error))
