import pytest

from sdops.helpers.cpu import workload


@pytest.fixture
def compiling(monkeypatch):
    """Every graph is compiled, however small."""
    monkeypatch.setattr(workload, "WORTH_COMPILING", 0)
    monkeypatch.setattr(workload, "WORTH_STARTING", 0)
