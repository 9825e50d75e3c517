"""The run loop."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdops.core.errors import GraphError, raise_within
from sdops.core.spec import Spec
from sdops.executor.placement import run_placed
from sdops.executor.plan import Plan, PlannedGraph, Step
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Ref, map_graphs
from sdops.graph.inference import NestedGraph
from sdops.registry.binding import Call
from sdops.registry.dispatch import unpack
from sdops.registry.platforms import Platform


def run_plan(
    plan: Plan, feeds: Mapping[Ref, Any], platform: Platform, seeds: RunSeeds
) -> dict[Ref, Any]:
    """The tensors still alive at the end, which include the fetched ones."""
    values = {**plan.constants, **feeds}
    with np.errstate(all="ignore"):
        for step in plan.steps:
            try:
                _run_step(step, values, platform, seeds)
            except Exception as error:
                raise_within(step.place, error)
    return values


def run_nested(
    graph: PlannedGraph, operands: Sequence[Any], platform: Platform, seeds: RunSeeds
) -> list[Any]:
    if graph.has_typed_inputs or len(operands) != len(graph.parameters):
        graph.require_fitting(list(map(Spec.of, operands)))
    feeds = dict(zip(graph.parameters, operands, strict=True))
    values = run_plan(graph.plan, feeds, platform, seeds)
    try:
        return [values[ref] for ref in graph.results]
    except KeyError as error:
        raise GraphError(f"the graph gives {str(error.args[0])!r}, which has no output") from None


class _RunningGraph(NestedGraph):
    """A nested graph for one execution of its node. Each call draws from streams of its own."""

    def __init__(self, graph: PlannedGraph, platform: Platform, seeds: RunSeeds) -> None:
        super().__init__(graph.dataflow)
        self._graph, self._platform, self._seeds = graph, platform, seeds
        self._calls = 0

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        self._calls += 1
        seeds = self._seeds.within(f"call {self._calls}")
        return run_nested(self._graph, operands, self._platform, seeds)


def _run_graphs(step: Step, call: Call, platform: Platform, seeds: RunSeeds) -> list[Any]:
    """Straight to the body: the shape function would infer every branch, on every run."""
    positions = itertools.count()

    def running(graph: PlannedGraph) -> _RunningGraph:
        place = f"{step.node.stream or step.name} {next(positions)}"
        return _RunningGraph(graph, platform, seeds.within(place))

    arguments = map_graphs(dict(sorted(call.arguments.items())), PlannedGraph, running)
    assert step.op.portable is not None
    return unpack(call._replace(arguments=arguments).apply(step.op.portable.function))


def _run_step(step: Step, values: dict[Ref, Any], platform: Platform, seeds: RunSeeds) -> None:
    try:
        call = step.call.map(values.__getitem__)
    except KeyError as error:
        raise GraphError(f"it reads {str(error.args[0])!r}, which has no output") from None
    if (step.op.random or step.node.stream) and call.arguments.get("seed", 0) is None:
        seed = seeds.for_node(step.name, step.node)
        call = call._replace(arguments={**call.arguments, "seed": seed})
    if step.op.binder.takes_graphs:
        results = _run_graphs(step, call, platform, seeds)
    else:
        results = run_placed(step.op, call, platform)
    for ref in step.keeps:
        if ref.output < len(results):
            values[ref] = results[ref.output]
        elif ref.output > 0:  # A node without outputs can be fetched, to make it run.
            raise GraphError(f"it has {len(results)} outputs, so there is no {str(ref)!r}")
    for ref in step.frees:
        del values[ref]
