import os
import subprocess
import sys

import numpy as np
import pytest

import sdops
from tests.registry import toy_ops  # noqa: F401


def seeds_after(seed):
    sdops.execute("set_seed", seed=seed)
    return [int(sdops.execute("toy_seed")) for _ in range(3)]


def test_the_default_generator_advances_and_set_seed_rewinds_it():
    first = seeds_after(7)
    assert len(set(first)) == 3
    assert seeds_after(7) == first


def test_every_bit_of_the_seed_counts():
    assert len({seeds_after(seed)[0] for seed in [0, *(1 << bit for bit in range(64))]}) == 65


@pytest.mark.parametrize(
    ("seed", "signed"), [(2**40 + 1, 2**40 + 1), (-(2**63), -(2**63)), (2**64 - 2, -2)]
)
def test_get_seed_gives_the_bits_last_set(seed, signed):
    for inputs, arguments in [([seed], {}), ([], {"seed": seed}), ([5], {"i_args": [seed]})]:
        sdops.execute("set_seed", 0)
        sdops.execute("set_seed", *inputs, **arguments)
        sdops.execute("toy_seed")
        result = sdops.execute("get_seed")
        assert (result.dtype, result) == (np.int64, signed)


def test_only_unseeded_random_calls_advance_it():
    expected = seeds_after(7)[0]
    sdops.execute("set_seed", 7)
    sdops.execute("toy_seed", seed=0, device="cpu")
    sdops.execute("get_seed")
    sdops.infer("toy_seed")
    builder = sdops.GraphBuilder()
    builder.op("toy_seed")
    builder.op("identity", 1)
    builder.build().run(outputs="identity")
    builder.build().run(seed=1)
    assert sdops.execute("toy_seed") == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_diverge():
    program = """
import os, sdops
from sdops.core.seeds import next_seed
sdops.execute("set_seed", 7)
for _ in range(2):
    if os.fork() == 0:
        break
    os.wait()
print(next_seed(), flush=True)
"""
    drawn = subprocess.check_output([sys.executable, "-c", program]).split()
    assert len(set(drawn)) == 3
    assert int(drawn[-1]) == seeds_after(7)[0]
