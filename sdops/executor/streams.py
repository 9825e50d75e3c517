"""The seed that each random node gets in a run."""

from dataclasses import dataclass, field

from sdops.core import seeds
from sdops.graph.dataflow import Node


@dataclass(frozen=True, slots=True)
class RunSeeds:
    """A node's seed depends on its stream's name, so never on which other nodes run."""

    seed: int | None
    run_number: int
    # Which call of which nested graph this is.
    path: str = ""
    # Drawn late, so that a run with nothing random leaves the default generator alone.
    fresh: list[int] = field(default_factory=list)

    def within(self, place: str) -> "RunSeeds":
        return RunSeeds(self.seed, self.run_number, f"{self.path}{place!r} ", self.fresh)

    def for_node(self, name: str, node: Node) -> int:
        if self.seed is not None:
            root = self.seed
        elif node.stream_seed is not None:
            root = seeds.derive(node.stream_seed, f"run {self.run_number}")
        else:
            self.fresh[:] = self.fresh or [seeds.next_seed()]
            root = self.fresh[0]
        return seeds.derive(root, f"{self.path}stream {node.stream or name}")
