"""TensorFlow: eager, as a graph, and compiled by XLA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = tf.__version__

_SEED = tf.constant([7, 0])
# Left to choose, XLA takes a generator that is over ten times slower.
_ALGORITHM = "philox"
tf.random.set_seed(7)
tf.get_logger().setLevel("ERROR")


def _eager(name: str, function: Callable[..., Any], *inputs: Any) -> Idioms:
    return {name: partial(function, *map(tf.convert_to_tensor, inputs))}


def _traced(name: str, function: Callable[..., Any], *inputs: Any, xla: bool) -> Idioms:
    """Seeds and arrays are inputs, so that the result cannot be folded into a constant."""
    traced = tf.function(function, jit_compile=xla, autograph=False)
    return _eager(f"{name}, {'XLA' if xla else 'graph'}", traced, *inputs)


def _every_mode(name: str, function: Callable[..., Any], *inputs: Any) -> Idioms:
    tensors = [tf.convert_to_tensor(value) for value in inputs]
    return (
        _traced(name, function, *tensors, xla=True)
        | _eager(name, function, *tensors)
        | _traced(name, function, *tensors, xla=False)
    )


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    def draw(shape: Any, alpha: Any) -> Any:
        # The op itself: tf.random.gamma adds passes to divide by the rate and to clamp.
        return tf.raw_ops.RandomGamma(shape=shape, alpha=alpha, seed=7)

    return _eager("RandomGamma", draw, tf.constant([] if alpha.ndim else [size], tf.int32), alpha)


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    shape = tf.constant([] if rate.ndim else [size], tf.int32)
    return _eager("poisson", partial(tf.random.poisson, dtype=dtype), shape, rate)


def normal(size: int, dtype: str) -> Idioms:
    def draw(seed: Any) -> Any:
        return tf.random.stateless_normal([size], seed, dtype=dtype, alg=_ALGORITHM)

    return _every_mode("stateless_normal", draw, _SEED)


def _uniform(size: int, dtype: str, transform: Callable[[Any], Any]) -> Idioms:
    def draw(seed: Any) -> Any:
        return transform(tf.random.stateless_uniform([size], seed, dtype=dtype, alg=_ALGORITHM))

    return _every_mode("stateless_uniform", draw, _SEED)


def uniform(size: int, dtype: str) -> Idioms:
    return _uniform(size, dtype, lambda values: values)


def exponential(size: int, dtype: str) -> Idioms:
    return _uniform(size, dtype, lambda values: -tf.math.log(1 - values))


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    return _uniform(size, dtype, lambda values: tf.cast(values < p, dtype))


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    """Only gamma and Poisson draws, as TensorFlow has no sampler for most of the others."""
    if method not in ("gamma", "poisson"):
        return {}
    first = tf.constant(parameters[0], tf.float64)
    shape = tf.constant([] if first.shape.rank else [size], tf.int32)
    if method == "poisson":
        return _eager(method, partial(tf.random.poisson, shape, dtype=tf.int64), first)
    return _eager(
        method, lambda x: tf.raw_ops.RandomGamma(shape=shape, alpha=x) * parameters[1], first
    )


def multinomial(logits: Array, draws: int) -> Idioms:
    def search(scores: Any) -> Any:
        totals = tf.cumsum(tf.nn.softmax(scores), axis=1)
        return tf.searchsorted(totals, tf.random.uniform([len(logits), draws]) * totals[:, -1:])

    idioms = _eager("categorical", lambda scores: tf.random.categorical(scores, draws), logits)
    return idioms | _traced("cumsum, searchsorted", search, logits, xla=False)


def permutation(count: int) -> Idioms:
    return _eager("shuffle", tf.random.shuffle, tf.range(count, dtype=tf.int64))


def shuffle(x: Array) -> Idioms:
    return _eager("shuffle", tf.random.shuffle, x)


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    def drop(values: Any, seed: Any) -> Any:
        return tf.nn.experimental.stateless_dropout(
            values, 1 - keep_prob, seed, rng_alg=_ALGORITHM, noise_shape=noise_shape
        )

    return _every_mode("stateless_dropout", drop, x, _SEED)


dropout_bp = dropout


def _reduction(reduction: str, count: int, is_sorted: bool) -> Callable[[Any, Any], Any]:
    if is_sorted:
        return partial(getattr(tf.math, f"segment_{reduction}"))
    return partial(getattr(tf.math, f"unsorted_segment_{reduction}"), num_segments=count)


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    inputs = tf.constant(data), tf.constant(ids)
    # XLA must know the number of segments, so it takes only the unsorted op.
    unsorted = _reduction(reduction, count, False)
    idioms = _traced("unsorted", unsorted, *inputs, xla=True) | _eager(
        "unsorted", unsorted, *inputs
    )
    if is_sorted:
        return _eager("sorted", _reduction(reduction, count, True), *inputs) | idioms
    return idioms


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    inputs = values, index, upstream = tf.constant(data), tf.constant(ids), tf.constant(grad)

    def backward(is_sorted: bool, values: Any, index: Any, upstream: Any) -> Callable[[], Any]:
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(values)
            result = _reduction(reduction, count, is_sorted)(values, index)
        return partial(tape.gradient, result, values, upstream)

    # A tape keeps the forward pass. XLA repeats whatever part of it the gradient needs.
    return _traced("gradient", lambda *tensors: backward(False, *tensors)(), *inputs, xla=True) | {
        "kept tape": backward(is_sorted, values, index, upstream)
    }


def inverse(x: Array) -> Idioms:
    return _eager("inv", tf.linalg.inv, x)


def lu(x: Array) -> Idioms:
    return _eager("lu", tf.linalg.lu, x)


def solve(a: Array, b: Array) -> Idioms:
    return _eager("solve", tf.linalg.solve, a, b)


def triangular_solve(a: Array, b: Array) -> Idioms:
    return _eager("triangular_solve", tf.linalg.triangular_solve, a, b)


def cholesky(x: Array) -> Idioms:
    return _eager("cholesky", tf.linalg.cholesky, x)


def matmul(a: Array, b: Array) -> Idioms:
    return _eager("matmul", tf.matmul, a, b)


def determinant(x: Array) -> Idioms:
    return _eager("det", tf.linalg.det, x)


def gamma_grad(alpha: Array, sample: Array) -> Idioms:
    def call(alpha: Any, sample: Any) -> Any:
        return tf.raw_ops.RandomGammaGrad(alpha=alpha, sample=sample)

    return _eager("RandomGammaGrad", call, alpha, sample)


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Idioms:
    name = f"tensor_scatter_nd_{'update' if how == 'upd' else how}"
    return _eager(name, getattr(tf, name), ref, indices[:, None], updates)


def histogram(x: Array, bins: int) -> Idioms:
    def call(values: Any) -> Any:
        return tf.histogram_fixed_width(
            values, [tf.reduce_min(values), tf.reduce_max(values)], bins
        )

    return _eager("histogram_fixed_width", call, x)


def suppression(boxes: Array, scores: Array, most: int) -> Idioms:
    return _eager("non_max_suppression", tf.image.non_max_suppression, boxes, scores, most)
