"""Running a graph for a caller: names to tensors, feeds checked, plans kept."""

import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from sdops.core.arrays import Array, as_array, convert
from sdops.core.caching import cached_property
from sdops.core.collector import collector_paused
from sdops.core.containers import ArrayList, Variable, arrays_in
from sdops.core.errors import (
    GraphError,
    InvalidTypeError,
    InvalidValueError,
    internal_errors,
    raise_within,
)
from sdops.core.spec import UNKNOWN, Spec, VariableSpec, compatible, format_shape
from sdops.executor import passes
from sdops.executor.outline import Outline, make_outline
from sdops.executor.placement import hand_over, place_feed
from sdops.executor.plan import Plan, PlannedGraph
from sdops.executor.state import State, Variables
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import NestedGraph, infer_dataflow, require_runnable, spec_of
from sdops.graph.pruning import extract, needed_tensors
from sdops.registry.catalog import lookup_op
from sdops.registry.op import Revision
from sdops.registry.platforms import Platform, find_platform

_PLANS_KEPT = 32


def _planned(whole: Dataflow, _: int) -> PlannedGraph:
    needed = replace(extract(whole, whole.outputs), inputs=whole.inputs)
    require_runnable(needed, needed.nodes, whole)
    return PlannedGraph(needed, passes.chosen(optimize=True))


class CallableGraph(NestedGraph):
    """A caller's graph as an op's argument, which also runs outside any other graph."""

    def __init__(self, dataflow: Dataflow) -> None:
        if dataflow.variables:
            raise GraphError("a nested graph has no variables of its own; pass them as operands")
        super().__init__(dataflow)
        self._planned = lru_cache(1)(partial(_planned, dataflow))
        self._run_numbers = itertools.count()

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        platform = find_platform(None, arrays_in(operands))
        return self._planned(Revision.number).run(
            operands, platform, RunSeeds(None, next(self._run_numbers))
        )


@collector_paused()
@internal_errors()
def _outline(dataflow: Dataflow, fed: tuple[Ref, ...], fetched: tuple[Ref, ...], _: int) -> Outline:
    return make_outline(dataflow, fed, fetched)


@collector_paused()
@internal_errors()
def _plan(
    shared: Any,
    outline: Outline,
    feeds: tuple[Spec, ...],
    unchanged: State | None,
    platform: Platform,
    chosen: frozenset[str],
) -> Plan:
    """With `unchanged`, the variables are sure to hold that state's initial values."""
    given = dict(zip(outline.fed, feeds, strict=True))
    for name in outline.variables:
        spec = outline.dataflow.variables[name].spec
        value = unchanged and unchanged.initial[name].value
        given[Ref(name)] = VariableSpec(spec.shape, spec.dtype, value)
    return Plan(outline, given, platform, chosen, shared)


def _planned_for(feed: Any) -> Spec:
    spec = Spec.of(feed)
    if spec.kind == "list":  # Equal Specs may differ in what else they say of a list.
        return UNKNOWN
    spec.value = None
    return spec


def _initial_values(variables: Variables, initializer: Dataflow | None) -> Variables:
    """The variables as `initializer` leaves them."""
    if initializer is None:
        return variables
    session = Session(initializer)
    try:
        session.run({}, [], device="cpu", seed=None, optimize=False)
    except Exception as error:
        raise_within("running the model's init op", error)
    assigned = session.state.current
    return {
        name: each if each.unset_reason else assigned.get(name, each)
        for name, each in variables.items()
    }


