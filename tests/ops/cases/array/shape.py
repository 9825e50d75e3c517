import numpy as np

from tests.ops.backward import by_unit_steps
from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def plain_samples(make):
    return [Call(make(2, 3)), Call(make()), Call(make(0))]


def several_samples(make):
    return [Call(make(2, 3)), Call(make(), np.arange(3), make(0, 2))]


def reshape_samples(make):
    yield Call(make(2, 3, 4), np.array([4, -1]))
    yield Call(make(1, 1), [])
    yield Call(make(), np.array([1, 1], np.int32))
    yield Call(make(2, 3), np.array(-1))
    yield Call(make(0, 3), [-1, 6])
    yield Call(make(0, 3), [5, 0])
    yield Call(make(0, 2, 3), [0, -1])
    yield Call(make(2, 3, 4), np.array([0, -1]), copy_zeros=True)
    yield Call(make(2, 3, 4), np.array([-1, 0, 2, 2]), copy_zeros=True)


def reshape(x, shape, copy_zeros=False):
    if copy_zeros:
        return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])
    return x.reshape(0, 6) if np.array_equal(shape, [0, -1]) else x.reshape(shape)


def expand_dims_samples(make):
    yield Call(make(2, 3), np.array(1))
    yield Call(make(), np.array([0]))
    yield Call(make(0, 3), -1)


def squeeze_samples(make):
    yield Call(make(1, 3, 1))
    yield Call(make(1, 3, 1), np.array([-1]))
    yield Call(make(1, 1), [0, 1])
    yield Call(make(1, 0), 0)
    yield Call(make(1, 2), [])


def transpose_samples(make):
    yield Call(make(2, 3, 4))
    yield Call(make(2, 3, 4), np.array([1, -1, 0]))
    yield Call(make(), [])
    yield Call(make(0, 2), [1, 0])


def tile_samples(make):
    yield Call(make(2, 3), np.array([2, 3]))
    yield Call(make(2, 3), [1, 0])
    yield Call(make(), [])


def broadcast_to_samples(make):
    yield Call(make(3, 1), np.array([2, 3, 4]))
    yield Call(make(2), [2])
    yield Call(make(1), [0])


def broadcast_shape_samples(make):
    yield Call(make.array([2, 1, 3]), make.array([4, 1]))
    yield Call(make.array([]), make.array([0, 2]))


def measure_case(op, reference, samples=plain_samples, forms=("d_args",)):
    return Case(
        op,
        reference,
        samples=lambda make: [*samples(make), Call(make(3, 1), dtype="int32")],
        numbered=[(Call(X, **{form: [9]}), Call(X, dtype="int32")) for form in forms],
        errors=[(Call(X, dtype="float32"), "dtype must be int32 or int64")],
    )


NO_INPUT = [(Call(), "missing input 'x'"), (Call(object()), "expected an array of")]


def offset_samples(make):
    yield Call(*map(make.array, ([2, 3], [2, 0], [2, 4])), axis=np.array(-1))
    yield Call(make.array([2]), axis=np.array(0))


def concat_offsets(*parts, axis):
    offsets = np.zeros_like(parts)
    offsets[1:, axis] = np.cumsum(parts, 0)[:-1, axis]
    return list(offsets)


def copied_case(name, function, samples, numbered):
    """For the `_bp` op of an op that makes copies of `x` as a vector says."""
    return Case(
        f"{name}_bp",
        reference=lambda x, vector, grad: by_unit_steps(function)(x, grad, vector),
        samples=lambda make: [
            Call(make(*shape), np.array(vector), make(*function(np.empty(shape), vector).shape))
            for shape, vector in samples
        ],
        numbered=numbered,
        errors=[(Call(X, [2, 3], X[0]), "the forward result and of grad must match")],
        dtypes=("float32", "float64"),
        tolerance=2,
        gradient_of=name,
    )


