"""The seed that each random node gets in a run."""

from functools import cached_property

from sdops.core import seeds
from sdops.graph.dataflow import Node


class RunSeeds:
    """A node's seed depends on its stream's name, so never on which other nodes run."""

    def __init__(self, seed: int | None, run_number: int) -> None:
        self._seed = seed
        self._run_number = run_number

    @cached_property
    def _fresh(self) -> int:
        # Drawn late, so that a run with nothing random leaves the default generator alone.
        return seeds.next_seed()

    def for_node(self, name: str, node: Node) -> int:
        if self._seed is not None:
            root = self._seed
        elif node.stream_seed is not None:
            root = seeds.derive(node.stream_seed, f"run {self._run_number}")
        else:
            root = self._fresh
        return seeds.derive(root, f"stream {node.stream or name}")