class Session:
    """Runs one graph. An `initializer` runs once, before the variables are first needed."""

    def __init__(self, dataflow: Dataflow, initializer: Dataflow | None = None) -> None:
        self.dataflow = dataflow
        self._outline = lru_cache(_PLANS_KEPT)(partial(_outline, dataflow))
        self._plan = lru_cache(_PLANS_KEPT)(partial(_plan, weakref.WeakValueDictionary()))
        self._run_numbers = itertools.count()
        self.state = State(partial(_initial_values, dataflow.variables, initializer))

    def snapshot(self) -> Dataflow:
        """The graph, with the values that its variables have now."""
        dataflow = self.dataflow
        return replace(dataflow, variables=self.state.current) if dataflow.variables else dataflow

    @cached_property
    def as_argument(self) -> CallableGraph:
        return CallableGraph(replace(self.dataflow, outputs=self.default_outputs))

    @cached_property
    def _inferred(self) -> dict[str, list[Spec]]:
        with collector_paused(), internal_errors():
            return infer_dataflow(self.dataflow)

    def spec(self, ref: Ref) -> Spec | None:
        """What is known of a tensor before any run. A caller sees a variable as its value."""
        spec = self.dataflow.inputs.get(ref.node) or spec_of(ref, self._inferred)
        if spec.kind == "unknown":
            return None
        return spec if spec.kind == "list" else Spec(spec.shape, spec.dtype)

    @cached_property
    def inputs(self) -> dict[str, Spec]:
        """The graph's inputs. If it names some, then those, and any others that outputs need."""
        dataflow, named = self.dataflow, self.dataflow.named_inputs
        if not named:
            return dict(dataflow.inputs)
        specs = {name: self.spec(ref) for name, ref in named.items()}
        read = needed_tensors(dataflow, self.default_outputs.values(), set(named.values()))
        others = {name: spec for name, spec in dataflow.inputs.items() if Ref(name) in read}
        return {name: spec for name, spec in specs.items() if spec is not None} | others

    @cached_property
    def default_outputs(self) -> Mapping[str, Ref]:
        """The graph's own outputs; failing those, every output of its sinks."""
        if self.dataflow.outputs:
            return self.dataflow.outputs
        refs = [
            Ref(name, index)
            for name in self.dataflow.sinks()
            for index in range(self._output_count(name))
        ]
        return {str(ref): ref for ref in refs}

    def _output_count(self, name: str) -> int:
        node = self.dataflow.nodes.get(name)
        op = lookup_op(node.op) if node is not None and node.refusal is None else None
        if op is None:
            return 1
        if op.output_count is None and name in self._inferred:
            return len(self._inferred[name])
        return len(op.outputs)

    def run(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None,
        device: str | None,
        seed: int | None,
        optimize: bool = True,
        watcher: Any = None,
    ) -> dict[str, Any]:
        if outputs is None:
            fetches = self.default_outputs
            if not fetches:
                self.dataflow.schedule(self.dataflow.nodes)  # A cycle is the likely cause.
                raise GraphError("the graph has no outputs of its own; name the ones to fetch")
        else:
            refs = [(name, self.dataflow.resolve(name)) for name in outputs]
            fetches = dict(refs)
        fed = self._read_feeds(feeds)
        platform = find_platform(device, arrays_in(fed.values()))
        fed = {ref: place_feed(array, platform) for ref, array in fed.items()}
        outline = self._outline(tuple(fed), tuple(fetches.values()), Revision.number)
        given, specs = list(arrays_in(fed.values())), tuple(map(_planned_for, fed.values()))

        def run_plan(variables: list[Variable]) -> list[Any]:
            state = self.state
            is_frozen = not outline.assigns and all(
                x.value is state.initial[x.name].value for x in variables
            )
            unchanged = state if is_frozen else None
            plan = self._plan(outline, specs, unchanged, platform, passes.chosen(optimize))
            seeds = RunSeeds(seed, next(self._run_numbers))
            return plan.run([*fed.values(), *variables], seeds, watcher)

        values = self.state.transact(outline.variables, outline.assigns, run_plan)
        found = {name: x for name, x in zip(fetches, values, strict=True) if x is not None}
        try:
            arrays = hand_over(found.values(), given, platform)
        except Exception as error:
            raise_within("copying the results", error)
        return {**dict.fromkeys(fetches), **dict(zip(found, arrays, strict=True))}

    def _read_feeds(self, feeds: Mapping[str, Any]) -> dict[Ref, Any]:
        if not isinstance(feeds, Mapping):
            raise InvalidTypeError(
                f"feeds are a dict from name to array, got {type(feeds).__name__}; "
                f"the inputs are {list(self.inputs)}"
            )
        fed = {}
        for name, value in feeds.items():
            ref = self.dataflow.resolve(name, feeding=True)
            try:
                if ref in fed:
                    raise InvalidValueError("the same tensor is also fed by another name")
                fed[ref] = self._read_feed(ref, value)
            except Exception as error:
                raise_within(f"feed {name!r}", error)
        return fed

    def _read_feed(self, ref: Ref, value: Any) -> Any:
        declared = self.dataflow.inputs.get(ref.node)
        spec = declared or spec_of(ref, self._inferred)
        if spec.kind == "unknown":
            if ref.output >= len(self._inferred.get(ref.node, [])) and ref.node in self._inferred:
                raise GraphError(f"the node has {len(self._inferred[ref.node])} outputs")
            return as_array(value)
        # An inferred shape may rest on other tensors that are being fed, so it is not binding.
        shape = None if declared is None else declared.shape

        def fitted(each: Any) -> Array:
            array = convert(each, spec.dtype)
            if not compatible(array.shape, shape):
                raise InvalidValueError(
                    f"expected shape {format_shape(shape)}, got {format_shape(array.shape)}"
                )
            return array

        if spec.kind == "list":
            entries = ArrayList.of(value, spec.dtype).map(fitted)
            return replace(entries, dtype=spec.dtype, element_shape=shape)
        if spec.kind == "variable":  # It stands in for this run alone.
            return Variable(ref.node, VariableSpec(None, spec.dtype), fitted(value))
        return fitted(value)
