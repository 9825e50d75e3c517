"""Random seeds, and the default generator that supplies a seed to a call that has none."""

import hashlib
import itertools
import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

_unpack_seed = struct.Struct("<q").unpack


def as_signed(seed: int) -> int:
    """Returns the seed's low 64 bits as a signed integer, the form in which seeds are stored."""
    return (seed + 2**63) % 2**64 - 2**63


def _hash(seed: int, label: str) -> hashlib.blake2b:
    return hashlib.blake2b(seed.to_bytes(8, "little", signed=True) + label.encode(), digest_size=8)


def derive(seed: int, label: str) -> int:
    """Returns a new seed by hashing `seed` with `label`. Different labels give unrelated seeds."""
    derived: int = _unpack_seed(_hash(seed, label).digest())[0]
    return derived


def _entropy() -> int:
    """Returns a random seed from the operating system."""
    return int.from_bytes(os.urandom(8), "little", signed=True)


class _Generator(NamedTuple):
    """The state of the default generator.

    It needs no lock, because it is replaced as a whole and `calls` is an atomic counter. New seeds
    are derived from a root seed, which equals `seed` except in a forked child. `root_hash` has
    hashed the part of the message that all of them share.
    """

    seed: int
    root_hash: hashlib.blake2b
    calls: Iterator[int]


def _hash_of_root(root: int) -> hashlib.blake2b:
    return _hash(root, "call ")


def set_seed(seed: int) -> None:
    """Restarts the default generator from this seed."""
    global _generator
    _generator = _Generator(as_signed(seed), _hash_of_root(as_signed(seed)), itertools.count())


def get_seed() -> int:
    """Returns the seed that the default generator was last started from."""
    return _generator.seed


def next_seed() -> int:
    """Returns the default generator's next seed, which is `derive(root, f"call {number}")`."""
    generator = _generator
    state = generator.root_hash.copy()
    state.update(b"%d" % next(generator.calls))
    seed: int = _unpack_seed(state.digest())[0]
    return seed


def _diverge_from_parent() -> None:
    """Gives a forked child its own sequence of seeds, so that it does not repeat its parent's."""
    global _generator
    _generator = _generator._replace(root_hash=_hash_of_root(_entropy()))


_generator: _Generator
set_seed(_entropy())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_diverge_from_parent)
