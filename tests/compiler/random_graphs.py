"""Seeded random graphs whose inputs have unknown sizes, and series of feeds for them.

A graph is grown while it is run op by op at one set of sizes, so it is valid at least there.
"""

import random
from typing import NamedTuple

import numpy as np

import sdops
from sdops import SdopsError, Spec
from sdops.registry.dispatch import unpack

_MAX_ELEMENTS = 4000
_ARITHMETIC = ("add", "subtract", "multiply", "floordiv", "divide", "mod", "minimum", "maximum")


@sdops.declare
def drop_last(x: Spec) -> Spec:
    """`x` without its last row. As a user's op, it must see only ints and None."""
    if not x.shape:
        return Spec(x.shape, x.dtype)
    assert all(size is None or type(size) is int for size in x.shape)
    rows = x.shape[0]
    return Spec((rows and rows - 1, *x.shape[1:]), x.dtype)


@sdops.helper("drop_last", "cpu")
def drop_last_on_cpu(x):
    return x[:-1] if x.ndim else x


class Value(NamedTuple):
    """A tensor, with its array at the sizes that the graph is grown at."""

    tensor: object
    array: np.ndarray
    # False if it may be rounded, so that comparing or truncating it could go either way.
    is_exact: bool = True


class RandomGraph:
    """A graph of `steps` steps. Its floats are small whole numbers until an op rounds."""

    def __init__(self, seed, steps=10):
        self.seed, self.rng, self.builder = seed, random.Random(seed), sdops.GraphBuilder()
        rng = self.rng
        self.sizes = {"b": rng.randint(2, 3), "n": rng.randint(4, 7)}
        self.sizes["m"] = rng.choice([self.sizes["n"], 5, 8])
        self.inputs = {
            "x": (rng.choice([("b", "n", 4), ("b", "n", "m"), ("b", "n", "m", 3)]), "float32"),
            "y": (rng.choice([("n", 4), ("b", "m", 4), ("n", "m"), ("m",)]), "float32"),
            "i": (rng.choice([("b", "n"), ("m",)]), rng.choice(["int32", "int64"])),
            "k": ((), "int64"),
        }
        self.values = []
        for name, array in self.feeds(self.sizes).items():
            form, dtype = self.inputs[name]
            shape = [None if type(each) is str else each for each in form]
            self.values.append(Value(self.builder.input(name, shape, dtype), array))
        self.count, self.read = self.values.pop(), set()
        self.given = list(self.values)
        while len(self.values) < len(self.given) + steps:
            x = rng.choice(self.values[-3:] if rng.random() < 0.7 else self.values)
            try:
                y = rng.choice(_STEPS)(self, x, rng.randrange(x.array.ndim))
            except SdopsError:
                continue
            if y is not None and y.array.ndim and 0 < y.array.size <= _MAX_ELEMENTS:
                self.read.add(x.tensor)
                self.values.append(y)

    def build(self):
        """Returns a new Graph, whose outputs are the tensors that no step has read."""
        made = self.values[len(self.given) :]
        ends = [x.tensor for x in made if x.tensor not in self.read]
        return self.builder.build({f"out{at}": x for at, x in enumerate(ends)})

    def feeds(self, sizes, stray=None):
        """Returns arrays of these sizes. The input named `stray` gets other sizes."""
        rng, feeds = np.random.default_rng([self.seed, *sizes.values()]), {}
        for name, (form, dtype) in self.inputs.items():
            shape = [sizes[x] + (name == stray) if type(x) is str else x for x in form]
            feeds[name] = np.asarray(rng.integers(-2 * (dtype == "float32"), 3, shape), dtype)
        return feeds | {"k": np.array(sizes["m"] - sizes["b"], "int64")}

    def series(self):
        """Returns feeds whose sizes coincide and differ, are 0 and 1, and repeat."""
        rng, own = random.Random(self.seed), self.sizes
        sizes = [dict.fromkeys(own, 4), own, dict.fromkeys(own, 2), dict.fromkeys(own, 1)]
        sizes += [own | {rng.choice("bnm"): size} for size in (0, 1)]
        sizes += [{name: size + more for name, size in own.items()} for more in (1, 2)]
        sizes += [own | {"n": 19, "m": 19}, own | {"n": rng.randint(2, 40), "b": 5}, own]
        return [*map(self.feeds, sizes), self.feeds(own, stray=rng.choice("xyi"))]

    def op(self, name, *inputs, rounds=False, output=0, **arguments):
        """Adds a node, unless the op refuses the arrays at hand."""
        arrays, tensors = ([x[at] if type(x) is Value else x for x in inputs] for at in (1, 0))
        with np.errstate(all="ignore"):
            array = unpack(sdops.execute(name, *arrays, **arguments))[output]
        tensor = unpack(self.builder.op(name, *tensors, **arguments))[output]
        is_exact = not rounds and all(x.is_exact for x in inputs if type(x) is Value)
        return Value(tensor, array, is_exact or array.dtype.kind != "f")

    def pick(self, *choices):
        return self.rng.choice(choices)

    def other(self, like):
        """Returns some tensor, in the dtype of `like`."""
        x = self.rng.choice([x for x in self.values if x.is_exact or _is_float(like)])
        return self.op("cast", x, dtype=like.array.dtype)

    def floats(self, x):
        return x if _is_float(x) else self.op("cast", x, dtype="float32")

    def weights(self, *shape):
        return np.float32(self.rng.choices([-1, 0, 1], k=np.prod(shape))).reshape(shape)

    def size(self, x, axis):
        return self.op("gather", self.op("shape_of", x), axis)

    def some_size(self):
        """Returns an int64 scalar that is computed from sizes, or from the input `k`."""
        x = self.rng.choice(self.values)
        size = self.pick(self.count, *[self.size(x, self.rng.randrange(x.array.ndim))] * 4)
        if self.rng.random() < 0.4:
            return size
        name = self.pick(*_ARITHMETIC)
        return self.op(name, size, self.some_size() if self.rng.random() < 0.4 else self.pick(2, 3))

    def vector(self, entries):
        return self.op("stack", *(x if type(x) is Value else np.int64(x) for x in entries))

    def along(self, x, axis, entry, others):
        """Returns a vector with `entry` for one axis of x."""
        return self.vector([entry if at == axis else others for at in range(x.array.ndim)])


