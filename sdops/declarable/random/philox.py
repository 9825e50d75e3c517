"""Random ops that take an explicit Philox4x32-10 key and counter as inputs.

These ops have no state and take no seed. The key is one uint64 and the counter two, the low one
first. Philox turns each counter value into a block of four 32-bit words, and an op reads block
`counter`, then block `counter + 1`, and so on. Words are converted to numbers just as in
TensorFlow's stateless samplers.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, compatible, format_shape
from sdops.declarable._blocks import items_per_block
from sdops.declarable._operands import as_vector
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_WIDE_INTEGERS = ("int32", "int64", "uint32", "uint64")
_State: TypeAlias = Annotated[Spec, Input(("uint64",), group=None, by_value=True)]
_Bound: TypeAlias = Annotated[Spec, Input(_WIDE_INTEGERS, by_value=True)]
# Four uint64 arrays: array i holds the 32-bit word i of every block.
_Words: TypeAlias = list[Any]

# Philox4x32's two multipliers, and what it adds to the two halves of the key after each round.
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 0xFFFFFFFF
_UINT32: DType = np.dtype("uint32")
# How many words the CPU generates at a time, so that they stay in its cache.
_CHUNK_WORDS = 2**16
# The Box-Muller transform raises a smaller uniform draw to this, so that its logarithm is finite.
_MIN_UNIFORM = 1e-7
# A truncated normal draw is rejected if its magnitude is this or more.
_TRUNCATION = 2
# A truncated draw may use any number of words, so each has this many blocks set aside.
_BLOCKS_PER_TRUNCATED_DRAW = 64


def _philox_blocks(key: Array, counter: Array, offsets: Any) -> _Words:
    """Run Philox4x32-10 on `counter + offset` for each of `offsets`, and return the blocks."""
    start, high = (int(each) for each in counter[:2])
    low = offsets + start
    high = (low < start).astype(low.dtype) + high
    a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
    keys = [int(key[0]) & _WORD, int(key[0]) >> 32]
    for _ in range(10):
        a *= _MULTIPLIERS[0]
        c *= _MULTIPLIERS[1]
        b ^= c >> 32
        b ^= keys[0]
        d ^= a >> 32
        d ^= keys[1]
        a &= _WORD
        c &= _WORD
        a, b, c, d = b, c, d, a
        keys = [(each + step) & _WORD for each, step in zip(keys, _KEY_STEPS, strict=True)]
    return [a, b, c, d]


def _draws_per_block(dtype: DType) -> int:
    """Returns how many values of `dtype` one block of four 32-bit words gives."""
    return 2 if dtype.itemsize == 8 else 4


def _generate(xp: Any, result: Any, draw: Callable[[Any], list[Any]]) -> Any:
    """Returns a random array with the shape and dtype of `result`, generated in chunks.

    The flat output is split into groups of as many values as one block gives. `draw` takes an array
    of group indices, and returns a list whose array i holds value i of each of those groups.
    """
    count, width = math.prod(result.shape), _draws_per_block(result.dtype)
    groups = xp.empty((-(-count // width), width), result.dtype)
    step = items_per_block(xp, 4, _CHUNK_WORDS)
    for start in range(0, len(groups), step):
        chunk = groups[start : start + step]
        for column, values in enumerate(draw(xp.arange(start, start + len(chunk), dtype="uint64"))):
            chunk[:, column] = values.astype(result.dtype, copy=False)
    return groups.reshape(-1)[:count].reshape(result.shape)


def _words_to_integers(words: _Words, dtype: DType) -> list[Any]:
    """Convert words to integers of the width of `dtype`. For 64 bits, the low word comes first."""
    a, b, c, d = words
    return [a | b << 32, c | d << 32] if dtype.itemsize == 8 else words


def _words_to_uniforms(words: _Words, dtype: DType) -> list[Any]:
    """Convert words to floats in [0, 1), from as many low bits as the dtype's mantissa stores."""
    a, b, c, d = words
    bits = int(dtypes.finfo(dtype).nmant)
    return [
        (each & 2**bits - 1).view("int64").astype(dtypes.working_dtype(dtype)) * 2.0**-bits
        for each in ([a << 32 | b, c << 32 | d] if dtype.itemsize == 8 else words)
    ]


def _words_to_normals(words: _Words, dtype: DType, xp: Any) -> list[Any]:
    """Convert words to standard normal draws, by the Box-Muller transform of pairs of uniforms."""
    uniforms = _words_to_uniforms(words, dtypes.working_dtype(dtype))
    normals = []
    for radial, turns in zip(uniforms[::2], uniforms[1::2], strict=True):
        radius = xp.sqrt(-2 * xp.log(xp.maximum(radial, _MIN_UNIFORM)))
        angle = (turns.astype(dtypes.FLOAT64) * math.tau).astype(turns.dtype)
        normals += [radius * xp.sin(angle), radius * xp.cos(angle)]
    return normals