CASES = [
    Case(
        "sum_as",
        lambda x, like: by_unit_steps(np.broadcast_to)(like, x, x.shape),
        lambda make: [
            Call(make(*wider), make(*shape))
            for shape, wider in [((3, 1), (2, 3, 4)), ((2,), (2,)), ((), (5,)), ((1,), (0,))]
        ],
        tolerance=2,
        errors=[(Call(X[0], X), r"cannot broadcast \[2, 3\] to \[3\]")],
    ),
    Case(
        "identity", np.copy, plain_samples, NO_INPUT, numbered=[(Call(X, i_args=[1]), X, "order")]
    ),
    Case(
        "stop_gradient",
        np.copy,
        plain_samples,
        NO_INPUT,
        differenced=lambda held: lambda _: held.inputs,
    ),
    Case("identity_n", lambda *arrays: arrays, several_samples, [(Call(), "one or more arrays")]),
    Case(
        "noop",
        reference=lambda: (),
        samples=lambda make: [Call()],
        errors=[(Call(X), "at most 0 inputs")],
        dtypes=["float32"],
        takes_empty=False,
    ),
    Case(
        "reshape",
        reference=reshape,
        samples=reshape_samples,
        numbered=[
            (Call(X, i_args=[-99, 3, 2]), X.reshape(3, 2)),
            (Call(X, [[3.0, 2]], i_args=[-102]), X.reshape(3, 2)),
            (Call(X[0, 1:2], i_args=[]), np.float32(1)),
            (Call(X, i_args=[0, 3, 1], copy_zeros=True), X[..., None]),
            (Call(X, i_args=[3, -1]), Call(X, [3, 2])),
        ],
        errors=[
            (Call(X, [4, -1]), r"cannot reshape \[2, 3\] to \[4, -1\]"),
            (Call(X, [0, -1]), r"cannot reshape \[2, 3\] to \[0, -1\]"),
            (Call(X, [2, 3, 0], copy_zeros=True), r"copies an axis that \[2, 3\] lacks"),
            (Call(X, [-1, -1]), "one -1"),
            (Call(X, [-2, 3]), "no other negative"),
            (Call(X, [[2, 3]]), "shape must have rank 1"),
            (Call(X, [2.0, 3.0]), "shape must be an integer"),
        ],
    ),
    Case(
        "expand_dims",
        reference=lambda x, axis: np.expand_dims(x, np.ravel(axis)[0]),
        samples=expand_dims_samples,
        numbered=[(Call(X, i_args=[-1]), Call(X, 2))],
        errors=[(Call(X, 3), "axis 3 is out of range"), (Call(X, [0, 1]), "must be a scalar")],
    ),
    Case(
        "squeeze",
        reference=lambda x, axes=None: x.squeeze(None if axes is None else tuple(np.ravel(axes))),
        samples=squeeze_samples,
        numbered=[
            (Call(X[None, None], i_args=[0, -1]), X[None]),
            (Call(X[None], [], i_args=[]), X),
            (Call(X[None, None], i_args=[1]), Call(X[None, None], [0])),
        ],
        errors=[(Call(X, 1), r"axis 1 of \[2, 3\] does not have size 1"), (Call(X, 2), "range")],
    ),
    Case(
        "transpose",
        reference=np.transpose,
        samples=transpose_samples,
        numbered=[
            (Call(X, [[1, 0]], i_args=[]), X.T, "permute"),
            (Call(X[0, 0], i_args=[0]), X[0, 0]),
            (Call(X, i_args=[0, 1]), Call(X, [0, 1])),
        ],
        errors=[(Call(X, [0]), "1 entries, but x has rank 2"), (Call(X, [0, -2]), "axis twice")],
    ),
    Case(
        "tile",
        reference=np.tile,
        samples=tile_samples,
        numbered=[
            (Call(X, [[2.0, 1]], i_args=[]), np.tile(X, (2, 1))),
            (Call(X, i_args=[1, 2]), Call(X, [1, 2])),
        ],
        errors=[(Call(X, [2]), "1 entries, but x has rank 2"), (Call(X, [1, -1]), "negative")],
    ),
    Case(
        "broadcast_to",
        reference=np.broadcast_to,
        samples=broadcast_to_samples,
        numbered=[
            (Call(X[0], i_args=[2, 3]), X[[0, 0]], "tile_to_shape"),
            (Call(X[0], 3, i_args=[]), X[0]),
        ],
        errors=[
            (Call(X, [1, 3]), r"cannot broadcast \[2, 3\] to \[1, 3\]"),
            (Call(X, [3]), "cannot broadcast"),
        ],
    ),
    Case(
        "broadcast_dynamic_shape",
        reference=lambda a, b: np.array(np.broadcast_shapes(a.tolist(), b.tolist()), a.dtype),
        samples=broadcast_shape_samples,
        errors=[(Call([2], [3]), "do not broadcast"), (Call([-1], [1]), "negative size")],
    ),
    measure_case(
        "shape_of", lambda x, dtype="int64": np.array(x.shape, dtype), forms=("i_args", "d_args")
    ),
    measure_case("size", lambda x, dtype="int64": np.array(x.size, dtype)),
    measure_case(
        "shapes_of",
        lambda *arrays, dtype="int64": [np.array(x.shape, dtype) for x in arrays],
        several_samples,
    ),
    Case("rank", lambda x: np.int32(x.ndim), plain_samples, NO_INPUT),
    Case(
        "concat_offsets",
        reference=concat_offsets,
        samples=offset_samples,
        numbered=[(Call([2], [3], i_args=[0]), Call([2], [3], axis=0))],
        errors=[(Call([2, 1], [3, 2], axis=0), "sizes apart from axis 0 must match")],
        takes_empty=False,
    ),
    copied_case(
        "tile",
        np.tile,
        [((2, 3), [3, 2]), ((2,), [0])],
        [
            (Call(X[:1], X, i_args=[2, 1]), X.sum(0)[None]),
            (Call(X[:1], [2.0, 1], X, i_args=[]), X.sum(0)[None]),
        ],
    ),
    copied_case(
        "broadcast_to",
        np.broadcast_to,
        [((3, 1), [2, 3, 4]), ((1,), [0])],
        [(Call(X[0], X, i_args=[2, 3]), X.sum(0), "tile_to_shape_bp")],
    ),
]
