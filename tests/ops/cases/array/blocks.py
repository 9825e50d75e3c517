import numpy as np

from tests.ops.case import Call, Case

X = np.arange(16, dtype=np.float32).reshape(1, 2, 2, 4)
NONE = [[0, 0], [0, 0]]


def batch_samples(make):
    yield Call(make(2, 3, 4, 2), np.array([2, 3]), np.array([[1, 0], [0, 2]]))
    yield Call(make(1, 4), np.array([2]), np.array([[0, 0]]))
    yield Call(make(2, 3), np.zeros(0, int), np.zeros((0, 2), int))
    yield Call(make(0, 0, 2), np.array([2]), np.array([[1, 1]]))


def phases(blocks):
    """For each place in a block, the subscript that picks it from every block."""
    for place in np.ndindex(*blocks):
        yield (slice(None), *map(slice, place, [None] * len(place), blocks))


def space_to_batch(x, blocks, paddings):
    padded = np.pad(x, [(0, 0), *paddings, *[(0, 0)] * (x.ndim - len(blocks) - 1)])
    return np.concatenate([padded[phase] for phase in phases(blocks)])


def space_samples(make):
    for call in batch_samples(make):
        yield Call(make(*space_to_batch(*call.inputs).shape), *call.inputs[1:])


def batch_to_space(x, blocks, crops):
    parts = np.split(x, int(np.prod(blocks)))
    factors = [1, *blocks, *[1] * (x.ndim - len(blocks) - 1)]
    result = np.empty(np.multiply(parts[0].shape, factors), x.dtype)
    for phase, part in zip(phases(blocks), parts, strict=True):
        result[phase] = part
    for axis, (before, after) in enumerate(crops, 1):
        result = result.take(np.arange(before, result.shape[axis] - after), axis)
    return result


def depth_samples(make):
    for order in ("block_major", "channel_major"):
        yield Call(make(2, 4, 6, 3), block_size=2, order=order)
        yield Call(make(2, 2, 3, 6), block_size=3, channels_first=True, order=order)
    yield from (Call(make(1, 4, 2), block_size=2), Call(make(0, 2, 2, 4, 1), block_size=2))


def space_to_depth(x, block_size, channels_first=False, order="block_major"):
    x = np.moveaxis(x, 1, -1) if channels_first else x
    parts = [x[phase] for phase in phases([block_size] * (x.ndim - 2))]
    deep = np.stack(parts, -2 if order == "block_major" else -1)
    deep = deep.reshape(*deep.shape[:-2], len(parts) * x.shape[-1])
    return np.moveaxis(deep, -1, 1) if channels_first else deep


def shuffle_samples(make):
    for call in depth_samples(make):
        yield Call(make(*space_to_depth(*call.inputs, **call.arguments).shape), **call.arguments)


def depth_to_space(x, block_size, channels_first=False, order="block_major"):
    """By where `space_to_depth` takes each element from."""
    shape = np.multiply(x.shape, [1, *[block_size] * (x.ndim - 1)])
    channels = 1 if channels_first else -1
    shape[channels] = x.shape[channels] // block_size ** (x.ndim - 2)
    sources = space_to_depth(np.arange(x.size).reshape(shape), block_size, channels_first, order)
    return x.ravel()[np.argsort(sources.ravel())].reshape(shape)


NUMBERED = [
    (Call(X, i_args=[2]), Call(X, block_size=2)),
    (Call(X, i_args=[2, 1]), Call(X, block_size=2)),
    (
        Call(X.swapaxes(1, 3), i_args=[2, 0]),
        Call(X.swapaxes(1, 3), block_size=2, channels_first=True),
    ),
]
BLOCK_ERRORS = [
    (Call(X, [1, 0], NONE), r"block_shape must be positive, got \[1, 0\]"),
    (Call(X, [1], NONE), "lengths of block_shape and .* must match"),
    (Call(X, [1], [[-1, 0]]), "must not be negative"),
    (Call(X[0, 0], [1, 1], NONE), "x must have rank 3 or more"),
]


def square_case(op, reference, shape):
    """The record of an op with square blocks of 2, which takes arrays of this shape."""
    margins, x = np.array([[1, 0], [0, 1]]), np.arange(np.prod(shape)).reshape(shape)
    return Case(
        op,
        reference=lambda x, margins, block_size: reference(x, [block_size] * 2, margins),
        samples=lambda make: [
            Call(make(*each), margins, block_size=2) for each in (shape, (0, *shape[1:]))
        ],
        dtypes=("float32", "float64"),
        numbered=[(Call(x, margins, i_args=[2]), Call(x, margins, block_size=2))],
        errors=[(Call(x, margins, block_size=3), "must be a multiple of")],
    )


CASES = [
    square_case("space_to_batch", space_to_batch, (2, 3, 1, 2)),
    square_case("batch_to_space", batch_to_space, (4, 2, 1, 2)),
    Case(
        "space_to_batch_nd",
        reference=space_to_batch,
        samples=batch_samples,
        errors=[*BLOCK_ERRORS, (Call(X, [2], [[1, 0]]), "axis 1, 3, must be a multiple of 2")],
    ),
    Case(
        "batch_to_space_nd",
        reference=batch_to_space,
        samples=space_samples,
        errors=[
            *BLOCK_ERRORS,
            (Call(X, [2, 1], NONE), "the batch, 1, must be a multiple of 2"),
            (Call(X, [1], [[2, 1]]), "crops take 3 from axis 1, which has only 2"),
        ],
    ),
    Case(
        "space_to_depth",
        reference=space_to_depth,
        samples=depth_samples,
        numbered=NUMBERED,
        errors=[(Call(X, block_size=3), "multiple of 3"), (Call(X, block_size=0), "positive")],
    ),
    Case(
        "depth_to_space",
        reference=depth_to_space,
        samples=shuffle_samples,
        numbered=NUMBERED,
        errors=[(Call(X, block_size=3), "channels, 4, must be a multiple of 9")],
    ),
]
