"""Scratch stays within the output plus the ids, apart from a block of matrices for each thread."""

import tracemalloc

import numpy as np
import pytest

import sdops
from sdops.core import memory
from sdops.registry.dispatch import unpack
from tests.kernels.segments import MAIN_SHAPES, Shape, make_data, make_ids, op_name

pytestmark = pytest.mark.slow
THREADS = 7
# What any call may take, however small its output: a table that fits the cache, and each thread's
# own window and Python objects.
FIXED_BYTES = 2**19 + THREADS * 2**15


@pytest.fixture(autouse=True)
def traceable(monkeypatch):
    """tracemalloc cannot see the blocks that are mapped for reuse."""
    monkeypatch.setattr(memory, "_REUSED_BYTES", range(0))
    sdops.set_num_threads(THREADS)


def scratch_and_output(op, *inputs):
    """In bytes."""
    out = unpack(sdops.execute(op, *inputs))
    tracemalloc.start()
    try:
        sdops.execute(op, *inputs, out=tuple(out))
        return tracemalloc.get_traced_memory()[1], sum(each.nbytes for each in out)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ordered", [True, False], ids=["sorted", "unsorted"])
@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "max"])
@pytest.mark.parametrize("suffix", ["", "_bp"], ids=["forward", "backward"])
def test_segment_ops(reduction, ordered, suffix):
    rng, excess = np.random.default_rng(0), {}
    for shape in (*MAIN_SHAPES, Shape(2_000_003, 1, 20_011), Shape(1_009, 1, 2_000_003)):
        data, ids = make_data(rng, shape, reduction, "float32"), make_ids(rng, shape, ordered)
        grad = np.ones((shape.segments, shape.width), np.float32)
        rest = [grad] if suffix else [shape.segments] * (not ordered)
        scratch, output = scratch_and_output(op_name(reduction, ordered) + suffix, data, ids, *rest)
        if scratch > output + ids.nbytes + FIXED_BYTES:
            excess[str(shape)] = round(scratch / (output + ids.nbytes), 1)
    assert not excess


@pytest.mark.parametrize("rows", [20_011, 400_009, 800_000, 2_000_003])
def test_scatter_add(rows):
    ids = np.random.default_rng(0).integers(rows, size=2_000_003, dtype=np.int32)
    ref, updates = np.ones(rows, np.float32), np.ones(len(ids), np.float32)
    scratch, output = scratch_and_output("scatter_add", ref, ids, updates)
    assert scratch <= output + ids.nbytes + FIXED_BYTES


@pytest.mark.parametrize("op", ["matrix_inverse", "lu", "matrix_determinant"])
@pytest.mark.parametrize(
    ("n", "members", "held"),
    [(4, 200_000, 32 * THREADS), (24, 4_000, 32 * THREADS), (64, 500, THREADS), (600, 6, 1)],
)
def test_matrix_ops(op, n, members, held):
    x = np.tile(np.eye(n, dtype=np.float32), (members, 1, 1))
    scratch, _ = scratch_and_output(op, x)
    assert scratch <= held * x[0].nbytes + members + THREADS * 2**14