def _is_float(x):
    return x.array.dtype.kind == "f"


def _unary(g, x, _):
    name = g.pick("negative", "abs", "relu", "tanh", "sigmoid", "identity")
    return g.op(name, x, rounds=name in ("tanh", "sigmoid"))


def _binary(g, x, axis):
    y = g.pick(g.other(x), g.other(x), g.op("reduce_max", x, [axis], keep_dims=True))
    return g.op(g.pick("add", "subtract", "multiply", "maximum"), x, y)


def _with_a_size(g, x, _):
    return g.op("add", x, g.op("cast", g.some_size(), dtype=x.array.dtype))


def _mask(g, x, _):
    if not x.is_exact:
        return None
    mask = g.op(g.pick("less", "greater_equal", "equals"), x, g.pick(1, g.other(x)))
    return g.pick(mask, g.op("select", mask, x, g.other(x)))


def _cast(g, x, _):
    return (
        g.op("cast", x, dtype=g.pick("float32", "int32", "int64", "bool")) if x.is_exact else None
    )


def _transpose(g, x, _):
    return g.op("transpose", x, g.rng.sample(range(x.array.ndim), x.array.ndim))


def _reshape(g, x, axis):
    sizes = [g.size(x, at) for at in range(x.array.ndim)]
    before, size, after = sizes[:axis], sizes[axis], sizes[axis + 1 :]
    shape = g.pick(
        [*before, -1, *after[1:]],
        [*before, g.op("floordiv", size, 2), 2, *after],
        [*before, 1, size, *after],
        [g.some_size(), -1],
        sizes[::-1],
    )
    return g.op("reshape", x, g.vector(shape)) if len(shape) < 6 else None


def _slice(g, x, axis):
    if g.rng.random() < 0.3:
        begin, size = g.pick((g.some_size(), -1), (1, g.some_size()))
        return g.op("slice", x, g.along(x, axis, begin, 0), g.along(x, axis, size, -1))
    step = g.pick(1, 1, 2, 3, -1, -2, g.count)
    begin, end = (g.pick(n, n, 1, -2, g.some_size()) for n in (0, 2**63 - 1))
    begin, end = (end, begin) if step in (-1, -2) else (begin, end)
    bounds = (g.along(x, axis, *each) for each in ((begin, 0), (end, 2**63 - 1), (step, 1)))
    return g.op("strided_slice", x, *bounds, shrink_axis_mask=g.pick(0, 0, 0, 1 << axis))


def _pad(g, x, axis):
    ends = (g.along(x, axis, g.pick(0, 1, 2, g.some_size()), 0) for _ in range(2))
    mode = g.pick("constant", "constant", "reflect", "edge")
    return g.op("pad", x, g.op("stack", *ends, axis=1), mode=mode)


