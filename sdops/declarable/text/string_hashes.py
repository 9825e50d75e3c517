"""Hashes of strings, which are the same on every machine."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable.text._strings import Text, mapped
from sdops.registry.catalog import declare

_KEY_LENGTHS = {"farmhash64": 0, "siphash24": 2, "murmur2_64": 1, "murmur3_32": 1}
_WORD = 2**64 - 1
_MURMUR_FACTOR = 0xC6A4A7935BD1E995


@declare
def string_hash(
    x: Text,
    *,
    method: Literal["farmhash64", "siphash24", "murmur2_64", "murmur3_32"] = "farmhash64",
    key: tuple[int, ...] = (),
) -> Spec:
    """A hash of each string, as uint64.

    "farmhash64" is FarmHash's Fingerprint64, and has no `key`. "siphash24" is SipHash-2-4, whose
    key is two 64-bit words. For MurmurHash64A and MurmurHash3's x86_32, the key is one seed.
    """
    if len(key) != _KEY_LENGTHS[method]:
        raise InvalidValueError(
            f"the key of {method} must have {_KEY_LENGTHS[method]} numbers, got {list(key)}"
        )
    return Spec(x.shape, "uint64")


def _murmur2_64(data: bytes, seed: int) -> int:
    """Returns Austin Appleby's MurmurHash64A, which no well-kept package has."""
    whole = len(data) - len(data) % 8
    state = (seed ^ len(data) * _MURMUR_FACTOR) & _WORD
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * _MURMUR_FACTOR & _WORD
        state = (state ^ (word ^ word >> 47) * _MURMUR_FACTOR) * _MURMUR_FACTOR & _WORD
    if data[whole:]:
        state = (state ^ int.from_bytes(data[whole:], "little")) * _MURMUR_FACTOR & _WORD
    state = (state ^ state >> 47) * _MURMUR_FACTOR & _WORD
    return state ^ state >> 47


def _hash_function(method: str, key: list[int]) -> Callable[[bytes], int]:
    if method == "siphash24":
        start, packed = lazy_import("siphash24").siphash24, struct.pack("<2Q", *key)
        return lambda data: start(data, key=packed).intdigest() & _WORD
    if method == "murmur2_64":
        return partial(_murmur2_64, seed=key[0])
    if method == "murmur3_32":
        return partial(lazy_import("mmh3").hash, seed=key[0] % 2**32, signed=False)
    fingerprint: Callable[[bytes], int] = lazy_import("farmhash").Fingerprint64
    return fingerprint


@string_hash.body
def _string_hash(x: Array, *, method: str, key: tuple[int, ...]) -> Array:
    return mapped(_hash_function(method, [each & _WORD for each in key]), x, np.uint64)
