"""Working out, once for each set of outputs and shapes, all that a run must do."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.errors import GraphError, SdopsError, raise_within
from sdops.core.spec import UNKNOWN, Spec
from sdops.executor import passes
from sdops.executor.ir import Draft, Operation, Tensor
from sdops.executor.ir_builder import Drafting
from sdops.executor.outline import Outline, outline_pruned
from sdops.executor.steps import SEEDS, Step, Values, bind_operation, bind_program
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref, map_graphs
from sdops.graph.inference import NestedGraph
from sdops.registry.platforms import CPU, Platform
from sdops.registry.traits import Trait


class Plan:
    """`given` are the feeds and variables, in the order in which a run passes them."""

    def __init__(
        self,
        outline: Outline,
        given: Mapping[Ref, Spec],
        platform: Platform,
        chosen: frozenset[str],
        shared: MutableMapping[Any, Array],
    ) -> None:
        with np.errstate(all="ignore"):
            nest = partial(PlannedGraph, chosen=chosen)
            folds, widens = "fold_constants" in chosen, "widen_16_bit_floats" in chosen
            drafting = Drafting(
                outline, given, shared, nest, folds=folds, widens=widens and platform is CPU
            )
            draft = drafting.draft
            for operation in draft.operations:
                if Trait.CONTROL_FLOW in operation.op.traits and any(
                    x.spec is not UNKNOWN for x in operation.outputs
                ):
                    map_graphs(operation.arguments, PlannedGraph, PlannedGraph.specialise)
            try:
                sources = _optimised(draft, chosen, platform)
            except Exception as error:
                raise_within("optimising the graph", error)

        reads = [x.call.present() if isinstance(x, Operation) else x.inputs for x in sources]
        touched = [[*read, *source.outputs] for read, source in zip(reads, sources, strict=True)]
        tensors = dict.fromkeys([*draft.results, *(x for each in touched for x in each)])
        slots: dict[Tensor | None, int] = {
            x: at for at, x in enumerate([None, *tensors], SEEDS + 1)
        }
        self._start: Values = [None, None, *(each.value for each in tensors)]
        self._given = [
            (position, slots[tensor])
            for position, tensor in enumerate(drafting.given.values())
            if tensor in tensors and tensor.value is None
        ]
        self._results = [slots[each] for each in draft.results]
        last_use = {tensor: at for at, each in enumerate(touched) for tensor in each}
        frees: list[list[int]] = [[] for _ in sources]
        for tensor in last_use.keys() - set(draft.results):
            if tensor.value is None:
                frees[last_use[tensor]].append(slots[tensor])
        self.steps = [
            Step(
                bind_operation(x, slots, platform)
                if isinstance(x, Operation)
                else bind_program(x, slots),
                x,
                tuple(freed),
            )
            for x, freed in zip(sources, frees, strict=True)
        ]
        self.slots, self.platform = slots, platform

    @np.errstate(all="ignore")
    def run(self, given: Sequence[Any], seeds: RunSeeds, watcher: Any = None) -> list[Any]:
        """The fetched values. A `watcher` is called with the plan, and gives the steps to run."""
        values = self._start.copy()
        values[SEEDS] = seeds
        for position, slot in self._given:
            values[slot] = given[position]
        steps = self.steps if watcher is None else watcher(self)
        try:
            for step in steps:
                step.run(values)
                for slot in step.frees:
                    values[slot] = None
        except Exception as error:
            if isinstance(step.source, Operation):
                raise_within(step.source.place, error)
            if isinstance(error, SdopsError):  # It names its node already.
                raise
            raise_within("a compiled program", error)
        return [values[slot] for slot in self._results]


def _optimised(draft: Draft, chosen: frozenset[str], platform: Platform) -> Sequence[Any]:
    def apply(rewrites: Iterable[Any]) -> None:
        for rewrite in rewrites:
            if rewrite.__name__ in chosen:
                rewrite(draft)

    apply(passes.REWRITES)
    if platform is not CPU or "compile" not in chosen or not draft.is_worth_compiling():
        return draft.operations
    with critical_section():  # These bring in the compiler.
        from sdops.executor.partition import staged
        from sdops.executor.passes.fusion import fuse

    apply([*passes.FOR_KERNELS, fuse])
    return list(staged(draft))


class PlannedGraph(NestedGraph):
    """A nested graph, which is planned when it is first run."""

    def __init__(self, dataflow: Dataflow, chosen: frozenset[str]) -> None:
        super().__init__(dataflow)
        self._chosen = chosen
        self._operands: Sequence[Spec] = list(dataflow.inputs.values())
        self._inferred_for = self._operands
        self._checks = any(spec.kind != "unknown" for spec in self._operands)
        self._plans: dict[Platform, Plan] = {}

    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        self._inferred_for = list(operands)
        return super().infer(operands)

    def specialise(self) -> None:
        self._operands = self._inferred_for

    def run(self, operands: Sequence[Any], platform: Platform, seeds: RunSeeds) -> list[Any]:
        if self._checks or len(operands) != len(self._operands):
            self.require_fitting(list(map(Spec.of, operands)))
        if platform not in self._plans:
            parameters = list(map(Ref, self.dataflow.inputs))
            outline = outline_pruned(
                self.dataflow, parameters, list(self.dataflow.outputs.values())
            )
            given = dict(zip(parameters, self._operands, strict=True))
            self._plans[platform] = Plan(outline, given, platform, self._chosen, {})
        results = self._plans[platform].run(operands, seeds)
        for at, result in enumerate(results):
            if result is None:
                ref = list(self.dataflow.outputs.values())[at]
                raise GraphError(f"the graph gives {str(ref)!r}, which has no output")
        return results
