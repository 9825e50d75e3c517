"""Running a large derivative as a graph, so that the compiler fuses its elementwise steps."""

from collections.abc import Sequence
from functools import lru_cache

from sdops.bridging.functions import ArrayFunction
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import IgnoreBadInput
from sdops.executor.session import Session
from sdops.graph.builder import DataflowBuilder
from sdops.graph.gradients_builder import BackwardBuilder
from sdops.registry.op import Revision
from sdops.registry.platforms import Platform

# Each session keeps its plans, and they keep their intermediate arrays.
_MAX_SESSIONS = 32


@lru_cache(maxsize=_MAX_SESSIONS)
def _session(
    function: ArrayFunction, kinds: tuple[tuple[int, DType], ...], revision: int
) -> Session | None:
    """Returns the function's graph for operands of these ranks and dtypes, and of any sizes.

    There is none if an op or a rule needs to know a size.
    """
    builder = BackwardBuilder(DataflowBuilder().dataflow(()))
    builder.scope = function.root.op.name
    inputs = [
        builder.add_input(f"operand {at}", (None,) * rank, dtype)
        for at, (rank, dtype) in enumerate(kinds)
    ]
    with IgnoreBadInput():
        results = function.record(builder, inputs, None)
        return Session(builder.dataflow({f"result {at}": y for at, y in enumerate(results)}), None)
    return None


def run_compiled(
    function: ArrayFunction, arrays: Sequence[Array], platform: Platform
) -> list[Array] | None:
    """Returns the results of a function that takes no seed, or None if it cannot be a graph."""
    session = _session(function, tuple((x.ndim, x.dtype) for x in arrays), Revision.number)
    if session is None:
        return None
    feeds = {f"operand {at}": x for at, x in enumerate(arrays)}
    return list(session.run(feeds, None, platform.name, None).values())
