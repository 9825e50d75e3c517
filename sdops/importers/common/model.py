"""The result of importing a model file."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sdops.graph.dataflow import Dataflow


class Signature(NamedTuple):
    """One way to call a model: the names of its inputs and outputs."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Model(NamedTuple):
    """An imported graph, with the signatures and the initializer that its file has, if any."""

    dataflow: Dataflow
    signatures: Mapping[str, Signature] = {}
    # The name of the signature that `dataflow` was imported for.
    signature: str | None = None
    # A graph that runs once, before any other run, to give the variables their initial values.
    initializer: Dataflow | None = None
    # If set, the initializer runs at load, and this simplifies the graph with the values it gave.
    after_initializer: Callable[[Dataflow], Dataflow] | None = None
