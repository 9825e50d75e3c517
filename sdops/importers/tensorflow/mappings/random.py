"""The stateful samplers. They have TensorFlow's distributions, but not its numbers."""

from sdops.core import dtypes, seeds
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename
from sdops.importers.tensorflow.values import Value


def _seeded(node: SourceNode, draw: Value) -> Value:
    """Puts a random call on the stream that the node's `seed` and `seed2` name, if it has any.

    As in TensorFlow, a pair of seeds fixes a sequence, which each load starts afresh.
    """
    seed, seed2 = node.read("seed", "int", 0), node.read("seed2", "int", 0)
    if not (seed or seed2):
        return draw
    # No node's name has a space, and nodes with one pair of seeds draw the same numbers.
    stream = f"seeds {seed} {seed2}"
    return draw.amended(stream=stream, stream_seed=seeds.derive(seed, stream))


def _sampler(names: str, op: str, inputs: int, **arguments: Attribute) -> None:
    """Map these TensorFlow samplers to `op`, as `rename` does, and apply their seeds."""

    @maps(names)
    def mapping(node: SourceNode) -> Value:
        values = {name: node.read(*attribute) for name, attribute in arguments.items()}
        return _seeded(node, node.emit(op, *node.inputs(inputs), **values))


_DTYPE = Attribute("dtype", "dtype")

_sampler("RandomUniform", "randomuniform", 1, dtype=_DTYPE)
_sampler("RandomUniformInt", "randomuniform", 3, dtype=Attribute("Tout", "dtype"))
_sampler("RandomStandardNormal", "random_normal", 1, dtype=_DTYPE)
_sampler("TruncatedNormal", "random_truncated_normal", 1, dtype=_DTYPE)
_sampler("RandomGamma", "random_gamma", 2)
_sampler("RandomPoisson", "random_poisson", 2, dtype=_DTYPE)
_sampler("RandomPoissonV2", "random_poisson", 2, dtype=Attribute("dtype", "dtype", dtypes.INT64))
_sampler(
    "Multinomial", "random_multinomial", 2, dtype=Attribute("output_dtype", "dtype", dtypes.INT64)
)
_sampler("RandomShuffle", "random_shuffle", 1)

rename("RandomGammaGrad", "random_gamma_grad")
