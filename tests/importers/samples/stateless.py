"""The stateless samplers, and the truncated normal."""

import numpy as np

from tests.importers.samples import ints, samples
from tests.importers.samples.basics import DRAWS, standard
from tests.ops.case import Call

SEEDS = [ints(1, -2), np.int64([-(2**62), 2**40])]
# The counters carry into their high half, and wrap round.
STATES = [
    (np.uint64([2**63 + 5]), np.uint64([2**64 - 3, 7]), 1),
    (np.uint64([0]), np.uint64([2**64 - 1, 2**64 - 1]), 3),
]
SHAPES = [ints(), ints(2, 0), np.int64([3, 67])]

samples("TruncatedNormal")(standard)


def both_versions(names, calls):
    def first(make):
        for seed in SEEDS:
            yield from (call for shape in SHAPES for call in calls(make, shape, seed))
        yield from calls(make, ints(2), ints(1, 2, 3))

    def second(make):
        for state in STATES:
            yield from (call for shape in SHAPES for call in calls(make, shape, *state))
        yield from calls(make, ints(2), *STATES[0][:2], 4)

    samples(names)(first)
    samples(" ".join(f"{name}V2" for name in names.split()))(second)


def in_dtype(make, *inputs):
    yield Call(*inputs, dtype=make.dtype)


def between(make, *inputs):
    if make.dtype.name in ("int32", "int64"):
        limits = np.iinfo(make.dtype)
        for bounds in [(-3, 4), (limits.min, limits.max)]:
            yield Call(*inputs, *map(make.array, bounds))


both_versions(
    "StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomNormal "
    "StatelessTruncatedNormal",
    in_dtype,
)
both_versions("StatelessRandomUniformInt", between)


@samples("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")
def key_and_counter(make):
    yield Call(make(2, low=-100, high=100))


@samples("StatelessRandomGetAlg")
def algorithm(make):
    yield Call()


@samples("StatelessRandomGammaV2")
def gamma(make):
    yield from (Call(ints(DRAWS, n), SEEDS[0], make.array([0.5, 30])) for n in (2, 3))


@samples("StatelessRandomGammaV3")
def gamma_v3(make):
    yield Call(ints(DRAWS, 2), *STATES[0], make.array([0.5, 30]))


@samples("StatelessRandomPoisson")
def poisson(make):
    yield Call(ints(DRAWS, 2), SEEDS[0], make.array([3, 100]), dtype=make.dtype)


@samples("StatelessMultinomial")
def multinomial(make):
    yield Call(make(1, 5), DRAWS, SEEDS[0], output_dtype="int32")


@samples("StatelessShuffle")
def shuffle(make):
    yield Call(make(DRAWS, 2), *STATES[0])
