"""Nested graphs that can run, such as the body of a loop that is called from Python."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sdops.compiler.backend import find_backend
from sdops.compiler.ir import Tensor
from sdops.compiler.options import Options
from sdops.compiler.region import nested_region
from sdops.core.errors import GraphError
from sdops.core.spec import Spec
from sdops.executor.planner import Planner
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow
from sdops.graph.inference import NestedGraph
from sdops.registry.platforms import Platform


class PlannedGraph(NestedGraph):
    """A nested graph with a Planner for each platform.

    `fixed` has the tensor of each operand that is the same in every call, and None for the others.
    Its constants and unchanging variables become the graph's own.
    """

    def __init__(
        self, dataflow: Dataflow, fixed: Sequence[Tensor | None] = (), *, options: Options
    ) -> None:
        super().__init__(dataflow)
        self._options = options
        self._fixed = fixed if len(fixed) == len(dataflow.inputs) else [None] * len(dataflow.inputs)
        self._varying = [at for at, x in enumerate(self._fixed) if not (x and x.is_constant)]
        self._planners: dict[Platform, Planner] = {}

    def run(self, operands: Sequence[Any], platform: Platform, seeds: RunSeeds) -> list[Any]:
        """Runs the graph on the operands, and returns its outputs."""
        if len(operands) != len(self._fixed):
            self.require_fitting(list(map(Spec.of, operands)))
        if platform not in self._planners:
            self._planners[platform] = self._make_planner(platform)
        results, _ = self._planners[platform].run([operands[at] for at in self._varying], seeds)
        for at, result in enumerate(results):
            if result is None:
                ref = list(self.dataflow.outputs.values())[at]
                raise GraphError(f"the graph gives {str(ref)!r}, which has no output")
        return results

    def _make_planner(self, platform: Platform) -> Planner:
        region = nested_region(self.dataflow)
        inputs, constants = dict(region.inputs), dict(region.constants)
        for ref, x in zip(region.inputs, self._fixed, strict=True):
            if x and x.is_constant:
                constants[ref] = x.stored or x.value
                del inputs[ref]
            elif x and x.spec.kind == "variable":
                inputs[ref] = x.spec
        region = replace(region, inputs=inputs, constants=constants, shared=frozenset(constants))
        options = replace(self._options, backend=find_backend(platform))
        return Planner(region, platform, options, PlannedGraph, check=self._check)

    def _check(self, varying: list[Spec]) -> None:
        specs = dict(zip(self._varying, varying, strict=True))
        self.require_fitting([specs.get(at) or x.spec for at, x in enumerate(self._fixed)])  # type: ignore[union-attr]
