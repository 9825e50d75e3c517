"""The Session, which resolves tensor names, validates feeds, and caches and runs plans."""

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
from sdops.executor.placement import place_feed, results_for_caller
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


def _prepare_graph(whole: Dataflow, _revision: int) -> PlannedGraph:
    """Returns the graph pruned to its outputs and ready to run. The revision is a cache key."""
    needed = replace(extract(whole, whole.outputs), inputs=whole.inputs)
    require_runnable(needed, needed.nodes, whole)
    return PlannedGraph(needed, passes.enabled_passes(optimize=True))


class CallableGraph(NestedGraph):
    """A user's graph as the argument of an op. It can be called outside any other graph's run."""

    def __init__(self, dataflow: Dataflow) -> None:
        if dataflow.variables:
            raise GraphError("a nested graph has no variables of its own; pass them as operands")
        super().__init__(dataflow)
        self._prepare_graph = lru_cache(1)(partial(_prepare_graph, dataflow))
        self._run_numbers = itertools.count()

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        platform = find_platform(None, arrays_in(operands))
        return self._prepare_graph(Revision.number).run(
            operands, platform, RunSeeds(None, next(self._run_numbers))
        )


@collector_paused()
@internal_errors()
def _outline(
    dataflow: Dataflow, fed: tuple[Ref, ...], fetched: tuple[Ref, ...], _revision: int
) -> Outline:
    """Returns the Outline of a run. The registry's revision is only a key for the cache."""
    return make_outline(dataflow, fed, fetched)


@collector_paused()
@internal_errors()
def _plan(
    constant_cache: Any,
    outline: Outline,
    feeds: tuple[Spec, ...],
    unchanged: State | None,
    platform: Platform,
    enabled_passes: frozenset[str],
) -> Plan:
    """Returns a new Plan for feeds with these Specs.

    `unchanged` is the State if the variables are sure to hold its initial values, which can then be
    folded as constants. Otherwise it is None.
    """
    given = dict(zip(outline.fed, feeds, strict=True))
    for name in outline.variables:
        spec = outline.dataflow.variables[name].spec
        value = unchanged and unchanged.initial[name].value
        given[Ref(name)] = VariableSpec(spec.shape, spec.dtype, value)
    return Plan(outline, given, platform, enabled_passes, constant_cache)


def _feed_spec(feed: Any) -> Spec:
    """Returns the Spec to plan a feed for, which is part of the key of the plan cache."""
    spec = Spec.of(feed)
    # Equal list Specs may still differ in `expandable`, so they cannot be keys.
    if spec.kind == "list":
        return UNKNOWN
    spec.value = None
    return spec


