import numpy as np
import pytest

from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.vector import LANES
from tests.random import specification

# Counter, key and result, from the kat_vectors file of Random123.
KNOWN_ANSWERS = [
    (
        "00000000 00000000 00000000 00000000",
        "00000000 00000000",
        "6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    ),
    (
        "ffffffff ffffffff ffffffff ffffffff",
        "ffffffff ffffffff",
        "408f276d 41c83b0e a20bc7c6 6d5451fd",
    ),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]
each_answer = pytest.mark.parametrize(
    ("counter", "key", "result"),
    [[[int(word, 16) for word in part.split()] for part in row] for row in KNOWN_ANSWERS],
)


@Kernel
def _block(work, out, stream, draw):
    for k, word in enumerate(stream.words(stream.offset.splat(LANES), draw)):
        out[k * LANES] = word


def joined(low, high):
    return np.uint64(high << 32 | low).view(np.int64)


@each_answer
def test_the_specification_gives_the_published_answers(counter, key, result):
    assert list(specification.philox(counter, key)) == result


@each_answer
def test_every_lane_gives_the_published_answers(counter, key, result):
    out = np.zeros((4, LANES), np.uint32)
    _block(1, 1, out.ravel(), Stream(joined(*key), counter[3], joined(*counter[:2])), counter[2])
    assert out.T.tolist() == [result] * LANES
