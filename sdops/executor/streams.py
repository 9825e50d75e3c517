"""The seed that each random node gets in a run."""

from typing import NamedTuple

from sdops.core import seeds
from sdops.graph.dataflow import Node


class RunSeeds(NamedTuple):
    """Derives the seeds of the random nodes in one run.

    A node's stream is its `Node.stream`, or else its name. Its seed depends on the name of that
    stream, and never on which other nodes run. `seed` is the seed that the caller gave the run, if
    any, and `run_number` counts the graph's earlier runs.
    """

    seed: int | None
    run_number: int
    # Identifies the nested graph and the call of it. It is empty for the outermost graph.
    path: str
    # The root seed of an unseeded run. It is drawn on first use, so that a run without random nodes
    # does not advance the default generator.
    fresh: list[int]

    def within(self, place: str) -> "RunSeeds":
        """Returns the seeds for a nested graph, or for one call of it, which `place` identifies."""
        return RunSeeds(self.seed, self.run_number, f"{self.path}{place!r} ", self.fresh)

    def for_node(self, name: str, node: Node) -> int:
        """Returns a node's seed.

        It is derived from the first of these that exists: the run's seed, the node's `stream_seed`,
        and a seed that is drawn once per run from the default generator.
        """
        if self.seed is not None:
            root = self.seed
        elif node.stream_seed is not None:
            root = seeds.derive(node.stream_seed, f"run {self.run_number}")
        else:
            self.fresh[:] = self.fresh or [seeds.next_seed()]
            root = self.fresh[0]
        return seeds.derive(root, f"{self.path}stream {node.stream or name}")
