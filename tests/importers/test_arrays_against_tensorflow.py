"""Array ops give what TensorFlow gives, on shapes and attributes drawn from a seed."""

import zlib

import numpy as np
import pytest

import sdops
from tests.importers.test_against_tensorflow import run_ours, run_theirs
from tests.ops.case import Call

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROUNDS = 80
DRAWS = {}


def draws(names):
    def register(function):
        DRAWS.update(dict.fromkeys(names.split(), function))
        return function

    return register


class Dice:
    def __init__(self, op):
        self.op = op
        self.rng = np.random.default_rng(zlib.crc32(op.encode()))

    def between(self, low, high, shape=None):
        drawn = self.rng.integers(low, high, shape, endpoint=True)
        return int(drawn) if shape is None else drawn

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self, lowest_rank, highest_rank):
        sizes = self.rng.choice(6, self.between(lowest_rank, highest_rank), p=[0.05] + [0.19] * 5)
        return tuple(sizes.tolist())

    def values(self, shape):
        """Whole numbers, so that the order of a sum cannot show."""
        return np.float32(self.between(-99, 99, tuple(shape)))

    def indices(self, sizes, shape):
        """Mostly in range."""
        slack = int(self.rng.random() < 0.2)
        highest = np.maximum(np.int64(sizes) - 1, 0) + slack
        return self.between(-slack, highest, shape).astype(self.one_of("int32", "int64"))

    def policy(self):
        return {"bad_indices_policy": self.one_of("", "ERROR", "IGNORE")}


