"""The lowerings that move, make, reduce or scan arrays, on unknown sizes and strided inputs."""

import re

import numpy as np
import pytest

import sdops
from sdops.compiler import folding
from sdops.core import dtypes
from tests.executor.support import (
    Sketch,
    assert_all_compiled,
    assert_close,
    plans_of,
    run_portable,
)

# Short and long rows, with and without a tail, and in the last case several units of work.
SHAPES = [(3, 4, 6), (2, 2, 2), (5, 3, 16), (4, 38, 70)]


class Unsized(Sketch):
    """A Sketch whose inputs have unknown sizes. `makers` draw them, given one of SHAPES."""

    def __init__(self, dtype):
        super().__init__(dtype)
        self.makers = {}

    def drawn(self, make, shape=None):
        name, sample = f"x{len(self.makers)}", make(*SHAPES[0])
        self.makers[name] = make
        return self.builder.input(name, shape or (None,) * sample.ndim, sample.dtype)

    def values(self, *shape):
        numbers = self.rng.normal(size=shape)
        if self.dtype == "bool":
            return numbers > -1
        if self.dtype in dtypes.INTEGERS:
            return (numbers * 100).astype(int).astype(self.dtype)
        return numbers.astype(dtypes.as_dtype(self.dtype))

    def plain(self, last=None):
        return self.drawn(lambda a, b, c: self.values(a, b, last or c), (None, None, last))

    def strided(self):
        """Returns an array of one of SHAPES, which is transposed and reversed in memory."""
        stored = self.drawn(lambda a, b, c: self.values(c, a, b))
        return self.reverse(self.transpose(stored, [1, 2, 0]), [1])

    def indices(self, shape, low, high, dtype="int64"):
        """Returns integers. The first three arguments are functions of the sizes."""
        return self.drawn(
            lambda *sizes: self.rng.integers(low(*sizes), high(*sizes), shape(*sizes)).astype(dtype)
        )

    def check(self, outputs, exactly=True):
        graph, plain = self.builder.build(outputs), self.builder.build(outputs)
        for sizes in SHAPES:
            feeds = {name: make(*sizes) for name, make in self.makers.items()}
            profile = graph.profile(feeds)
            assert_all_compiled(profile.records)
            for name, want in run_portable(plain, feeds).items():
                got = profile.results[name]
                assert (got.shape, got.dtype) == (want.shape, want.dtype), name
                if exactly:
                    assert got.tobytes() == want.tobytes(), name
                else:
                    assert_close(got, want)
        assert len(plans_of(graph)) == 1


def gathers(s):
    x, plain = s.strided(), s.plain()
    rows = s.indices(lambda a, b, c: (c, 3), lambda a, b, c: -2, lambda a, b, c: 2, "int32")
    each = s.indices(lambda a, b, c: (a, c), lambda *_: 0, lambda a, b, c: b, "uint8")
    one = s.indices(lambda *_: (), lambda *_: 0, lambda a, b, c: c)
    return [
        *(s.gather(x, rows, axis, wrap_negative=True) for axis in range(3)),
        s.gather(plain, rows, wrap_negative=True),
        s.gather(s.plain(3), rows, 1, wrap_negative=True),
        s.gather(plain, each, batch_dims=1),
        s.gather(x, one, 2),
        s.gather(x, -1, 1, wrap_negative=True),
    ]


def gathers_and_scatters_by_coordinates(s):
    x, plain = s.strided(), s.plain()
    pairs = s.drawn(lambda a, b, c: s.rng.integers(-2, 2, (a, 9, 2)), (None, 9, 2))
    wild = s.indices(lambda *sizes: sizes, lambda a, b, c: -2 * b, lambda a, b, c: 2 * b)
    updates = s.drawn(lambda a, b, c: s.values(a, 9, c), (None, 9, None))
    return [
        s.gather_nd(plain, pairs, wrap_negative=True),
        s.gather_nd(x, pairs, batch_dims=1, ignore_bad_indices=True),
        s.gather_elements(x, wild, axis=1, wrap_negative=True, ignore_bad_indices=True),
        s.scatter_nd_update(x, pairs, updates, wrap_negative=True),
        s.scatter_elements(plain, wild, x, axis=1, ignore_bad_indices=True),
    ]


def joins(s):
    x, plain = s.strided(), s.plain()
    return [
        *(s.stack(x, plain, axis=axis) for axis in (0, -1)),
        s.concat(s.plain(1), s.plain(3), axis=2),
        s.tile(x, [2, 1, 3]),
    ]


def pads(s):
    x, value = s.strided(), s.drawn(lambda *_: s.values(1).reshape(()))
    modes = "constant", "reflect", "symmetric", "edge", "wrap"
    return [
        *(s.pad(x, [[5, 0], [1, 7]], value, [0, -1], mode=mode) for mode in modes),
        s.pad(x, [[-1, 2], [0, 0], [3, -1]], mode="reflect", allow_cropping=True),
        s.mirror_pad(x, [[1, 1], [0, 0], [1, 0]]),
    ]


def blocks(s):
    x = s.transpose(
        s.drawn(lambda a, b, c: s.values(a, 8, b, c), (None, 8, None, None)), [0, 1, 3, 2]
    )
    outputs = []
    for order, other in (("block_major", "channel_major"), ("channel_major", "block_major")):
        space = s.depth_to_space(x, block_size=2, channels_first=True, order=order)
        last = s.transpose(space, [0, 2, 3, 1])
        outputs += space, s.space_to_depth(last, block_size=2, order=other)
    return outputs