def _initial_values(variables: Variables, initializer: Dataflow | None) -> Variables:
    """Runs the `initializer` graph, if there is one, and returns the variables that result."""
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
    """Runs one graph, and holds its cached plans and the values of its variables.

    An `initializer` graph runs once, before the variables are first needed.
    """

    def __init__(self, dataflow: Dataflow, initializer: Dataflow | None = None) -> None:
        self.dataflow = dataflow
        self._outline = lru_cache(_PLANS_KEPT)(partial(_outline, dataflow))
        self._plan = lru_cache(_PLANS_KEPT)(partial(_plan, weakref.WeakValueDictionary()))
        self._run_numbers = itertools.count()
        self.state = State(partial(_initial_values, dataflow.variables, initializer))

    def snapshot(self) -> Dataflow:
        """Returns the graph with the current values of its variables."""
        dataflow = self.dataflow
        return replace(dataflow, variables=self.state.current) if dataflow.variables else dataflow

    @cached_property
    def as_argument(self) -> CallableGraph:
        """The graph with its default outputs, wrapped so that it can be the argument of an op."""
        return CallableGraph(replace(self.dataflow, outputs=self.default_outputs))

    @cached_property
    def _inferred(self) -> dict[str, list[Spec]]:
        with collector_paused(), internal_errors():
            return infer_dataflow(self.dataflow)

    def spec(self, ref: Ref) -> Spec | None:
        """Returns a tensor's shape and dtype as known before any run, or None if they are not.

        A variable is described as the array that it holds.
        """
        spec = self.dataflow.inputs.get(ref.node) or spec_of(ref, self._inferred)
        if spec.kind == "unknown":
            return None
        return spec if spec.kind == "list" else Spec(spec.shape, spec.dtype)

    @cached_property
    def inputs(self) -> dict[str, Spec]:
        """The Specs of the graph's inputs, by name.

        If the graph has a signature, they are its inputs, plus any others that the default outputs
        need.
        """
        dataflow, named = self.dataflow, self.dataflow.named_inputs
        if not named:
            return dict(dataflow.inputs)
        specs = {name: self.spec(ref) for name, ref in named.items()}
        read = needed_tensors(dataflow, self.default_outputs.values(), set(named.values()))
        others = {name: spec for name, spec in dataflow.inputs.items() if Ref(name) in read}
        return {name: spec for name, spec in specs.items() if spec is not None} | others

    @cached_property
    def default_outputs(self) -> Mapping[str, Ref]:
        """The graph's declared outputs or, if it has none, every output of its sink nodes."""
        if self.dataflow.outputs:
            return self.dataflow.outputs
        refs = [
            Ref(name, index)
            for name in self.dataflow.sinks()
            for index in range(self._output_count(name))
        ]
        return {str(ref): ref for ref in refs}

    def _output_count(self, name: str) -> int:
        """Returns the number of outputs of a node. Anything but a supported node has 1."""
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
        step_hook: Any = None,
    ) -> dict[str, Any]:
        """Runs the graph as `Graph.run` describes, with a cached plan if there is one."""
        if outputs is None:
            fetches = self.default_outputs
            if not fetches:
                self.dataflow.schedule(self.dataflow.nodes)  # Raises if a cycle is the cause.
                raise GraphError("the graph has no outputs of its own; name the ones to fetch")
        else:
            refs = [(name, self.dataflow.resolve(name)) for name in outputs]
            fetches = dict(refs)
        fed = self._read_feeds(feeds)
        platform = find_platform(device, arrays_in(fed.values()))
        fed = {ref: place_feed(array, platform) for ref, array in fed.items()}
        outline = self._outline(tuple(fed), tuple(fetches.values()), Revision.number)
        given, specs = list(arrays_in(fed.values())), tuple(map(_feed_spec, fed.values()))

        def run_plan(variables: list[Variable]) -> list[Any]:
            state = self.state
            is_frozen = not outline.assigns and all(
                x.value is state.initial[x.name].value for x in variables
            )
            unchanged = state if is_frozen else None
            plan = self._plan(outline, specs, unchanged, platform, passes.enabled_passes(optimize))
            seeds = RunSeeds(seed, next(self._run_numbers))
            return plan.run([*fed.values(), *variables], seeds, step_hook)

        values = self.state.transact(outline.variables, outline.assigns, run_plan)
        found = {name: x for name, x in zip(fetches, values, strict=True) if x is not None}
        try:
            arrays = results_for_caller(found.values(), given, platform)
        except Exception as error:
            raise_within("copying the results", error)
        return {**dict.fromkeys(fetches), **dict(zip(found, arrays, strict=True))}

    def _read_feeds(self, feeds: Mapping[str, Any]) -> dict[Ref, Any]:
        """Returns the feeds validated and converted, keyed by Ref."""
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
        """Returns a fed value converted to the tensor's kind and dtype, with its shape checked."""
        declared = self.dataflow.inputs.get(ref.node)
        spec = declared or spec_of(ref, self._inferred)
        if spec.kind == "unknown":
            if ref.output >= len(self._inferred.get(ref.node, [])) and ref.node in self._inferred:
                raise GraphError(f"the node has {len(self._inferred[ref.node])} outputs")
            return as_array(value)
        # Only a declared shape is enforced. An inferred one may depend on tensors that are fed too.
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
        if spec.kind == "variable":  # The feed replaces the variable for this run only.
            return Variable(ref.node, VariableSpec(None, spec.dtype), fitted(value))
        return fitted(value)
