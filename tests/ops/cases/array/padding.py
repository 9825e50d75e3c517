import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def pad_samples(make):
    for mode in ("constant", "reflect", "symmetric", "edge", "wrap"):
        yield Call(make(2, 3, 1), np.array([[1, 0], [7, 8], [2, 1]]), mode=mode)
        yield Call(make(4, 5), np.array([[-1, 3], [2, -2]]), mode=mode, allow_cropping=True)
        yield Call(make(0, 2), np.array([[0, 0], [1, 1]]), mode=mode)
    yield Call(make(2, 0), np.array([[0, 1], [2, 0]], np.uint8), make())
    yield Call(make(2, 3, 2), np.array([[1, 2], [3, 0]]), make(), np.array([-1, 0]))
    yield Call(make(3), np.array([[-3, 2]]), allow_cropping=True)
    yield Call(make(), np.zeros((0, 2), int))


def pad(x, paddings, value=0, axes=None, mode="constant", allow_cropping=False):
    options = {"constant_values": value} if mode == "constant" else {}
    for axis, widths in zip(
        range(x.ndim) if axes is None else axes, paddings.tolist(), strict=True
    ):
        cut = np.maximum(np.negative(widths), 0)
        x = x.take(np.arange(cut[0], x.shape[axis] - cut[1]), axis)
        added = np.zeros((x.ndim, 2), int)
        added[axis] = np.maximum(widths, 0)
        x = np.pad(x, added, mode, **options)
    return x


def mirror_samples(make):
    yield Call(make(2, 3), np.array([[1, 0], [2, 2]]))
    yield Call(make(2, 3), np.array([[2, 1], [0, 3]]), symmetric=True)
    yield Call(make(0, 3), np.array([[0, 0], [1, 1]]))


CASES = [
    Case(
        "pad",
        reference=pad,
        samples=pad_samples,
        numbered=[
            (Call(X[0], [[2, 1]], i_args=[1]), np.pad(X[0], (2, 1), "reflect")),
            (Call(X[0], [[2, 1]], i_args=[2]), np.pad(X[0], (2, 1), "symmetric")),
            (Call(np.int8([1]), [[1, 0]], i_args=[0], t_args=[7.0]), np.int8([7, 1])),
            (Call(X[0], [[1, 1]], t_args=[7]), Call(X[0], [[1, 1]], 7)),
        ],
        errors=[
            (Call(X[0], [[1, 1]], i_args=[[1]]), "'mode_code' in i_args"),
            (Call(X[0], [[1, 1]], i_args=[3]), "must be 0, 1 or 2, got 3"),
            (Call(X, [[1, 1]]), "a row for each of 2 axes, got 1"),
            (Call(X, [[1], [1]]), "paddings must have 2 columns"),
            (Call(X[0], [[-1, 0]]), r"must not be negative, got \[\[-1, 0\]\]"),
            (Call(X[0], [[-2, -2]], allow_cropping=True), "crop more than axis 0 has, 3"),
            (Call(X[0, :0], [[1, 0]], mode="edge"), "axis 0 has nothing to repeat"),
            (Call(X[0], [[1, 0]], [1, 2]), "value must have rank 0"),
            (Call(X, [[1, 0], [0, 1]], 0, [1, -1]), "names an axis twice"),
        ],
    ),
    Case(
        "mirror_pad",
        reference=lambda x, paddings, symmetric=False: np.pad(
            x, paddings, "symmetric" if symmetric else "reflect"
        ),
        samples=mirror_samples,
        numbered=[
            (Call(X[0], [2, 0], i_args=[0]), np.float32([2, 1, 0, 1, 2])),
            (Call(X[0, 1], [1, 1], i_args=[1]), np.float32([1, 1, 1])),
            (Call(X[0], [[1, 1]], i_args=[1]), Call(X[0], [[1, 1]], symmetric=True)),
        ],
        errors=[
            (Call(X[0], [[3, 0]]), r"\[3, 0\] go beyond the mirror image of axis 0, of size 3"),
            (Call(X[0], [[0, 4]], symmetric=True), "go beyond"),
            (Call(X[0], [[-1, 0]]), "must not be negative"),
        ],
    ),
]