def masks(s):
    x, value = s.strided(), s.drawn(lambda *_: s.values(1).reshape(()))
    shape = s.shape_of(x)
    lengths = s.indices(lambda a, b, c: a, lambda *_: 0, lambda a, b, c: b + 1)
    wild = s.indices(lambda a, b, c: (a, b), lambda a, b, c: -2 * c, lambda a, b, c: 2 * c, "int16")
    return [
        s.fill(shape, value),
        s.zeros_as(x),
        s.ones_as(x),
        s.onehot(wild, s.gather(shape, 2), value, axis=1, wrap_negative=True),
        s.sequence_mask(wild, s.gather(shape, 2), dtype=s.dtype),
        s.matrix_band_part(x, 1, -1),
        s.matrix_band_part(x, 0, 2),
        s.reverse_sequence(x, lengths),
    ]


@pytest.mark.parametrize(
    "build", [gathers, gathers_and_scatters_by_coordinates, joins, pads, blocks, masks]
)
def test_copies_are_exact(build, compiling):
    s = Unsized("float32")
    s.check(build(s))


@pytest.mark.parametrize(
    ("build", "dtype"),
    [(masks, "bool"), (masks, "float16"), (gathers_and_scatters_by_coordinates, "int8")],
)
def test_copies_of_other_dtypes(build, dtype, compiling):
    s = Unsized(dtype)
    s.check(build(s))


def test_a_gather_applies_the_ops_that_follow_it(compiling):
    s = Unsized("float32")
    rows = s.indices(lambda a, b, c: c, lambda *_: 0, lambda *_: 2)
    x = s.plain()
    s.check([s.abs(s.gather(x, at, axis)) for at, axis in ((rows, 0), (rows, 2), (1, 1))])


def test_a_range_of_unknown_length(compiling):
    s = Unsized("float32")
    size = s.size(s.plain())
    s.check([s.range(0, size), s.range(size, -1, -3)])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_range_of_floats_rounds_as_the_body_does(dtype, compiling, monkeypatch):
    monkeypatch.setattr(folding, "_FOLDED_BYTES", 0)
    s, bounds = Sketch(), np.array([0.3, 900, 0.1], dtype)
    np.testing.assert_array_equal(s.run_compiled(s.range(*bounds)), sdops.execute("range", *bounds))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_scans_are_exact(dtype, compiling):
    s = Unsized(dtype)
    x = s.strided()
    s.check(
        [
            s.cumsum(x),
            s.cumsum(x, 0, reverse=True),
            s.cumsum(x, 1, exclusive=True, reverse=True),
            s.cumprod(x, 2, exclusive=True),
        ]
    )


@pytest.mark.parametrize(
    ("dtype", "ops"),
    [
        ("float32", ["sum", "mean", "max", "min", "prod", "norm2"]),
        ("int8", ["sum", "mean", "max", "prod"]),
        ("uint32", ["mean", "min"]),
        ("int32", ["norm2"]),
        ("float16", ["mean"]),
        ("bool", ["any", "all"]),
    ],
)
def test_reductions(dtype, ops, compiling):
    s = Unsized(dtype)
    x, outputs = s.strided(), []
    for op in ops:
        reduce = getattr(s, f"reduce_{op}")
        outputs += reduce(x, [1, 2]), reduce(x, [0], keep_dims=True), reduce(s.plain(1), [2])
    s.check(outputs, exactly=False)


def test_reductions_of_short_and_wide_lines(compiling):
    s = Unsized("float32")
    wide = s.plain(70)
    s.check(
        [
            s.reduce_sum(s.plain(3), [2]),
            s.reduce_mean(wide, [0, 1]),
            s.sum_as(wide, s.drawn(lambda a, b, c: s.values(b, 1), (None, 1))),
        ],
        exactly=False,
    )


def test_a_long_strided_sum_is_accurate(compiling):
    s = Sketch()
    y = s.reduce_sum(s.feed(np.full((2**17, 2), 0.1, "float32")), [0])
    np.testing.assert_allclose(s.run_compiled(y), 2**17 * 0.1, rtol=1e-6)


def test_the_first_extreme_wins_and_nan_never_does(compiling):
    s = Unsized("float32")
    choices = np.float32([-np.inf, np.nan, np.nan, 0, 1, np.inf])
    x = s.drawn(lambda *sizes: s.rng.choice(choices, sizes))
    s.check([s.argmax(x, 2), s.argmin(x, 1, dtype="int32"), s.argmax(s.transpose(x))])


def test_an_axis_may_be_computed(compiling):
    s = Sketch()
    axis = s.abs(s.feed(np.array(-1)))
    s.checked(s.cumsum(s.abs(s.input(3, 4)), axis), s.argmax(s.input(5), s.subtract(axis, 1)))


BAD_CALLS = {
    "gather": lambda s, x, at: s.gather(x, at, 1),
    "gather_nd": lambda s, x, at: s.gather_nd(x, at),
    "gather_elements": lambda s, x, at: s.gather_elements(x, s.reshape(at, [2, 1])),
    "scatter_nd_update": lambda s, x, at: s.scatter_nd_update(x, at, np.float32(1)),
    "scatter_elements": lambda s, x, at: s.scatter_elements(x, s.reshape(at, [1, 2]), [[1.0, 2]]),
    "reverse_sequence": lambda s, x, at: s.reverse_sequence(x, at),
}


@pytest.mark.parametrize("op", BAD_CALLS)
def test_a_bad_index_raises_the_ops_own_error(op, compiling):
    s = Sketch()
    indices = np.array([1, 0])
    y = BAD_CALLS[op](s, s.input(2, 3), s.feed(indices))
    s.run_compiled(y)
    for indices[1] in (-1, 4, 2**63 - 1, -(2**63)):
        with pytest.raises(ValueError) as plain:
            s.run(y, optimize=False)
        with pytest.raises(ValueError, match=re.escape(str(plain.value))):
            s.run(y)
