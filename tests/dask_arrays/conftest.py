import dask
import pytest

from tests.cuda.conftest import cupy  # noqa: F401


@pytest.fixture(autouse=True)
def in_this_thread(request):
    if "client" in request.fixturenames:
        yield
    else:
        with dask.config.set(scheduler="synchronous"):
            yield
