"""Seeds, and the default generator that supplies one to a call that has none."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple


def as_signed(seed: int) -> int:
    """The same 64 bits as a signed integer, the form in which seeds are held."""
    return (seed + 2**63) % 2**64 - 2**63


def derive(seed: int, label: str) -> int:
    """A seed unrelated to `seed`, and to the one that any other label gives."""
    message = seed.to_bytes(8, "little", signed=True) + label.encode()
    return int.from_bytes(hashlib.blake2b(message, digest_size=8).digest(), "little", signed=True)


def _entropy() -> int:
    return int.from_bytes(os.urandom(8), "little", signed=True)


class _Generator(NamedTuple):
    """Replaced whole, and advanced by an atomic counter, so it needs no lock."""

    seed: int
    root: int
    calls: Iterator[int]


def set_seed(seed: int) -> None:
    global _generator
    _generator = _Generator(as_signed(seed), as_signed(seed), itertools.count())


def get_seed() -> int:
    return _generator.seed


def next_seed() -> int:
    generator = _generator
    return derive(generator.root, f"call {next(generator.calls)}")


def _diverge_from_parent() -> None:
    global _generator
    _generator = _generator._replace(root=_entropy())


_generator: _Generator
set_seed(_entropy())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_diverge_from_parent)
