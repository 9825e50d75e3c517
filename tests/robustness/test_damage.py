"""Whatever is damaged, the end is a result or an SdopsError. fuzz.py runs more trials by hand."""

from collections import Counter

import pytest

pytest.importorskip("resource")

from tests.robustness.fuzz import fuzz, write_corpus

pytestmark = pytest.mark.peer

TRIALS = {
    "array_file": 500, "checkpoint": 150, "command_line": 150, "graph_def": 1000, "meta": 100,
    "graph_def_operands": 500, "inference": 5000, "onnx": 700, "onnx_operands": 700,
    "list_inference": 2000, "op_call": 3000, "saved_model": 100, "sdg": 1000, "text": 300,
}  # fmt: skip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_corpus(folder := tmp_path_factory.mktemp("fuzz"))
    return folder


def assert_sound(endings):
    faults = ("died", "escaped", "internal")
    assert {number: each for number, each in enumerate(endings) if each[0] in faults} == {}
    # Or the damage is too light or too heavy to show anything.
    counts = Counter(kind for kind, _ in endings)
    assert min(counts["result"], counts["refused"]) > len(endings) / 50


@pytest.mark.parametrize("kind", TRIALS)
def test_damaged(kind, folder):
    assert_sound(fuzz(folder, kind, 0, TRIALS[kind]))


@pytest.mark.parametrize("kind", ["compiled", "compiled_graph"])
def test_compiled_programs_stay_in_bounds(kind, folder):
    assert_sound(fuzz(folder, kind, 0, 150, NUMBA_BOUNDSCHECK="1"))
