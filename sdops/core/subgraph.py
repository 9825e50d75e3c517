"""A graph as the argument of an op."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from sdops.core.spec import Spec


class Subgraph(ABC):
    """A function from values to values. It sees nothing but what it is passed."""

    output_count: int
    # How many levels of graphs lie inside it.
    nesting: int

    @abstractmethod
    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        """What is known of the results."""

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        """The results. A shape function is given graphs that cannot be called."""
        raise NotImplementedError
