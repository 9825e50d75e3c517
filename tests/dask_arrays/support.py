import dask.array as da
import numpy as np

from sdops.registry.dispatch import unpack
from tests.cuda.support import assert_same_bits


def computed(lazy):
    """Each output's value. Every block must have the shape and dtype that its array promises."""
    results = []
    for array in unpack(lazy):
        assert isinstance(array, da.Array)
        numbers = list(np.ndindex(array.numblocks))
        whole, *blocks = da.compute(array, *array.to_delayed(optimize_graph=False).ravel())
        for number, block in zip(numbers, blocks, strict=True):
            promised = [sizes[at] for sizes, at in zip(array.chunks, number, strict=True)]
            assert block.dtype == array.dtype
            assert all(np.isnan(a) or a == b for a, b in zip(promised, block.shape, strict=True))
        results.append(np.asarray(whole))
    return results


def assert_same(lazy, whole):
    results = computed(lazy)
    with np.errstate(invalid="ignore"):
        assert_same_bits(results, unpack(whole))


def ragged(shape, rng):
    """Chunks of random sizes, some of them empty."""
    cuts = [np.sort(rng.integers(0, size + 1, rng.integers(0, 3))) for size in shape]
    return tuple(
        tuple(np.diff([0, *at, size]).tolist()) for at, size in zip(cuts, shape, strict=True)
    )


def cut(array, rng):
    return da.from_array(array, ragged(array.shape, rng))


def of_unknown_sizes(array, rows):
    """The array, in chunks of `rows` that Dask cannot know the length of."""
    return da.from_array(array, (rows, *array.shape[1:]))[
        da.ones(len(array), dtype=bool, chunks=rows)
    ]
