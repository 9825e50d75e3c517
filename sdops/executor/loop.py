"""The run loop."""

from collections.abc import Mapping

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, raise_within
from sdops.executor.placement import run_placed
from sdops.executor.plan import Plan, Step
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Ref
from sdops.registry.platforms import Platform


def run_plan(
    plan: Plan, feeds: Mapping[Ref, Array], platform: Platform, seeds: RunSeeds
) -> dict[Ref, Array]:
    """The tensors still alive at the end, which include the fetched ones."""
    values = {**plan.constants, **feeds}
    with np.errstate(all="ignore"):
        for step in plan.steps:
            try:
                _run_step(step, values, platform, seeds)
            except Exception as error:
                raise_within(step.place, error)
    return values


def _run_step(step: Step, values: dict[Ref, Array], platform: Platform, seeds: RunSeeds) -> None:
    try:
        call = step.call.map(values.__getitem__)
    except KeyError as error:
        raise GraphError(f"it reads {str(error.args[0])!r}, which has no output") from None
    if (step.op.random or step.node.stream) and call.arguments.get("seed", 0) is None:
        seed = seeds.for_node(step.name, step.node)
        call = call._replace(arguments={**call.arguments, "seed": seed})
    results = run_placed(step.op, call, platform)
    for ref in step.keeps:
        if ref.output < len(results):
            values[ref] = results[ref.output]
        elif ref.output > 0:  # A node without outputs can be fetched, to make it run.
            raise GraphError(f"it has {len(results)} outputs, so there is no {str(ref)!r}")
    for ref in step.frees:
        del values[ref]
