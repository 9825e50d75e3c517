"""Execution plans, which are built once for each set of outputs and feed shapes."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.errors import GraphError, SdopsError, raise_within
from sdops.core.spec import UNKNOWN, Spec
from sdops.executor import passes
from sdops.executor.ir import IRGraph, Operation, Tensor
from sdops.executor.ir_builder import IRBuilder
from sdops.executor.outline import Outline, outline_pruned
from sdops.executor.steps import SEEDS_SLOT, Step, Values, bind_operation, bind_program
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref, map_graphs
from sdops.graph.inference import NestedGraph
from sdops.registry.platforms import CPU, Platform
from sdops.registry.traits import Trait


class Plan:
    """The optimised steps of a run, each bound to a function and to the slots of its tensors.

    `given` has the Specs of the feeds and variables, in the order in which `run` takes their
    values. `constant_cache` holds the folded constants that the plans of one graph share.
    """

    def __init__(
        self,
        outline: Outline,
        given: Mapping[Ref, Spec],
        platform: Platform,
        enabled_passes: frozenset[str],
        constant_cache: MutableMapping[Any, Array],
    ) -> None:
        with np.errstate(all="ignore"):
            wrap_graph = partial(PlannedGraph, enabled_passes=enabled_passes)
            folds, widens = (
                "fold_constants" in enabled_passes,
                "widen_16_bit_floats" in enabled_passes,
            )
            ir_builder = IRBuilder(
                outline,
                given,
                constant_cache,
                wrap_graph,
                folds=folds,
                widens=widens and platform is CPU,
            )
            ir = ir_builder.ir
            for operation in ir.operations:
                if Trait.CONTROL_FLOW in operation.op.traits and any(
                    x.spec is not UNKNOWN for x in operation.outputs
                ):
                    map_graphs(operation.arguments, PlannedGraph, PlannedGraph.specialise)
            try:
                sources = _optimise(ir, enabled_passes, platform)
            except Exception as error:
                raise_within("optimising the graph", error)

        reads = [x.call.present() if isinstance(x, Operation) else x.inputs for x in sources]
        touched = [[*read, *source.outputs] for read, source in zip(reads, sources, strict=True)]
        tensors = dict.fromkeys([*ir.results, *(x for each in touched for x in each)])
        # The slot after the seeds always holds None, and stands for any input that was left out.
        slots: dict[Tensor | None, int] = {
            x: at for at, x in enumerate([None, *tensors], SEEDS_SLOT + 1)
        }
        self._initial_values: Values = [None, None, *(each.value for each in tensors)]
        self._given = [
            (position, slots[tensor])
            for position, tensor in enumerate(ir_builder.given.values())
            if tensor in tensors and tensor.value is None
        ]
        self._results = [slots[each] for each in ir.results]
        last_use = {tensor: at for at, each in enumerate(touched) for tensor in each}
        frees: list[list[int]] = [[] for _ in sources]
        for tensor in last_use.keys() - set(ir.results):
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
    def run(self, given: Sequence[Any], seeds: RunSeeds, step_hook: Any = None) -> list[Any]:
        """Runs the steps on the given feeds and variables, and returns the fetched values.

        A `step_hook`, such as a profiler, is called with the plan and yields the steps to run.
        """
        values = self._initial_values.copy()
        values[SEEDS_SLOT] = seeds
        for position, slot in self._given:
            values[slot] = given[position]
        steps = self.steps if step_hook is None else step_hook(self)
        try:
            for step in steps:
                step.run(values)
                for slot in step.frees:
                    values[slot] = None
        except Exception as error:
            if isinstance(step.source, Operation):
                raise_within(step.source.description, error)
            if isinstance(error, SdopsError):  # The message already names the node.
                raise
            raise_within("a compiled program", error)
        return [values[slot] for slot in self._results]


def _optimise(ir: IRGraph, enabled_passes: frozenset[str], platform: Platform) -> Sequence[Any]:
    """Runs the enabled passes, and returns the Operations and CompiledPrograms to run, in order."""

    def apply(rewrites: Iterable[Any]) -> None:
        for rewrite in rewrites:
            if rewrite.__name__ in enabled_passes:
                rewrite(ir)

    apply(passes.REWRITES)
    if platform is not CPU or "compile" not in enabled_passes or not ir.is_worth_compiling():
        return ir.operations
    with critical_section():  # Imported late, because they load the compiler.
        from sdops.executor.partition import partition
        from sdops.executor.passes.fusion import fuse

    apply([*passes.REWRITES_BEFORE_COMPILING, fuse])
    return list(partition(ir))


class PlannedGraph(NestedGraph):
    """A nested graph that can run. It builds a Plan for each platform on first use."""

    def __init__(self, dataflow: Dataflow, enabled_passes: frozenset[str]) -> None:
        super().__init__(dataflow)
        self._enabled_passes = enabled_passes
        self._operands: Sequence[Spec] = list(dataflow.inputs.values())
        self._inferred_for = self._operands
        self._checks_operands = any(spec.kind != "unknown" for spec in self._operands)
        self._plans: dict[Platform, Plan] = {}

    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        """Returns the output Specs, and remembers the operands' Specs for `specialise`."""
        self._inferred_for = list(operands)
        return super().infer(operands)

    def specialise(self) -> None:
        """Makes plans assume the operand Specs of the last `infer`, not the declared ones."""
        self._operands = self._inferred_for

    def run(self, operands: Sequence[Any], platform: Platform, seeds: RunSeeds) -> list[Any]:
        """Runs the graph on the operands, and returns its outputs."""
        if self._checks_operands or len(operands) != len(self._operands):
            self.require_fitting(list(map(Spec.of, operands)))
        if platform not in self._plans:
            parameters = list(map(Ref, self.dataflow.inputs))
            outline = outline_pruned(
                self.dataflow, parameters, list(self.dataflow.outputs.values())
            )
            given = dict(zip(parameters, self._operands, strict=True))
            self._plans[platform] = Plan(outline, given, platform, self._enabled_passes, {})
        results = self._plans[platform].run(operands, seeds)
        for at, result in enumerate(results):
            if result is None:
                ref = list(self.dataflow.outputs.values())[at]
                raise GraphError(f"the graph gives {str(ref)!r}, which has no output")
        return results
