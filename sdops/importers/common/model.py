"""What an importer makes of a file."""

from collections.abc import Mapping
from typing import NamedTuple

from sdops.graph.dataflow import Dataflow


class Signature(NamedTuple):
    """One way to call a model: the names of its inputs and outputs."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Model(NamedTuple):
    dataflow: Dataflow
    signatures: Mapping[str, Signature] = {}
    # The one that the graph stands for.
    signature: str | None = None
    # A graph to run once, before any other run. What it assigns is what the variables start with.
    initializer: Dataflow | None = None
