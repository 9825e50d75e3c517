"""Mappings for the stateful random ops.

The distributions are TensorFlow's, but the numbers drawn are different.
"""

from sdops.core import dtypes, seeds
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename
from sdops.importers.tensorflow.values import Value


def _seeded(node: SourceNode, draw: Value) -> Value:
    """Returns the random call `draw`, seeded by the node's `seed` and `seed2` unless both are 0.

    As in TensorFlow, a pair of seeds fixes a sequence of draws, which restarts each time the model
    is loaded.
    """
    seed, seed2 = node.read("seed", "int", 0), node.read("seed2", "int", 0)
    if not (seed or seed2):
        return draw
    # Nodes with the same seeds share a random stream, and so draw the same numbers. Other streams
    # are named after their nodes, and cannot clash with this one because no node's name has a
    # space.
    stream = f"seeds {seed} {seed2}"
    return draw.amended(stream=stream, stream_seed=seeds.derive(seed, stream))


def _map_sampler(names: str, op: str, inputs: int, **arguments: Attribute) -> None:
    """Map these TensorFlow samplers to `op`, as `rename` does, and apply their seeds."""

    @maps(names)
    def mapping(node: SourceNode) -> Value:
        values = {name: node.read(*attribute) for name, attribute in arguments.items()}
        return _seeded(node, node.emit(op, *node.inputs(inputs), **values))


_DTYPE = Attribute("dtype", "dtype")

_map_sampler("RandomUniform", "randomuniform", 1, dtype=_DTYPE)
_map_sampler("RandomUniformInt", "randomuniform", 3, dtype=Attribute("Tout", "dtype"))
_map_sampler("RandomStandardNormal", "random_normal", 1, dtype=_DTYPE)
_map_sampler("TruncatedNormal", "random_truncated_normal", 1, dtype=_DTYPE)
_map_sampler("RandomGamma", "random_gamma", 2)
_map_sampler("RandomPoisson", "random_poisson", 2, dtype=_DTYPE)
_map_sampler(
    "RandomPoissonV2", "random_poisson", 2, dtype=Attribute("dtype", "dtype", dtypes.INT64)
)
_map_sampler(
    "Multinomial", "random_multinomial", 2, dtype=Attribute("output_dtype", "dtype", dtypes.INT64)
)
_map_sampler("RandomShuffle", "random_shuffle", 1)

rename("RandomGammaGrad", "random_gamma_grad")