@draws("StridedSlice")
def strided_slice(dice):
    length = dice.between(1, 4)
    masks = {
        f"{name}_mask": dice.between(0, 2**length - 1) & dice.between(0, 2**length - 1)
        for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    masks["ellipsis_mask"] = dice.one_of(0, 1 << dice.between(0, length - 1))
    strides = dice.rng.choice([1, 1, 2, 3, -1, -2], length)
    strides[masks["shrink_axis_mask"] >> np.arange(length) & 1 == 1] = 1
    bounds = dice.between(-4, 4, (2, length))
    return Call(dice.values(dice.shape(2, 5)), *bounds, strides, **masks)


def sliced_shape(call):
    try:
        return sdops.infer("strided_slice", *call.inputs, **call.arguments).shape
    except sdops.SdopsError:
        return ()


@draws("TensorStridedSliceUpdate")
def strided_slice_update(dice):
    call = strided_slice(dice)
    shape = sliced_shape(call)[dice.one_of(0, 0, 1) :]
    return Call(*call.inputs, dice.values(shape), **call.arguments)


@draws("StridedSliceGrad")
def strided_slice_grad(dice):
    call = strided_slice(dice)
    x, *bounds = call.inputs
    return Call(np.int64(x.shape), *bounds, dice.values(sliced_shape(call)), **call.arguments)


@draws("PadV2")
def pad(dice):
    shape = dice.shape(1, 5)
    return Call(dice.values(shape), dice.between(0, 3, (len(shape), 2)), dice.values(()))


@draws("MirrorPad")
def mirror_pad(dice):
    shape = np.maximum(dice.shape(1, 4), 1)
    paddings = dice.between(0, shape[:, None] - dice.one_of(0, 1), (len(shape), 2))
    return Call(dice.values(shape), paddings, mode=dice.one_of("REFLECT", "SYMMETRIC"))


@draws("GatherV2")
def gather(dice):
    shape = np.maximum(dice.shape(1, 4), 1)
    axis = dice.between(0, len(shape) - 1)
    batch = dice.between(0, axis)
    indices = dice.indices(shape[axis], (*shape[:batch], *dice.shape(0, 2)))
    batch_dims = dice.one_of(batch, batch - indices.ndim or batch)
    return Call(
        dice.values(shape), indices, dice.one_of(axis, axis - len(shape)), batch_dims=batch_dims
    )


def coordinates(dice):
    shape = np.maximum(dice.shape(1, 4), 1)
    depth, picks = dice.between(1, len(shape)), dice.shape(1, 2)
    return shape, dice.indices(shape[:depth], (*picks, depth)), (*picks, *shape[depth:])


@draws("GatherNd")
def gather_nd(dice):
    shape, indices, _ = coordinates(dice)
    return Call(dice.values(shape), dice.one_of(indices, *indices[:1]), **dice.policy())


@draws("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin")
def tensor_scatter(dice):
    shape, indices, updated = coordinates(dice)
    return Call(dice.values(shape), indices, dice.values(updated), **dice.policy())


@draws("ScatterNd")
def scatter_nd(dice):
    shape, indices, updated = coordinates(dice)
    return Call(indices, dice.values(updated), shape.astype(indices.dtype), **dice.policy())


@draws("SpaceToBatchND BatchToSpaceND")
def blocks(dice):
    count = dice.between(1, 3)
    shape = np.array([*dice.shape(count + 1, count + 1), *dice.shape(0, 2)], int)
    sizes, margins = dice.between(1, 3, count), dice.between(0, 2, (count, 2))
    if dice.op == "BatchToSpaceND":
        shape[0] *= sizes.prod()
    elif dice.rng.random() < 0.9:
        margins[:, 1] += -(shape[1 : count + 1] + margins.sum(1)) % sizes
    # By name they are constants. TensorFlow cannot build these nodes on inputs of unknown rank.
    name = "crops" if dice.op == "BatchToSpaceND" else "paddings"
    return Call(dice.values(shape), block_shape=sizes, **{name: margins})


@draws("SpaceToDepth DepthToSpace")
def depth(dice):
    size = dice.between(2, 3)
    factors = [1, size, size, 1] if dice.op == "SpaceToDepth" else [1, 1, 1, size**2]
    return Call(dice.values(np.multiply(dice.shape(4, 4), factors)), block_size=size)


def band(dice):
    """The shape of some matrices, `k`, the shape of those diagonals, and an alignment."""
    batch, (rows, columns) = dice.shape(0, 2), dice.between(1, 5, 2)
    low, high = sorted(dice.between(1 - rows, columns - 1, 2))
    k = dice.one_of(low, [low], [low, low]) if low == high else [low, high]
    packed = (
        *batch,
        *[high - low + 1] * int(low < high),
        min(rows + min(high, 0), columns - max(low, 0)),
    )
    align = "_".join(dice.rng.choice(["LEFT", "RIGHT"], 2))
    return (*batch, rows, columns), np.int32(k), packed, {"align": align} if "V3" in dice.op else {}


@draws("MatrixDiagV2 MatrixDiagV3")
def matrix_diag(dice):
    shape, k, packed, align = band(dice)
    sizes = (np.int32(dice.one_of(size, size, -1, size + 1)) for size in shape[-2:])
    return Call(dice.values(packed), k, *sizes, dice.values(()), **align)


@draws("MatrixDiagPartV2 MatrixDiagPartV3")
def matrix_diag_part(dice):
    shape, k, _, align = band(dice)
    return Call(dice.values(shape), k + np.int32(dice.one_of(0, 0, 1)), dice.values(()), **align)


@draws("MatrixSetDiagV2 MatrixSetDiagV3")
def matrix_set_diag(dice):
    shape, k, packed, align = band(dice)
    return Call(dice.values(shape), dice.values(packed), k, **align)


@pytest.mark.parametrize("op", DRAWS)
def test_drawn_calls(tf, load, op):
    dice, compared = Dice(op), 0
    for _ in range(ROUNDS):
        call = DRAWS[op](dice)
        want = run_theirs(tf, op, call)
        try:
            if isinstance(want, Exception):
                with pytest.raises(sdops.SdopsError):
                    next(run_ours(tf, load, op, call))
                continue
            for (got,) in run_ours(tf, load, op, call):
                np.testing.assert_array_equal(got, want[0], strict=True)
            compared += 1
        except BaseException as error:
            shown = call.map(lambda x: x if x.dtype.kind == "f" else x.tolist())
            error.add_note(f"in {shown}; TensorFlow gave {str(want)[:200]}")
            raise
    assert compared > ROUNDS / 3
