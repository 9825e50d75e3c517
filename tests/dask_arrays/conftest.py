import dask
import pytest

from tests.cuda.conftest import emulator, stand_in  # noqa: F401


@pytest.fixture(autouse=True)
def in_this_thread(request):
    if "client" in request.fixturenames:
        yield
    else:
        with dask.config.set(scheduler="synchronous"):
            yield
