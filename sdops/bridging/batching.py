"""Running a function on a whole batch in one call, where its op treats slices independently."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.bridging.functions import ArrayFunction, OpCall, Operand
from sdops.core.errors import SdopsError
from sdops.core.spec import Spec


def call_on_batch(
    function: ArrayFunction,
    operands: Sequence[Any],
    specs: Sequence[Spec],
    apply: Callable[..., Any],
) -> list[Any] | None:
    """Returns the function's results for each member of a batch, or None if that needs a loop.

    All `operands` and results have the batch as their first axis. `specs` describe one member's
    operands, and `apply(function, operands)` makes a call.
    """
    root = function.root
    found = _batched_call(root, specs[: len(root.operand_rules)])
    if found is None:
        return None
    batched, new_axes, output_count = found
    added, removed = function.spread(new_axes, [0] * output_count)
    aligned = [x[:, *[None] * count] for x, count in zip(operands, added, strict=True)]
    results = apply(function.with_root(batched), aligned)
    return [y[:, *[0] * count] for y, count in zip(results, removed, strict=True)]


def _batched_call(root: OpCall, specs: Sequence[Spec]) -> tuple[OpCall, list[int], int] | None:
    """Returns the call for a batch, the axes that each operand lacks, and the number of results."""
    batching, call = root.op.batching, root.call
    if batching is None or root.has_seed or (batching.unless and call.arguments[batching.unless]):
        return None
    if any(rule.by_value for rule in root.operand_rules):
        return None
    ranks = [len(x.shape or ()) for x in specs]
    every_rank = [*ranks, *(np.ndim(x) for x in call.present() if type(x) is not Operand)]
    rank, arguments = max(every_rank), dict(call.arguments)
    for each in batching.axes:
        axis = arguments[each] if isinstance(each, str) else each
        if axis is None or not -min(every_rank) <= axis < (rank if isinstance(each, str) else 0):
            return None
        if isinstance(each, str) and axis >= 0:
            arguments[each] = axis - rank
    batched = OpCall(root.op, call._replace(arguments=arguments), has_seed=False)
    new_axes = [rank - each for each in ranks]
    dtypes = [x.dtype for x in specs]
    # An op may read an input by its rank, as `biasadd` does, so compare the shapes that it gives.
    try:
        wanted = [(2, *y.shape) for y in root.infer(specs) if y.shape is not None]
        shapes = [(2, *[1] * n, *(x.shape or ())) for x, n in zip(specs, new_axes, strict=True)]
        results = batched.infer([Spec(*each) for each in zip(shapes, dtypes, strict=True)])
    except SdopsError:
        return None
    return (batched, new_axes, len(results)) if [y.shape for y in results] == wanted else None