def _tile(g, x, axis):
    return g.op("tile", x, g.along(x, axis, g.pick(2, g.some_size()), 1))


def _create(g, x, axis):
    return g.pick(
        lambda: g.op("range", np.int64(0), g.size(x, axis)),
        lambda: g.op("range", g.some_size(), g.some_size(), np.int64(g.pick(1, 2, -1))),
        lambda: g.op("fill", g.vector([g.some_size(), g.size(x, -1)]), np.float32(2)),
        lambda: g.op("broadcast_to", x, g.op("concat", [2], g.op("shape_of", x))),
    )()


def _join(g, x, axis):
    return g.pick(
        lambda: g.op("concat", x, g.pick(x, g.other(x), g.other(x)), axis=axis),
        lambda: g.op("stack", x, g.pick(x, g.other(x)), axis=axis),
        lambda: g.op("split", x, axis, count=2, output=1),
        lambda: g.op("split_v", x, g.vector([g.some_size(), -1]), axis, output=g.pick(0, 1)),
        lambda: g.op("reverse", x, [axis]),
    )()


def _gather(g, x, axis):
    indices = g.pick(g.given[2], [1, 0], g.op("subtract", g.size(x, axis), 1))
    return g.op("gather", x, indices, g.pick(axis, axis, g.count))


def _reduce(g, x, axis):
    name = g.pick("reduce_sum", "reduce_max", "reduce_mean", "argmax", "cumsum")
    if name in ("argmax", "cumsum"):
        return g.op(name, x, axis) if x.is_exact else None
    axes = g.pick([axis], [0, -1], g.count)
    return g.op(name, x, axes, keep_dims=g.pick(False, True), rounds=name == "reduce_mean")


def _normalize(g, x, axis):
    if g.rng.random() < 0.5:
        return g.op("softmax", g.floats(x), axis=g.pick(axis, -1), rounds=True)
    return g.op("layer_norm", g.floats(x), axes=[g.pick(axis, -1)], epsilon=0.5, rounds=True)


def _matmul(g, x, _):
    x = g.floats(x)
    y = g.pick(x, g.other(x), g.weights(g.pick(3, 17), x.array.shape[-1]))
    return g.op("matmul", x, y, transpose_b=g.pick(True, True, False))


def _window(g, x, _):
    x, rank, first = g.floats(x), x.array.ndim - 2, g.pick(False, False, True)
    if rank not in (1, 2):
        return None
    kernel, strides = ([g.pick(1, 2, 3) for _ in range(rank)] for _ in range(2))
    options = g.pick({}, {"padding": "same"}, {"pads": [1]}) | {"channels_first": first}
    if (name := g.pick("conv", "conv", "depthwise_conv", "max_pool", "avg_pool")).endswith("conv"):
        filters = g.pick(1, 4) if name == "conv" else 1
        weights = g.weights(*kernel, x.array.shape[1 if first else -1], filters)
        return g.op(name, x, weights, strides=strides, **options)
    kernel, ceil_mode = [max(each, 2) for each in kernel], g.pick(False, True)
    return g.op(name, x, kernel, strides, ceil_mode=ceil_mode, rounds=name == "avg_pool", **options)


def _by_data(g, x, _):
    if not x.is_exact:
        return None
    flat = g.op("reshape", x, [-1])
    return g.pick(
        lambda: g.op("Where", x),
        lambda: g.op("unique", flat),
        lambda: g.op("gather", flat, g.op("Where", flat)),
    )()


def _user_op(g, x, _):
    return g.op("drop_last", x)


def _branch(g, x, axis):
    def graph(make):
        inner = sdops.GraphBuilder()
        return inner.build(make(inner, inner.input("x", [None] * x.array.ndim, x.array.dtype)))

    predicate = g.op(g.pick("greater", "equals"), g.some_size(), g.pick(4, g.some_size()))
    doubled = graph(lambda inner, x: inner.op("concat", x, x, axis=axis))
    mirrored = graph(lambda inner, x: inner.op("reverse", x, [axis]))
    tensor = g.builder.op(
        "if_else", predicate.tensor, x.tensor, then_branch=doubled, else_branch=mirrored
    )
    array = np.concatenate([x.array] * 2, axis) if predicate.array else np.flip(x.array, axis)
    return Value(unpack(tensor)[0], array, x.is_exact)


_STEPS = (
    *(_unary, _with_a_size, _mask, _cast, _pad, _tile, _create, _gather, _normalize),
    *(_by_data, _user_op, _branch),
    *(_binary, _transpose, _reshape, _slice, _join, _reduce, _matmul, _window) * 2,
)
