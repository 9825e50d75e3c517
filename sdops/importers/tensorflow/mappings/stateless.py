"""The stateless samplers. The uniform and normal ones give TensorFlow's own numbers.

The first version of each op takes a seed, and scrambles it into the key and counter that later
versions take.
"""

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value

_UINT64 = np.dtype("uint64")
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
# TensorFlow's codes for random algorithms. Only Philox is supported, as in TensorFlow without XLA.
_PHILOX, _AUTO_SELECT = 1, 3


def _key_and_counter(node: SourceNode, seed: Value) -> tuple[Value, Value]:
    """Returns the Philox key and counter that TensorFlow derives from a seed.

    The seed is the counter for one block of random bits under a fixed key. The two halves of that
    block are the new key and the high half of the new counter.
    """
    node.ignore("Tseed")
    op, two = node.emit, node.emit.constant(np.array([2]))
    pair = op("reshape", op("cast", seed, dtype=_UINT64), two)
    block = op("philox_bits", two, np.array([_SCRAMBLING_KEY], _UINT64), pair, dtype=_UINT64)
    return op("gather", block, np.array([0])), block * np.array([0, 1], _UINT64)


def philox_only(node: SourceNode, key: Value, algorithm: Value) -> Value:
    """Returns `key`, made to depend on a run-time check that `algorithm` selects Philox.

    The algorithm is an input tensor, so its value is not known at import.
    """
    message = "only the Philox algorithm is supported"
    check = node.emit("check_among", algorithm, allowed=(_PHILOX, _AUTO_SELECT), message=message)
    return node.emit("identity_n", key, check)


@maps("StatelessRandomGetAlg")
def _get_algorithm(node: SourceNode) -> Array:
    return np.array(_PHILOX, np.int32)


@maps("StatelessRandomGetKeyCounter")
def _get_key_counter(node: SourceNode) -> Value:
    return node.emit("identity_n", *_key_and_counter(node, *node.inputs(1)))


@maps("StatelessRandomGetKeyCounterAlg")
def _get_key_counter_algorithm(node: SourceNode) -> Value:
    state = _key_and_counter(node, *node.inputs(1))
    return node.emit("identity_n", *state, np.int32(_PHILOX))


def _map_sampler(name: str, op: str, dtype: np.dtype | None, **arguments: bool) -> None:
    """Maps the stateless random op `name`, and its V2 form, to our `op`.

    `dtype` is the default dtype of the output. If it is None, the op takes a lower and an upper
    bound as inputs, and the output has their dtype.
    """
    bounds = 2 if dtype is None else 0

    def draw(node: SourceNode, *inputs: Value) -> Value:
        chosen = node.read("dtype", "dtype", dtype)
        return node.emit(op, *inputs, **arguments, **({} if bounds else {"dtype": chosen}))

    @maps(name)
    def from_seed(node: SourceNode) -> Value:
        shape, seed, *rest = node.inputs(2 + bounds)
        return draw(node, shape, *_key_and_counter(node, seed), *rest)

    @maps(f"{name}V2")
    def from_key(node: SourceNode) -> Value:
        shape, key, counter, algorithm, *rest = node.inputs(4 + bounds)
        return draw(node, shape, philox_only(node, key, algorithm), counter, *rest)


_map_sampler("StatelessRandomUniform", "philox_uniform", dtypes.FLOAT32)
_map_sampler("StatelessRandomUniformInt", "philox_integers", None)
_map_sampler("StatelessRandomUniformFullInt", "philox_bits", _UINT64)
_map_sampler("StatelessRandomNormal", "philox_normal", dtypes.FLOAT32)
_map_sampler("StatelessTruncatedNormal", "philox_normal", dtypes.FLOAT32, truncated=True)


@maps("StatelessRandomGammaV2")
def _gamma(node: SourceNode) -> Value:
    node.ignore("dtype")
    shape, seed, alpha = node.inputs(3)
    key = node.emit("concat", *_key_and_counter(node, seed))
    return node.emit("keyed_gamma", shape, key, alpha)


@maps("StatelessRandomGammaV3")
def _gamma_v3(node: SourceNode) -> Value:
    node.ignore("dtype", "shape_dtype")
    shape, key, counter, _, alpha = node.inputs(5)
    return node.emit("keyed_gamma", shape, node.emit("concat", key, counter), alpha)


@maps("StatelessRandomPoisson")
def _poisson(node: SourceNode) -> Value:
    node.ignore("Rtype", "Tseed")
    return node.emit("keyed_poisson", *node.inputs(3), dtype=node.read("dtype", "dtype"))


@maps("StatelessMultinomial")
def _multinomial(node: SourceNode) -> Value:
    node.ignore("Tseed")
    dtype = node.read("output_dtype", "dtype", dtypes.INT64)
    return node.emit("keyed_multinomial", *node.inputs(3), dtype=dtype)


@maps("StatelessShuffle")
def _shuffle(node: SourceNode) -> Value:
    x, key, counter, _ = node.inputs(4)
    return node.emit("keyed_shuffle", x, node.emit("concat", key, counter))
