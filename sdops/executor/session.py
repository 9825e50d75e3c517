"""The Session, which describes a graph's tensors, resolves their names and holds its state."""

import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from sdops.compiler import passes
from sdops.compiler.options import Options
from sdops.core.caching import cached_property
from sdops.core.collector import collector_paused
from sdops.core.containers import arrays_in
from sdops.core.errors import (
    GraphError,
    InvalidTypeError,
    InvalidValueError,
    internal_errors,
    raise_within,
)
from sdops.core.spec import Spec
from sdops.executor.endpoint import Endpoint, Feed
from sdops.executor.nested import PlannedGraph
from sdops.executor.python_values import map_inputs, split_maps
from sdops.executor.state import State, Variables
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import NestedGraph, infer_dataflow, require_runnable, spec_of
from sdops.graph.pruning import extract, needed_tensors
from sdops.registry.catalog import lookup_op
from sdops.registry.op import Revision
from sdops.registry.platforms import find_platform

_ENDPOINTS_KEPT = 32


def _prepare_graph(whole: Dataflow, _revision: int) -> PlannedGraph:
    """Returns the graph pruned to its outputs and ready to run. The revision is a cache key."""
    needed = replace(extract(whole, whole.outputs), inputs=whole.inputs)
    require_runnable(needed, needed.nodes, whole)
    return PlannedGraph(needed, options=Options(passes.enabled_passes(True), None, is_nested=True))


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
            operands, platform, RunSeeds(None, next(self._run_numbers), "", [])
        )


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
        self._endpoints: dict[Any, Endpoint] = {}
        # The large constants that plans have folded, for as long as any plan uses them.
        self._folded: Any = weakref.WeakValueDictionary()
        self._run_numbers = itertools.count()
        self._map_inputs = map_inputs(dataflow)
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
            inferred = infer_dataflow(self.dataflow)
        # A value would keep a weight alive after a kernel has released it.
        return {name: [x.without_value() for x in specs] for name, specs in inferred.items()}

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
        if type(feeds) is not dict and not isinstance(feeds, Mapping):
            raise InvalidTypeError(
                f"feeds are a dict from name to array, got {type(feeds).__name__}; "
                f"the inputs are {list(self.inputs)}"
            )
        if self._map_inputs:
            feeds = split_maps(feeds, self._map_inputs)
        names = tuple(feeds), None if outputs is None else tuple(outputs)
        try:
            endpoint = self._endpoints[names, Revision.number]
        except (KeyError, TypeError):  # A name that cannot be hashed is reported from here.
            endpoint = self._add_endpoint(*names)
        seeds = RunSeeds(seed, next(self._run_numbers), "", [])
        return endpoint.run(feeds, device, seeds, optimize, step_hook)

    def _add_endpoint(self, fed: Sequence[str], outputs: Sequence[str] | None) -> Endpoint:
        """Resolves the names of a run's feeds and outputs, and keeps the result."""
        if outputs is None:
            fetches = self.default_outputs
            if not fetches:
                self.dataflow.schedule(self.dataflow.nodes)  # Raises if a cycle is the cause.
                raise GraphError("the graph has no outputs of its own; name the ones to fetch")
        else:
            refs = [(name, self.dataflow.resolve(name)) for name in outputs]
            fetches = dict(refs)
        if len(self._endpoints) >= _ENDPOINTS_KEPT:
            self._endpoints = dict(list(self._endpoints.items())[1:])
        endpoint = Endpoint(self.dataflow, self.feeds(fed), fetches, self.state, self._folded)
        self._endpoints[(fed, outputs), Revision.number] = endpoint
        return endpoint

    def feeds(self, names: Iterable[str]) -> list[Feed]:
        """Returns the Feed for each name."""
        feeds: dict[Ref, Feed] = {}
        for name in names:
            ref = self.dataflow.resolve(name, feeding=True)
            try:
                if ref in feeds:
                    raise InvalidValueError("the same tensor is also fed by another name")
                feeds[ref] = Feed(name, ref, self._spec_to_feed(ref), self._stored_spec(ref))
            except Exception as error:
                raise_within(f"feed {name!r}", error)
        return list(feeds.values())

    def _stored_spec(self, ref: Ref) -> Spec | None:
        """Returns the Spec of a constant or variable, and None for any other tensor."""
        is_stored = ref.node in self.dataflow.constants or ref.node in self.dataflow.variables
        return spec_of(ref, self._inferred) if is_stored else None

    def _spec_to_feed(self, ref: Ref) -> Spec:
        """Returns the Spec that a value must have to be fed as this tensor."""
        if (declared := self.dataflow.inputs.get(ref.node)) is not None:
            return declared
        spec = spec_of(ref, self._inferred)
        if spec.kind != "unknown":
            # Only a declared shape is enforced. An inferred one may depend on other fed tensors.
            return type(spec)(None, spec.dtype)
        if ref.node in self._inferred and ref.output >= len(self._inferred[ref.node]):
            raise GraphError(f"the node has {len(self._inferred[ref.node])} outputs")
        return spec
