"""The tables that map an op's name to its lowering, which turns a call into stages."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sdops.compiler.views import View
from sdops.registry.op import Function


class Lowering(NamedTuple):
    """A function that appends the stages for one call, and returns its outputs as Views.

    It is called as `function(stages, *inputs, result=, **arguments)`, and no input is empty. To
    decline the call it returns None, before it appends anything. With `takes_epilogue`, it also
    gets `epilogue`, a Formula of the op's result, and returns the value of that formula. With
    `casts` too, that value may have another dtype than the op's result.
    """

    function: Callable[..., Any]
    takes_epilogue: bool
    casts: bool = False


class Lowerings(dict[str, Lowering]):
    """Lowerings, by the name of their op."""

    def lowers(
        self, *ops: str, takes_epilogue: bool = False, casts: bool = False
    ) -> Callable[[Function], Function]:
        """Decorator: registers the function as the lowering of these ops."""

        def register(function: Function) -> Function:
            self.update(dict.fromkeys(ops, Lowering(function, takes_epilogue, casts)))
            return function

        return register


# The lowerings that every platform's table starts from.
SHARED = Lowerings()
lowers = SHARED.lowers


def is_known(view: View | None) -> bool:
    """True unless an input that its op reads by value has elements that only a run shows."""
    return view is None or view.buffer.contents is not None
