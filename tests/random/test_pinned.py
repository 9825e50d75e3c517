"""One seed, one answer: on any threads, any instruction set, and in any chunks."""

import itertools
import json
import os

import numpy as np
import pytest

import sdops
from sdops.helpers.cpu.simd.processor import target_processor
from tests.kernels.support import run_python
from tests.ops.test_cases import slow_except
from tests.random.pinned import DTYPES, PLACE, ROWS, WIDTH, calls, digests, pinned
from tests.random.support import as_specified, assert_same_bits


@pytest.fixture(params=[1, 2, 7])
def threads(request):
    before = sdops.get_num_threads()
    sdops.set_num_threads(request.param)
    yield
    sdops.set_num_threads(before)


@pytest.mark.parametrize("dtype", slow_except("float32", DTYPES))
def test_digests(dtype, threads):
    assert digests(dtype) == {
        name: each for name, each in pinned().items() if name.split()[1] == dtype
    }


@pytest.mark.slow
def test_digests_without_vector_or_fused_instructions():
    # Each is a compile, so these take every algorithm once, and every dtype of float.
    names = [name for name in pinned() if name.endswith(" float32") and "_bp" not in name]
    names += ["gamma float64", "uniform float64", "uniform int64"]
    names += ["dropout float16", "dropout bfloat16"]
    names += ["binomial int64", "multinomial_counts int64"]
    printed = run_python(
        "-m", "tests.random.pinned", *names, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=""
    )
    assert json.loads(printed) == {name: pinned()[name] for name in names}


@pytest.mark.slow
@pytest.mark.skipif("+avx2" not in target_processor().features, reason="needs AVX2")
def test_digests_with_avx2_which_packs_lanes_by_a_table():
    names = ["binomial int64", "gamma float32", "poisson float32", "multinomial_few float32"]
    processor = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    printed = run_python("-m", "tests.random.pinned", *names, **processor)
    assert json.loads(printed) == {name: pinned()[name] for name in names}


def chunk(call, start, stop):
    """The inputs and arguments that draw some rows of a call's result."""
    label, _, inputs, arguments = call

    def cut(each):
        if isinstance(each, list):
            return [stop - start, *each[1:]]
        return each[start:stop] if np.ndim(each) == 2 else each

    per_row = 1 if label == "dropout_rows" else WIDTH
    return map(cut, inputs), arguments | PLACE | {"offset": PLACE["offset"] + start * per_row}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int64"])
def test_what_is_pinned_is_the_specification_and_may_be_drawn_in_chunks(dtype):
    cuts = [0, 1, 2, 5, 151, 14_283, 14_290, 100_000, ROWS - 4, ROWS]
    for call in calls(dtype):
        _, op, inputs, arguments = call
        whole = sdops.execute(op, *inputs, **arguments, **PLACE)
        for start, stop in itertools.pairwise(cuts):
            draw = as_specified if stop - start < 10 else sdops.execute
            inputs, arguments = chunk(call, start, stop)
            assert_same_bits(draw(op, *inputs, **arguments), whole[start:stop])


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_draws_on_threads_of_its_own():
    program = """
import os, signal, zlib, sdops
def draw(**seed):
    return zlib.crc32(sdops.execute("random_normal", [10**6], **seed))
sdops.set_num_threads(2)
sdops.execute("set_seed", 7)
draw()
if os.fork():
    os.wait()
signal.alarm(60)
print(draw(seed=1), draw(), flush=True)
"""
    child, parent = (line.split() for line in run_python("-c", program).splitlines())
    assert child[0] == parent[0]
    assert child[1] != parent[1]
