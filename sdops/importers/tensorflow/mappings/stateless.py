"""The stateless samplers. The uniform and normal ones give TensorFlow's own numbers.

A first version takes a seed, and scrambles it into the key and counter that a later one takes.
"""

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps

_UINT64 = np.dtype("uint64")
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
# TensorFlow's numbers for algorithms. Outside XLA, it too has only Philox.
_PHILOX, _AUTO_SELECT = 1, 3


def _key_and_counter(node: SourceNode, seed: Ref) -> tuple[Ref, Ref]:
    """The halves of the block that the seed numbers are the key and the counter's high half."""
    node.ignore("Tseed")
    two = node.add(np.array([2]))
    pair = node.add(call("reshape", node.add(call("cast", seed, dtype=_UINT64)), two))
    scrambler = node.add(np.array([_SCRAMBLING_KEY], _UINT64))
    block = node.add(call("philox_bits", two, scrambler, pair, dtype=_UINT64))
    key = node.add(call("gather", block, node.add(np.array([0]))))
    return key, node.add(call("multiply", block, node.add(np.array([0, 1], _UINT64))))


def philox_only(node: SourceNode, key: Ref, algorithm: Ref) -> Ref:
    """The key, once the algorithm is seen to be Philox. Only the run can tell."""
    message = "only the Philox algorithm is supported"
    check = call("check_among", algorithm, allowed=(_PHILOX, _AUTO_SELECT), message=message)
    return node.add(call("identity_n", key, node.add(check)))


@maps("StatelessRandomGetAlg")
def _get_algorithm(node: SourceNode) -> Array:
    return np.array(_PHILOX, np.int32)


@maps("StatelessRandomGetKeyCounter")
def _get_key_counter(node: SourceNode) -> Node:
    return call("identity_n", *_key_and_counter(node, *node.inputs(1)))


@maps("StatelessRandomGetKeyCounterAlg")
def _get_key_counter_algorithm(node: SourceNode) -> Node:
    state = _key_and_counter(node, *node.inputs(1))
    return call("identity_n", *state, node.add(np.array(_PHILOX, np.int32)))


def _sampler(name: str, op: str, dtype: np.dtype | None, **arguments: bool) -> None:
    """Both versions of a sampler. One with no default `dtype` takes two bounds, which give it."""
    bounds = 2 if dtype is None else 0

    def draw(node: SourceNode, *inputs: Ref) -> Node:
        chosen = node.read("dtype", "dtype", dtype)
        return call(op, *inputs, **arguments, **({} if bounds else {"dtype": chosen}))

    @maps(name)
    def from_seed(node: SourceNode) -> Node:
        shape, seed, *rest = node.inputs(2 + bounds)
        return draw(node, shape, *_key_and_counter(node, seed), *rest)

    @maps(f"{name}V2")
    def from_key(node: SourceNode) -> Node:
        shape, key, counter, algorithm, *rest = node.inputs(4 + bounds)
        return draw(node, shape, philox_only(node, key, algorithm), counter, *rest)


_sampler("StatelessRandomUniform", "philox_uniform", dtypes.FLOAT32)
_sampler("StatelessRandomUniformInt", "philox_integers", None)
_sampler("StatelessRandomUniformFullInt", "philox_bits", _UINT64)
_sampler("StatelessRandomNormal", "philox_normal", dtypes.FLOAT32)
_sampler("StatelessTruncatedNormal", "philox_normal", dtypes.FLOAT32, truncated=True)


@maps("StatelessRandomGammaV2")
def _gamma(node: SourceNode) -> Node:
    node.ignore("dtype")
    shape, seed, alpha = node.inputs(3)
    key = node.add(call("concat", *_key_and_counter(node, seed)))
    return call("keyed_gamma", shape, key, alpha)


@maps("StatelessRandomGammaV3")
def _gamma_v3(node: SourceNode) -> Node:
    node.ignore("dtype", "shape_dtype")
    shape, key, counter, _, alpha = node.inputs(5)
    return call("keyed_gamma", shape, node.add(call("concat", key, counter)), alpha)


@maps("StatelessRandomPoisson")
def _poisson(node: SourceNode) -> Node:
    node.ignore("Rtype", "Tseed")
    return call("keyed_poisson", *node.inputs(3), dtype=node.read("dtype", "dtype"))


@maps("StatelessMultinomial")
def _multinomial(node: SourceNode) -> Node:
    node.ignore("Tseed")
    dtype = node.read("output_dtype", "dtype", dtypes.INT64)
    return call("keyed_multinomial", *node.inputs(3), dtype=dtype)


@maps("StatelessShuffle")
def _shuffle(node: SourceNode) -> Node:
    x, key, counter, _ = node.inputs(4)
    return call("keyed_shuffle", x, node.add(call("concat", key, counter)))
