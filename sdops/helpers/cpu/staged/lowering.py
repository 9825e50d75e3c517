"""The table of lowerings, by op."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sdops.registry.op import Function


class Lowering(NamedTuple):
    """`function(series, *inputs, result=, **arguments)` appends stages, and gives Views.

    It declines by giving None, before it appends anything. No input is empty. One that `finishes`
    also takes `then`, a Formula of its result, and gives the value of that.
    """

    function: Callable[..., Any]
    finishes: bool


LOWERINGS: dict[str, Lowering] = {}


def lowers(*ops: str, finishes: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        LOWERINGS.update(dict.fromkeys(ops, Lowering(function, finishes)))
        return function

    return register
