"""The interface of a graph that is an op's argument, such as the body of a loop."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sdops.core.spec import Spec


class Subgraph(ABC):
    """A nested graph, used as a function. It captures no values from the enclosing graph."""

    output_count: int
    # How many levels of graphs are nested inside this one.
    nesting: int

    @abstractmethod
    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        """Returns the Specs of the graph's outputs for operands with these Specs."""

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        """Runs the graph and returns its outputs.

        The graphs that a shape function receives do not implement this method.
        """
        raise NotImplementedError

    def seek(self, call: int) -> None:  # noqa: B027 (only a graph's run has random streams)
        """Gives the next call the random streams of the call with this number, counted from 0."""
