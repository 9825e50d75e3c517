"""An unknown batch size does not hide the other sizes from shape arithmetic."""

import numpy as np
import pytest

import sdops
from sdops.core.spec import compatible


def flattened(op, x, sizes, other):
    return op("reshape", x, op("stack", sizes[0], np.int64(-1)))


def flattened_by_another_size(op, x, sizes, other):
    return op("reshape", x, op("stack", other, np.int64(-1)))


def split_into_heads(op, x, sizes, other):
    leading = op("slice", op("shape_of", x), [0], [2])
    return op("reshape", x, op("concat", leading, [2, 3]))


def worked_out(op, x, sizes, other):
    return op("fill", op("cast", op("stack", other, op("add", *sizes[1:])), dtype="int32"), 1.0)


def gathered(op, x, sizes, other):
    return op("broadcast_to", 1.0, op("gather", op("shape_of", x), [2, 0, 1]))


def chosen_in_the_run(op, x, sizes, other):
    return op("fill", op("stack", op("gather", op("shape_of", x), other), sizes[1]), 1.0)


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (flattened, (None, 24)),
        (flattened_by_another_size, (None, None)),
        (split_into_heads, (None, 4, 2, 3)),
        (worked_out, (None, 10)),
        (gathered, (6, None, 4)),
        (chosen_in_the_run, (None, 4)),
    ],
)
def test_the_inferred_shape(build, shape):
    builder = sdops.GraphBuilder()
    x, other = builder.input("x", (None, 4, 6)), builder.input("other", (), "int64")
    sizes = builder.op("unstack", builder.op("shape_of", x), count=3)
    graph = builder.build({"y": build(builder.op, x, sizes, other)})
    assert graph.outputs["y"].shape == shape
    assert compatible(shape, graph.run({"x": np.ones((5, 4, 6)), "other": 2})["y"].shape)
