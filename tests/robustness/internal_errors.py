"""Fails any test that meets a bug in sdops, which `pytest.raises(SdopsError)` would let pass."""

import traceback
from contextlib import contextmanager
from unittest import mock

import pytest

from sdops.core.errors import InternalError


@contextmanager
def recorded_internal_errors():
    """A list of each InternalError that this process makes inside the block, caught or not."""
    made = []

    def record(error, *args):
        Exception.__init__(error, *args)
        made.append(error)

    with mock.patch.object(InternalError, "__init__", record):
        yield made


@pytest.fixture(autouse=True)
def internal_errors():
    """The test's InternalErrors so far. A test that causes some on purpose clears the list."""
    with recorded_internal_errors() as made:
        yield made
    if made:
        pytest.fail("".join(traceback.format_exception(made[0])), pytrace=False)
