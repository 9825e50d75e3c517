import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case


def fill_samples(make):
    yield Call(np.array([2, 3]), make())
    yield Call(np.array(3), make(1))
    yield from (Call([], make()), Call([2, 0], make()))


def like_case(op, reference):
    return Case(
        op,
        reference,
        samples=lambda make: [Call(make(2, 3)), Call(make()), Call(make(0))],
        errors=[(Call(), "missing input 'x'")],
        numbered=[(Call([1.5], d_args=[9]), reference([1.5], np.int32))],
    )


def range_samples(make):
    bounds = [(2, 7), (0, 10, 3), (0, 9, 3), (4, 4)]
    if make.dtype.kind != "u":
        bounds += [(5, -4, -2), (-100, 101, 50)]
    if make.is_float:
        bounds += [(0.5, 2, 0.25), (0, 1, 0.375)]
    if make.dtype.name in ("int64", "uint64"):
        bounds += [(2**62 + 1, 2**62 + 4)]
    for each in bounds:
        yield Call(*map(make.array, each))


def arange(*bounds):
    return np.arange(*(each.item() for each in bounds)).astype(bounds[0].dtype)


def onehot_samples(make):
    indices = np.array([[0, 2, -1], [3, 1, -4]])
    yield Call(indices, np.array(3), dtype=make.dtype)
    yield Call(indices, np.array(3), make(), make(), axis=0, wrap_negative=True)
    yield Call(indices.astype("uint8"), np.array(300), make(), axis=-2)
    yield from (Call(np.array(1), 2), Call(indices, 0), Call(indices[:0], 2))


def onehot(indices, depth, on=None, off=0, axis=-1, dtype="float32", wrap_negative=False):
    dtype = dtype if on is None else on.dtype
    places = np.arange(depth)
    hot = (indices[..., None] == places) | (indices[..., None] == places - depth) & wrap_negative
    levels = np.array([off, 1 if on is None else on], dtype)
    return np.moveaxis(levels[hot.astype(int)], -1, axis)


def ragged_samples(make):
    yield Call(make.array([0, 5, 9, 4]), make.array([7, 5, 1, 5]), make.array(2))
    yield Call(make.array(1), make.array(4), make.array(1), index_dtype="int32")
    yield Call(make(0), make.array(4), make.array(1))
    if make.dtype.kind != "u":
        yield Call(make.array([120, -120]), make.array([-120, 120]), make.array([-48, 96]))


def ragged_range(starts, limits, deltas, index_dtype="int64"):
    bounds = np.broadcast(*(each.astype(int) for each in (starts, limits, deltas)))
    rows = [range(*each) for each in bounds]
    values = np.array([value for row in rows for value in row], starts.dtype)
    return np.cumsum([0, *map(len, rows)]).astype(index_dtype), values


def mask_samples(make):
    yield from (Call(make(2, 3)), Call(make(0)), Call(make(4, high=0)))
    yield from (Call(make(5), np.array(2), dtype="float32"), Call(make(), np.array(5)))


def sequence_mask(lengths, maxlen=None, dtype=bool):
    width = max([0, *lengths.ravel().tolist()]) if maxlen is None else int(maxlen)
    rows = [[at < length for at in range(width)] for length in lengths.ravel().tolist()]
    return np.array(rows, dtype).reshape(*lengths.shape, width)


