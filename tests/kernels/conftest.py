import pytest

import sdops


@pytest.fixture(autouse=True)
def two_threads():
    """The thread count picks among kernels, so it must not follow the machine."""
    before = sdops.get_num_threads()
    sdops.set_num_threads(2)
    yield
    sdops.set_num_threads(before)
