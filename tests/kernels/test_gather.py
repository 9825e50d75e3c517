"""The kernel for large gathers of rows, against NumPy."""

import numpy as np
import pytest

import sdops
from sdops.registry.dispatch import record_helpers


@pytest.mark.parametrize(
    ("row", "dtype", "options", "is_taken"),
    [
        ((), "float32", {}, True),
        ((2, 3), "float16", {"axis": -3}, True),
        ((3,), "uint8", {}, False),
        ((), "float32", {"wrap_negative": True}, False),
    ],
)
def test_a_large_gather_copies_the_bits(row, dtype, options, is_taken):
    rng = np.random.default_rng(0)
    size = 100 * int(np.prod(row)) * np.dtype(dtype).itemsize
    x = np.frombuffer(rng.bytes(size), dtype).reshape(100, *row)
    indices = rng.integers(-100 * ("wrap_negative" in options), 100, (2**18 + 1, 2))[:, ::-1]
    with record_helpers() as used:
        found = sdops.execute("gather", x, indices, **options)
    assert (used[0][0].function.__name__ == "gather_rows") == is_taken
    assert (found.shape, found.tobytes()) == (x[indices].shape, x[indices].tobytes())


@pytest.mark.parametrize("bad", [-1, 100])
def test_a_large_gather_refuses_a_bad_index(bad):
    indices = np.append(np.zeros(2**19, np.int64), bad)
    with pytest.raises(sdops.SdopsError, match=f"indices must be .*, got {bad}"):
        sdops.execute("gather", np.ones(100, np.float32), indices)