CASES = [
    Case(
        "fill",
        reference=lambda shape, value: np.full(shape, value.item(), value.dtype),
        samples=fill_samples,
        dtypes=dtypes.ALL,
        numbered=[
            (Call([[1.0, 2]], i_args=[7]), np.int32([[7, 7]])),
            (Call([1], t_args=[7]), np.float32([7])),
            (Call([2], t_args=[1.5]), Call([2], 1.5)),
        ],
        errors=[(Call([2, -1], 0), "negative size"), (Call([2], [1, 2]), "value must be a scalar")],
    ),
    like_case("zeros_as", np.zeros_like),
    like_case("ones_as", np.ones_like),
    Case(
        "range",
        reference=arange,
        samples=range_samples,
        numbered=[
            (Call(i_args=[3]), np.arange(3)),
            (Call(t_args=[0.5, 2]), np.float32([0.5, 1.5])),
            (Call(t_args=[0, 0.15, 0.1], d_args=[6]), np.array([0, 0.1])),
            (Call(np.full((2, 2), 3.0), d_args=[9]), np.int32([0, 1, 2])),
            (Call(i_args=[1, 8, 2]), Call(1, 8, 2)),
            # In float32 the quotient is 3, though it is a little more in double precision.
            (Call(0.0, 0.3, 0.1), Call(0.0, 0.25, 0.1)),
        ],
        errors=[
            (Call(0, 5, 0), "steps of 0 do not lead from 0 to 5"),
            (Call(5, 0), "steps of 1 do not lead from 5 to 0"),
            (Call(0.0, np.inf), "to inf"),
            (Call([0, 1], 5), "start must be a scalar"),
        ],
    ),
    Case(
        "onehot",
        reference=onehot,
        samples=onehot_samples,
        dtypes=dtypes.ALL,
        numbered=[
            (Call([1.0], [2.0], np.float64(5), d_args=[9]), np.int32([[0, 5]])),
            (
                Call([1, 0], i_args=[0, 3], t_args=[5, 2], d_args=[9]),
                Call([1, 0], 3, np.int32(5), 2, axis=0),
            ),
        ],
        errors=[
            (Call([1], -1), "depth must not be negative"),
            (Call([1], 2, [1.0]), "on must have rank 0"),
            (Call([1], 2, np.int8(1), dtype="int32"), "dtype is int32, but on is int8"),
            (Call([1], 2, axis=2), "axis 2 is out of range"),
        ],
    ),
    Case(
        "lin_space",
        reference=lambda start, stop, count: np.linspace(float(start), float(stop), count).astype(
            start.dtype
        ),
        samples=lambda make: (Call(make(), make(), np.array(count)) for count in (0, 1, 2, 11)),
        numbered=[
            (Call(t_args=[0, 0.1], i_args=[2], d_args=[6]), np.array([0, 0.1])),
            (Call(t_args=[0.0, 1.0], i_args=[3]), Call(0.0, 1.0, 3)),
        ],
        errors=[
            (Call(0.0, 1.0, -1), "count must not be negative"),
            (Call([0.0], 1.0, 2), "rank 0"),
        ],
        tolerance=1,
    ),
    Case(
        "ragged_range",
        reference=ragged_range,
        samples=ragged_samples,
        errors=[
            (Call(0, 1, [1, 0]), r"must be nonzero, got 0 at deltas\[1\]"),
            (Call(0.0, np.inf, 1.0), "limits must be finite"),
            (Call([0, 0], [1], 1), "lengths of the inputs must match"),
            (Call(0, 2**31, 1, index_dtype="int32"), "int32, which cannot hold 2147483648"),
            (Call(0.0, 3e38, 1e-30), "int64, which cannot hold"),
        ],
    ),
    Case(
        "sequence_mask",
        reference=sequence_mask,
        samples=mask_samples,
        numbered=[
            (Call([1, 3], i_args=[2]), Call([1, 3], 2)),
            (Call([1, 3], i_args=[4, 9], d_args=[5]), Call([1, 3], 4, dtype="int32")),
            (Call([1, 3], 4, i_args=[9]), Call([1, 3], 4, dtype="int32")),
            (Call([1, 3], d_args=[5]), Call([1, 3], 3, dtype="float32")),
        ],
        errors=[
            (Call([1], -1), "maxlen must not be negative"),
            (Call([1], i_args=[-1]), "maxlen must not be negative"),
            (Call([1], 2, i_args=[2, 9]), "at most maxlen and a code"),
        ],
    ),
    Case(
        "create",
        reference=lambda shape, dtype="float32": np.zeros(shape, dtype),
        samples=lambda make: [Call(np.array([2, 3]), dtype=make.dtype), Call(np.array([0]))],
        numbered=[(Call([2], i_args=[99, 9], b_args=[False]), np.int32([0, 0]))],
        errors=[(Call([-1]), "negative size")],
        dtypes=("float32", "bool"),
    ),
    Case(
        "fill_as",
        reference=lambda x, value: np.full_like(x, value),
        samples=lambda make: [Call(make(2, 3), make()), Call(make(0, 2), make())],
        numbered=[
            (Call(np.int8([1, 2]), t_args=[2.5]), np.int8([2, 2])),
            (Call(np.zeros(1), t_args=[0.1]), np.array([0.1])),
            (Call(np.zeros(1), i_args=[3]), np.array([3.0])),
        ],
        errors=[(Call([1.0], [1.0, 2.0]), "value must be a scalar")],
        dtypes=("float32", "float64", "int32"),
    ),
]
