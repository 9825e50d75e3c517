import numpy as np

from tests.ops.case import Call, Case
from tests.ops.cases.random.random import each_shape, place_errors
from tests.random import specification_of_counts

# The narrowest and the widest, and both signs. Each dtype is several compiles.
DTYPES = ("uint8", "int32", "int64", "uint64")
LARGEST = 2**63 - 1
PROBABILITIES = [0, 5e-324, 1e-300, 1e-17, 1e-3, 0.3, 0.5, 0.7, 1 - 1e-16, 1]


def counts_in(dtype):
    """Counts on both sides of each change of method, up to the largest that the dtype allows."""
    highest = min(np.iinfo(dtype).max, LARGEST)
    return np.array([min(n, highest) for n in (0, 1, 7, 63, 64, 110, 2**53 + 1, LARGEST)])


def binomial_samples(make):
    dtype, counts = make.dtype, counts_in(make.dtype)
    for count, p in [(12, 0.3), (120, 0.6)]:
        yield from each_shape(count, np.array(p), dtype=dtype)
    yield Call([3], counts[:, None], np.array(PROBABILITIES), dtype=dtype, seed=1)
    yield Call([2], counts[:0], np.array(0.5), dtype=dtype, seed=2)
    mixed = make.rng.integers(0, 127, 1100), make.rng.random(1100)
    yield Call([], *mixed, dtype=dtype, seed=3, offset=1)
    narrow = "float32" if dtype.itemsize > 2 else "float16"
    yield Call([4], counts.astype(dtype), np.array(0.37, narrow), seed=4)


def negative_binomial_samples(make):
    dtype = make.dtype
    yield from each_shape(np.array(2.5), np.array(0.8), dtype=dtype)
    yield Call([2], np.ones(0), np.array(0.9), dtype=dtype, seed=1)
    yield Call([9], np.array([1e-300, 0.5, 1, 1e300]), np.array(1.0), dtype=dtype, seed=2)
    if dtype.itemsize >= 4:
        yield from each_shape(np.array(0.7), np.array(0.01), dtype=dtype)
        successes = np.array([[1e-3], [0.5], [1], [40], [1e4]])
        yield Call([5], successes, np.array([1e-4, 0.1, 0.5, 1 - 1e-16]), dtype=dtype, seed=3)
        mixed = make.rng.uniform(0.1, 30, 1100), make.rng.uniform(0.05, 1, 1100)
        yield Call([], *mixed, dtype=dtype, seed=4, offset=1)
    if dtype == np.uint64:
        yield Call([9], np.array([1, 20]), np.array(1e-17, "float32"), dtype=dtype, seed=5)


def multinomial_counts_samples(make):
    dtype, counts = make.dtype, counts_in(make.dtype)
    yield from each_shape(100, np.array([0.2, 0.45, 0.35]), dtype=dtype)
    for width in (1, 2, 5, 8, 9, 33):
        rows = make.rng.dirichlet(np.ones(width), 2)
        yield Call([2], counts[:, None], rows, dtype=dtype, seed=width, offset=3)
    edges = [[0, 0, 0, 0], [1, 0, 0, 1], [0.6, 0.4 + 1e-13, 0, 0.3], [-0.0, 1e-300, 1e-17, 0]]
    yield Call([], counts[:, None], np.array(edges), dtype=dtype, seed=1)
    yield Call([2], 5, np.ones((0, 3)), dtype=dtype, seed=2)
    if dtype == np.int32:
        yield Call([], 20_000, np.full(2100, 1 / 2100), dtype=dtype, seed=3)
        yield Call([3], 50, [0.6, 0.4, 0], dtype=dtype, seed=4)


def count_errors(probability):
    return [
        (Call([2], -1, probability), "count must be from 0 to 9223372036854775807 .*, got -1$"),
        (Call([0], -1, probability), "count must be from 0"),
        (Call([2], [1] * 1100 + [-3], probability), r"got -3 at count\[1100\]"),
        (Call([2], np.uint64(2**63), probability), "count must be .*, got 9223372036854775808"),
        (Call([2], 128, probability, dtype="int8"), "from 0 to 127 for int8 draws, got 128"),
        (Call([2], np.array(2.0), probability), "count must be an integer, got float64"),
    ]


def case(op, samples, parameters, errors):
    errors = [
        *errors,
        *place_errors([2], *parameters),
        (Call([2, -1], *parameters), "negative size"),
        (Call([2], *parameters, dtype="float32"), "dtype must be an integer, got float32"),
        (Call([2], *parameters, n=3), "unknown argument 'n'; use '(count|successes)'"),
    ]
    return Case(op, getattr(specification_of_counts, op), samples, errors, dtypes=DTYPES)


CASES = [
    case(
        "random_binomial",
        binomial_samples,
        [5, 0.5],
        [
            *count_errors(0.5),
            *(
                (Call([2], 5, p), f"probability must be from 0 to 1, got {bad}{where}$")
                for bad in (-0.1, 1.5, np.nan)
                for p, where in [(bad, ""), ([0.5] * 70 + [bad], r" at probability\[70\]")]
            ),
            (Call([2], [1, 2], [0.5] * 3), "broadcast"),
        ],
    ),
    case(
        "random_negative_binomial",
        negative_binomial_samples,
        [5.0, 0.5],
        [
            *(
                (Call([2], n, 1.0), f"successes must be positive and finite, got {bad}")
                for bad in (0.0, -1.0, np.inf, np.nan)
                for n in (bad, [1.0] * 1100 + [bad])
            ),
            *(
                (Call([2], 5.0, p), f"probability must be above 0 and at most 1, got {bad}")
                for bad in (0.0, -0.1, 1.5, np.nan)
                for p in (bad, [0.5] * 1100 + [bad])
            ),
            (Call([0], 5.0, 0.0), "probability must be above 0"),
            (Call([2], 1.0, 1e-18), "successes 1.0 and probability 1e-18 might not fit int64"),
            (Call([2], [[1.0], [1e17]], [0.5, 1e-3]), r"successes 1e\+17 and probability 0.001"),
            (Call([2], 5.0, 0.5, dtype="int8"), "might not fit int8"),
            (Call([2], [1.0, 2.0], [0.5] * 3), "broadcast"),
        ],
    ),
    case(
        "random_multinomial_counts",
        multinomial_counts_samples,
        [5, [0.5, 0.5]],
        [
            *count_errors([0.5, 0.5]),
            *(
                (Call([2], 5, [0.5, bad]), rf"from 0 to 1, got {bad} at probabilities\[1\]")
                for bad in (-0.1, 1.5, np.nan)
            ),
            (Call([2], 5, [0.5, 0.5 + 1e-11, 0]), "at most 1 in sum .*, got 1.00000000001$"),
            (Call([], 5, [[0.5] * 3, [0.75] * 3]), r"got 1.5 at probabilities\[1\]"),
            (Call([2], 5, 0.5), "probabilities must have rank 1 or more"),
            (Call([2], 5, np.ones((2, 0))), "no categories"),
            (Call([2], [1, 2], [[0.5, 0.5]] * 3), "broadcast"),
        ],
    ),
]
