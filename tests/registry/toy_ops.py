"""Small ops for testing the registry, graphs and the executor apart from the real ones."""

import numpy as np

import sdops
from sdops import Spec
from sdops.core import shapes


@sdops.declare
def toy_add(x: Spec, y: Spec) -> Spec:
    return Spec(shapes.broadcast(x.shape, y.shape), x.dtype)


@toy_add.body
def _add(x, y):
    return x + y


@sdops.declare(outputs=("doubled", "negated"))
def toy_pair(x: Spec) -> tuple[Spec, Spec]:
    return x, x


@toy_pair.body
def _pair(x):
    return x * 2, -x


@sdops.declare(outputs=("parts",))
def toy_parts(x: Spec, *, count: int) -> list[Spec]:
    return [x] * count


@toy_parts.body
def _parts(x, *, count):
    """Views of one buffer."""
    buffer = x + 1
    return [buffer[...] for _ in range(count)]


@sdops.declare(random=True)
def toy_seed(*, seed: int | None = None) -> Spec:
    """The seed that it was given."""
    return Spec((), "int64")


@toy_seed.body
def _seed(*, seed):
    return np.int64(seed)


@sdops.declare(stateful=True)
def toy_fail(x: Spec) -> Spec:
    return x


@toy_fail.body
def _fail(x):
    raise ValueError("it ran")
