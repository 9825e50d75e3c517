import pytest

import sdops
from tests.cli.conftest import shell  # noqa: F401
from tests.importers.conftest import load  # noqa: F401


@pytest.fixture
def set_limits():
    before = sdops.get_limits()
    yield sdops.set_limits
    sdops.set_limits(**before)
