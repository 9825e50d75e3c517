import pytest

from sdops.executor import steps
from sdops.helpers.cpu import workload
from tests.executor.support import replayed_only_to_fail


@pytest.fixture
def compiling(monkeypatch):
    """Every graph is compiled, however small."""
    monkeypatch.setattr(workload, "WORTH_COMPILING", 0)
    monkeypatch.setattr(workload, "WORTH_STARTING", 0)
    monkeypatch.setattr(steps, "_replay_op_by_op", replayed_only_to_fail)
