import numpy as np

from tests.ops.case import Call, Case
from tests.ops.cases.segment.scatter import element_places, element_samples, nd_samples, resolved

X = np.arange(6, dtype=np.float32).reshape(2, 3)

# NumPy subscripts, and how strided_slice spells each: begin, end, strides and masks.
SUBSCRIPTS = [
    (np.s_[1:3], [1], [3], None, {}),
    (np.s_[-9:9, 3:0:-2], [-9, 3], [9, 0], [1, -2], {}),
    (np.s_[2:1], [2], [1], [1], {}),
    (np.s_[::-1, 1:], [0, 1], [0, 0], [-1, 1], {"begin_mask": 1, "end_mask": 3}),
    (np.s_[-1, 2, 0], [-1, 2, 0], [0, 3, 1], [1, 1, 1], {"shrink_axis_mask": 7}),
    (
        np.s_[None, ..., 1],
        [0, 0, 1],
        [0, 0, 2],
        [1, 1, 1],
        {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4},
    ),
]


def strided_slice_samples(make):
    for _, *vectors, masks in SUBSCRIPTS:
        yield Call(make(3, 4, 5), *(np.array(each) for each in vectors if each), **masks)


def strided_slice(x, begin, *vectors, **masks):
    return next(x[subscript] for subscript, start, *_ in SUBSCRIPTS if start == begin.tolist())


def slice_samples(make):
    yield Call(make(3, 4), np.array([1, 2]), np.array([2, -1]))
    yield Call(make(3, 4), [3, 0], np.array([-1, 4]))
    yield Call(make(), [], [])


def slice_(x, begin, size):
    for axis, (start, length) in enumerate(zip(begin, size, strict=True)):
        x = x.take(np.arange(start, x.shape[axis] if length == -1 else start + length), axis)
    return x


def gather_samples(make):
    pairs = np.array([[2, 0], [1, 1]])
    yield Call(make(3, 4), pairs)
    yield Call(make(3), np.array(2, np.uint64))
    yield Call(make(2, 3, 4), pairs.astype("int8"), np.array(-2))
    yield Call(make(2, 3, 4), pairs, batch_dims=1)
    yield Call(make(2, 5, 3, 4), pairs, np.array(2), batch_dims=-1)
    yield Call(make(2, 2, 3), pairs, batch_dims=2)
    yield Call(make(3, 4), -pairs - 1, wrap_negative=True)
    yield Call(make(2, 3), -pairs - 1, batch_dims=1, wrap_negative=True)
    yield Call(make(0, 4), pairs[:0])
    yield Call(make(0, 3), pairs[:0], batch_dims=1)


def gather(x, indices, axis=None, batch_dims=0, wrap_negative=False):
    batch = batch_dims + indices.ndim * (batch_dims < 0)
    axis = batch if axis is None else int(axis) % x.ndim
    result = np.empty(x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :], x.dtype)
    for member in np.ndindex(x.shape[:batch]):
        result[member] = x[member].take(indices[member].astype(int), axis - batch)
    return result


def gather_nd_samples(make):
    yield from (Call(*call.inputs[:2], **call.arguments) for call in nd_samples(make))
    yield Call(make(2, 3, 4), np.array([[[2], [0]], [[1], [1]]]), batch_dims=1)
    yield Call(make(2, 2, 3), np.array([[[2], [0]], [[-1], [1]]]), batch_dims=2, wrap_negative=True)
    yield Call(make(2, 3), np.zeros((2, 2, 0), int), batch_dims=1)


def gather_nd(x, indices, batch_dims=0, **policy):
    result = np.zeros(indices.shape[:-1] + x.shape[batch_dims + indices.shape[-1] :], x.dtype)
    for i in np.ndindex(indices.shape[:-1]):
        place = resolved((*i[:batch_dims], *indices[i]), x.shape, **policy)
        result[i] = 0 if place is None else x[place]
    return result


def gather_elements_samples(make):
    for call in element_samples(make):
        call.arguments.pop("combine", None)
        yield Call(*call.inputs[:2], **call.arguments)


def gather_elements(x, indices, axis=0, **policy):
    result = np.zeros(indices.shape, x.dtype)
    for i, place in element_places(x.shape, indices, axis, policy):
        result[i] = 0 if place is None else x[place]
    return result


def update_samples(make):
    for call in strided_slice_samples(make):
        x, *bounds = call.inputs
        shape = strided_slice(*call.inputs).shape
        yield from (Call(x, make(*each), *bounds, **call.arguments) for each in (shape, shape[2:]))


def strided_slice_update(x, updates, begin, *vectors, **masks):
    result = x.copy()
    result[next(each for each, start, *_ in SUBSCRIPTS if start == begin.tolist())] = updates
    return result


