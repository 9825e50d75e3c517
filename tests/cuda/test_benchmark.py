import pytest

from benchmarks import device, rows, worker
from benchmarks.libraries import sdops as entries


@pytest.mark.slow
@pytest.mark.parametrize("row", rows.select(["tiny"]), ids=lambda row: row.name)
def test_rows_are_placed_checked_and_timed_on_the_device(cupy, monkeypatch, row):
    monkeypatch.setattr(device, "IS_GPU", True)
    monkeypatch.setattr(device, "CHOICE", {"device": "cuda"})
    measurement = worker.measure(getattr(entries, row.kind), row, 0)
    assert measurement.failures == {}
    assert measurement.best > 0