def _output_spec(
    shape: Spec, key: Spec, counter: Spec, dtype: DType, allowed: tuple[str, ...]
) -> Spec:
    """Check the key, the counter and the dtype of a Philox op, and return the output's Spec."""
    if not compatible(key.shape, (1,)):
        raise InvalidValueError(f"key must have shape [1], got {format_shape(key.shape)}")
    (length,) = shapes.with_rank("counter", counter, 1)
    if length is not None and length < 2:
        raise InvalidValueError(
            f"counter needs 2 elements, got shape {format_shape(counter.shape)}"
        )
    sizes = shapes.shape_value("shape", as_vector(shape))
    return Spec(sizes, dtypes.require("dtype", dtype, allowed))


@traits(Trait.RANDOM_BY_KEY)
@declare
def philox_bits(shape: IntValue, key: _State, counter: _State, *, dtype: DType = _UINT32) -> Spec:
    """The words of Philox4x32-10 from block `counter` on, as integers of 32 or 64 bits.

    `key` is one uint64 and `counter` two, the low one first. The low word of a 64-bit integer
    comes first too.
    """
    return _output_spec(shape, key, counter, dtype, _WIDE_INTEGERS)


@philox_bits.body
def _philox_bits(
    shape: Array, key: Array, counter: Array, *, dtype: DType, xp: Any, result: Spec
) -> Any:
    return _generate(
        xp, result, lambda groups: _words_to_integers(_philox_blocks(key, counter, groups), dtype)
    )


@traits(Trait.RANDOM_BY_KEY)
@declare
def philox_integers(
    shape: IntValue, key: _State, counter: _State, min: _Bound, max: _Bound
) -> Spec:
    """Integers on [min, max): `min` plus the unsigned `philox_bits` modulo `max - min`."""
    low, high = shapes.scalar_value("min", min), shapes.scalar_value("max", max)
    if low is not None and high is not None and low >= high:
        raise InvalidValueError(f"min must be less than max, got {low} and {high}")
    return _output_spec(shape, key, counter, min.dtype, _WIDE_INTEGERS)


@philox_integers.body
def _philox_integers(
    shape: Array, key: Array, counter: Array, min: Array, max: Array, *, xp: Any, result: Spec
) -> Any:
    def draw(groups: Any) -> list[Any]:
        bits = _words_to_integers(_philox_blocks(key, counter, groups), result.dtype)
        return [each % (int(max) - int(min)) + int(min) % 2**64 for each in bits]

    return _generate(xp, result, draw)


@traits(Trait.RANDOM_BY_KEY)
@declare
def philox_uniform(
    shape: IntValue, key: _State, counter: _State, *, dtype: DType = dtypes.FLOAT32
) -> Spec:
    """Floats on [0, 1) from `philox_bits`, each with as many low bits as its mantissa stores.

    A float64 takes two words, the high one first. Any other float takes one.
    """
    return _output_spec(shape, key, counter, dtype, dtypes.FLOATS)


@philox_uniform.body
def _philox_uniform(
    shape: Array, key: Array, counter: Array, *, dtype: DType, xp: Any, result: Spec
) -> Any:
    return _generate(
        xp, result, lambda groups: _words_to_uniforms(_philox_blocks(key, counter, groups), dtype)
    )


@traits(Trait.RANDOM_BY_KEY)
@declare
def philox_normal(
    shape: IntValue,
    key: _State,
    counter: _State,
    *,
    truncated: bool = False,
    dtype: DType = dtypes.FLOAT32,
) -> Spec:
    """Standard normal draws, by Box and Muller's method from pairs of `philox_uniform`.

    With `truncated`, draws of magnitude 2 or more are skipped. Results then come in groups of 4, or
    2 in float64, and the group that starts at result i reads from block `counter + 64 * i` on.
    """
    return _output_spec(shape, key, counter, dtype, dtypes.FLOATS)


@philox_normal.body
def _philox_normal(
    shape: Array,
    key: Array,
    counter: Array,
    *,
    truncated: bool,
    dtype: DType,
    xp: Any,
    result: Spec,
) -> Any:
    def normals(offsets: Any) -> list[Any]:
        return _words_to_normals(_philox_blocks(key, counter, offsets), dtype, xp)

    def truncated_normals(groups: Any) -> list[Any]:
        """Draw normals for each group, reading further blocks until enough are within bounds."""
        width = _draws_per_block(dtype)
        offsets = groups * (width * _BLOCKS_PER_TRUNCATED_DRAW)
        draws = xp.stack(normals(offsets), 1)
        while len(short := xp.flatnonzero((xp.abs(draws) >= _TRUNCATION).any(1))):
            offsets += 1
            pool = xp.concatenate([draws[short], xp.stack(normals(offsets[short]), 1)], 1)
            # Sort the accepted draws to the front, keeping their order.
            ranks = (xp.abs(pool) >= _TRUNCATION) * 2 * width + xp.arange(2 * width)
            draws[short] = xp.take_along_axis(pool, xp.argsort(ranks, 1)[:, :width], 1)
        return list(draws.T)

    return _generate(xp, result, truncated_normals if truncated else normals)
