import itertools

import numpy as np
import pytest

from sdops import SdopsError, Spec
from sdops.core import shapes
from sdops.core.spec import compatible


def test_a_spec_is_compared_and_shown_by_shape_and_dtype():
    assert Spec([None, np.int8(2)], np.float32) == Spec((None, 2), "float32")
    assert Spec((None,), "int32", [1, 2]) == Spec((2,), "int32") != Spec((2,), "int64")
    shown = [str(Spec(shape, "int8")) for shape in (None, (), (None, 2))]
    assert shown == ["int8[...]", "int8[]", "int8[?, 2]"]


@pytest.mark.parametrize(
    "arguments", [(3, "int8"), ((1.5,), "int8"), ((-1,), "int8"), ((), "M8"), ((2,), "int8", [1])]
)
def test_a_wrong_spec_is_refused(arguments):
    with pytest.raises(SdopsError):
        Spec(*arguments)


def test_broadcasting_partly_known_shapes_never_contradicts_numpy():
    known = [shape for rank in range(3) for shape in itertools.product((0, 1, 2), repeat=rank)]

    def vaguer(shape):
        return itertools.product(*[(size, None) for size in shape])

    for first, second in itertools.product(known, repeat=2):
        try:
            expected = np.broadcast_shapes(first, second)
        except ValueError:
            with pytest.raises(SdopsError, match="do not broadcast"):
                shapes.broadcast(first, second)
            continue
        assert shapes.broadcast(first, second) == expected
        for pair in itertools.product(vaguer(first), vaguer(second)):
            assert compatible(shapes.broadcast(*pair), expected)


def test_merging_keeps_all_that_is_known():
    assert shapes.merge("x and y", (None, 2), (3, None)) == (3, 2)
    assert shapes.merge("x and y", None, (3,)) == (3,)
    with pytest.raises(SdopsError, match=r"x and y must match, got \[\?, 2\] and \[3\]"):
        shapes.merge("x and y", (None, 2), (3,))