CASES = [
    Case(
        "strided_slice",
        reference=strided_slice,
        samples=strided_slice_samples,
        numbered=[
            (Call(X, i_args=[0, 0, 0, 0, 1, 1, 2, 2, 0, 1, -1]), X[1, 2:0:-1]),
            (Call(X, 1.0, 2.0, 1.0, i_args=[0] * 5), X[1:]),
            (Call(X[0, 0], 0, 0, 1, i_args=[0, 0, 0, 0, 1]), X[0, :0]),
            (
                Call(X, [1, 1], [0, 0], i_args=[1, 0, 1, 0, 2]),
                Call(X, [1, 1], [0, 0], begin_mask=1, end_mask=1, shrink_axis_mask=2),
            ),
        ],
        errors=[
            (Call(X, [0], [1], [0]), r"got 0 at strides\[0\]"),
            (Call(X, [0], [1, 1]), "lengths of begin, end and strides must match"),
            (Call(X, [0] * 3, [1] * 3), "indexes 3 axes, but x has rank 2"),
            (Call(X, [2], [3], shrink_axis_mask=1), "index 2 is out of range"),
            (Call(X, [0, 0], [0, 0], ellipsis_mask=3), "may have one bit"),
        ],
    ),
    Case(
        "slice",
        reference=slice_,
        samples=slice_samples,
        numbered=[
            (Call(X, i_args=[0, 1, -1, 1]), X[:, 1:2]),
            (Call(X, [[1, 0]], [[1, 2]], i_args=[]), X[1:, :2]),
        ],
        errors=[
            (Call(X, [0, 2], [1, 2]), "begin 2 and size 2 do not fit axis 1, of size 3"),
            (Call(X, [-1, 0], [1, 1]), "begin -1"),
            (Call(X, [3, 0], [-1, 1]), "begin 3"),
            (Call(X, [0, 0], [-2, 1]), "size -2"),
            (Call(X, [0], [1]), "an entry for each axis"),
        ],
    ),
    Case(
        "gather",
        reference=gather,
        samples=gather_samples,
        numbered=[
            (Call(X, i_args=[1, 2]), X[:, 2]),
            (Call(X, i_args=[1, 2, 0], b_args=[True]), X[:, [2, 0]]),
            (Call(X, [1.0], [1], i_args=[0]), X[:, 1:2]),
            (Call(X, [2], i_args=[1]), Call(X, [2], 1)),
        ],
        errors=[
            (Call(X, [0, 2]), r"must be in \[0, 2\), got 2 at indices\[1\]"),
            (Call(X, -1), "got -1"),
            (Call(1.0, 0), "x must have rank 1 or more"),
            (Call(X, [0], batch_dims=1), "batches of x and indices must match"),
            (Call(X, [0, 0], 0, batch_dims=1), "axis 0 is one of the 1 batch axes"),
            (Call(X, [0], batch_dims=2), "batch_dims 2 is too many"),
        ],
    ),
    Case(
        "gather_nd",
        reference=gather_nd,
        samples=gather_nd_samples,
        numbered=[(Call(X, [[1.0, 2]], b_args=[True]), X[1, 2:])],
        errors=[
            (Call(X, [[0, 1], [1, 3]]), r"must be in \[0, 3\), got 3 at indices\[1, 1\]"),
            (Call(X, [[0, 0], [0, 0]], batch_dims=1), "index 3 axes, but x has rank 2"),
            (Call(X, [[0]], batch_dims=1), "batches of x and indices must match"),
            (Call(X, [0], batch_dims=1), "indices must have rank 2 or more"),
            (Call(X, [0], batch_dims=-1), "batch_dims must not be negative"),
        ],
    ),
    Case(
        "gather_elements",
        reference=gather_elements,
        samples=gather_elements_samples,
        errors=[
            (Call(X, [[0, -1]]), r"must be in \[0, 2\), got -1 at indices\[0, 1\]"),
            (Call(X, [[0]] * 3, axis=1), "larger than x, .* on axis 0"),
            (Call(X, [[0]], axis=2), "axis 2 is out of range"),
        ],
    ),
    Case(
        "strided_slice_update",
        reference=strided_slice_update,
        samples=update_samples,
        numbered=[(Call(X, 9, [1], [1], i_args=[1]), Call(X, 9, [1], [1], begin_mask=1))],
        errors=[
            (Call(X, X, [0], [1]), r"cannot broadcast \[2, 3\] to \[1, 3\]"),
            (Call(X, 0, [0], [1], [0]), "strides must not be 0"),
        ],
    ),
]
