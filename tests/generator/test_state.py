"""Seeds, the stream of each call, pickles, threads and children."""

import copy
import hashlib
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sdops
from tests.generator.calls import ORDINARY, listed, run
from tests.random import specification

# `default_rng(7)` after three calls, as the first release with a Generator pickled it.
FIRST_PICKLE = (
    b"\x80\x02csdops\nGenerator\nq\x00)\x81q\x01}q\x02(X"
    b"\x07\x00\x00\x00versionq\x03K\x01X\x03\x00\x00\x00keyq\x04\x8a\x10Xn2"
    b"|\x01\xf7\xd0\xeaz\x03~\xf9\xf0\xc4y\x08X\x05\x00\x00\x00callsq\x05K\x03X\x06\x00"
    b"\x00\x00deviceq\x06X\x03\x00\x00\x00cpuq\x07ub."
)
DIGESTS = Path(__file__).with_name("digests.json")


def key_of(seed):
    a, b = np.random.SeedSequence(seed).generate_state(2, np.uint64).tolist()
    return a + (b << 64)


def place(key, call):
    return {"seed": (key + call) % 2**64, "offset": key >> 64 & sum(1 << x for x in range(3, 61))}


def specified(key, call):
    return specification.random_normal([5], dtype="float64", **place(key, call)).tolist()


def draws(generator):
    return generator.standard_normal(5).tolist()


@pytest.mark.parametrize("seed", [0, 7, 2**200, [1, 2**70], np.int8(3), np.arange(3), range(2), []])
def test_each_call_has_the_specified_stream(seed):
    for given in (seed, np.random.SeedSequence(seed)):
        generator = sdops.default_rng(given)
        assert [draws(generator), draws(generator)] == [specified(key_of(seed), n) for n in (0, 1)]


def test_every_call_counts_once_whatever_its_size():
    generator = sdops.default_rng(7)
    generator.normal(size=1000), generator.spawn(3), generator.normal(size=0)
    with pytest.raises(ValueError, match="scale"):
        generator.normal(0, -1)
    assert draws(generator) == specified(key_of(7), 4)
    assert repr(generator) == "<sdops.Generator on cpu, after 5 calls>"


def test_other_kinds_of_seed():
    generator = sdops.default_rng()
    assert sdops.default_rng(generator) is generator
    assert draws(generator) != draws(sdops.default_rng())
    for make in (np.random.default_rng, np.random.PCG64, np.random.RandomState):
        source = make(3)
        first, second, again = (draws(sdops.default_rng(x)) for x in (source, source, make(3)))
        assert again == first != second


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ([-1], ValueError),
        ([[1, -1]], ValueError),
        ([1.0], TypeError),
        (["seven"], TypeError),
        ([1, "tpu"], KeyError),
        ([1, 0], TypeError),
        ([sdops.default_rng(1), "cuda"], ValueError),
    ],
)
def test_a_bad_seed_or_device(arguments, kind):
    with pytest.raises(kind, match=r"^default_rng: ") as caught:
        sdops.default_rng(*arguments)
    assert isinstance(caught.value, sdops.SdopsError)


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy]
    + [lambda x, n=n: pickle.loads(pickle.dumps(x, n)) for n in (0, pickle.HIGHEST_PROTOCOL)],
)
def test_a_copy_resumes_exactly_and_on_its_own(duplicate):
    generator = sdops.default_rng(7)
    draws(generator)
    twin = duplicate(generator)
    expected = [specified(key_of(7), n) for n in (1, 2)]
    assert [draws(twin), draws(twin)] == expected == [draws(generator), draws(generator)]


def test_the_first_pickle_still_loads():
    assert draws(pickle.loads(FIRST_PICKLE)) == specified(key_of(7), 3)
    assert b"sdops.generator" not in pickle.dumps(sdops.default_rng(7))


def test_a_later_releases_pickle_is_refused():
    with pytest.raises(sdops.SdopsError, match="later release"):
        pickle.loads(FIRST_PICKLE.replace(b"versionq\x03K\x01", b"versionq\x03K\x02"))


def test_children_have_the_specified_keys():
    parent = sdops.default_rng(7)
    for call in (0, 1):
        for number, child in enumerate(parent.spawn(3)):
            words = np.array([*place(key_of(7), call).values(), number], "<u8").tobytes()
            key = int.from_bytes(hashlib.blake2b(words, digest_size=16).digest(), "little")
            assert draws(child) == specified(key, 0)


def test_threads_share_a_generator_without_repeating_or_losing_a_call():
    shared, alone = sdops.default_rng(7), sdops.default_rng(7)
    expected = sorted(alone.standard_normal() for _ in range(2000))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            parts = threads.map(lambda _: [shared.standard_normal() for _ in range(500)], range(4))
            assert sorted(x for part in parts for x in part) == expected
    finally:
        sys.setswitchinterval(interval)


def digest(call, device="cpu"):
    result = run(call, sdops.default_rng(7, device))
    array = result.get() if hasattr(result, "get") else np.asarray(result)
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


@pytest.mark.slow
def test_every_method_is_pinned():
    """A digest may be added, and never changed."""
    assert {call: digest(call) for call in listed(ORDINARY)} == json.loads(DIGESTS.read_text())
