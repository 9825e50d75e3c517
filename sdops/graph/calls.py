"""Adding the nodes of one graph to another that is being built."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import convert
from sdops.core.errors import GraphError, InvalidTypeError, InvalidValueError, raise_within
from sdops.core.spec import Spec, compatible, format_shape
from sdops.graph.builder import DataflowBuilder, GraphTensor
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import (
    infer_dataflow,
    raise_first_inference_error,
    require_runnable,
    spec_of,
)
from sdops.graph.pruning import extract
from sdops.graph.support import with_nested


@dataclass
class _Callee:
    """What the calls of one graph share."""

    # The name here of each of its weights and variables that a call has brought.
    names: dict[str, str] = field(default_factory=dict)
    # The nodes of the latest call that the next one's use of variables must follow.
    stateful: tuple[str, ...] = ()


class CallingBuilder(DataflowBuilder):
    """A builder that can also copy in a whole graph, as `GraphBuilder.call` describes."""

    def __init__(self) -> None:
        super().__init__()
        self._callees: dict[object, _Callee] = {}

    def call(
        self,
        identity: object,
        graph: Dataflow,
        feeds: Mapping[str, Any],
        outputs: Mapping[str, Ref],
        brings_all_weights: bool,
    ) -> dict[str, GraphTensor]:
        """Adds what `outputs` need of a graph whose set of weights is settled, and returns them.

        Calls with the same `identity` share weights and variables. A failed call adds nothing.
        """
        fed = self._checked_feeds(graph, feeds)
        part, stand_ins = _cut(graph, {ref: x.spec for ref, x in fed.items()}, outputs)
        specs = _inferred(part, graph)

        prefix = self._new_prefix()
        callee = self._callees.setdefault(identity, _Callee())
        refs = {
            name: self._ensure_in_graph(fed[ref], f"{prefix}{name}")
            for name, ref in stand_ins.items()
        }
        for name, ref in stand_ins.items():
            if not fed[ref].name:  # An array that is fed is data.
                self._possible_weights.pop(refs[name].node, None)
        wanted = {*part.names(), *(graph.weights if brings_all_weights else ())}
        wanted -= {ref.node for ref in fed}
        for name in dict.fromkeys([*graph.weights, *graph.frozen_variables, *graph.variables]):
            if name in wanted:
                refs[name] = Ref(self._bring(graph, name, callee))
        for name, array in part.stored_constants.items():
            if name not in refs:
                self._constants[prefix + name] = array

        def moved(ref: Ref) -> Ref:
            return refs.get(ref.node) or Ref(prefix + ref.node, ref.output)

        for name, node in part.nodes.items():
            after = [moved(Ref(each)).node for each in node.after]
            if any(ref.node in part.variables for ref in node.sources()):
                after += callee.stateful
            # A stream's name gets the prefix too, so each call draws its own numbers.
            node = replace(node, after=tuple(after), stream=node.stream and prefix + node.stream)
            self._nodes[prefix + name] = node.with_sources(moved)
        self._effects |= dict.fromkeys(moved(Ref(name)).node for name in part.effects)
        callee.stateful = tuple(prefix + x for x in _stateful_nodes(part)) or callee.stateful
        return {
            name: self.tensor(moved(ref), spec_of(ref, specs)) for name, ref in part.outputs.items()
        }

    def _checked_feeds(self, graph: Dataflow, feeds: Mapping[str, Any]) -> dict[Ref, GraphTensor]:
        """Returns the tensor that stands in for each fed one, which it must fit."""
        fed: dict[Ref, GraphTensor] = {}
        refs = {name: graph.resolve(name, feeding=True) for name in feeds}
        specs = infer_dataflow(graph) if {x.node for x in refs.values()} - {*graph.inputs} else {}
        for name, ref in refs.items():
            declared = graph.inputs.get(ref.node)
            wanted = declared or spec_of(ref, specs)
            try:
                if ref in fed:
                    raise InvalidValueError("the same tensor is also fed by another name")
                fed[ref] = tensor = self._as_tensor(feeds[name], wanted)
                _require_fitting(tensor.spec, wanted, is_declared=declared is not None)
            except Exception as error:
                raise_within(f"feed {name!r}", error)
        return fed

    def _as_tensor(self, value: Any, wanted: Spec) -> GraphTensor:
        """Returns a tensor of this builder as it is, and anything else as a constant."""
        if not isinstance(value, GraphTensor):
            return self.constant(convert(value, wanted.dtype))
        self._find(value)
        return value

    def _new_prefix(self) -> str:
        """Returns a start for the names of one call's nodes, which no name has yet."""
        names = itertools.chain(self._inputs, self._constants, self._variables, self._nodes)
        scopes = {name.partition("/")[0] for name in names if "/" in name}
        stems = itertools.chain(["call"], (f"call_{number}" for number in itertools.count(1)))
        return next(stem for stem in stems if stem not in scopes) + "/"

    def _bring(self, graph: Dataflow, name: str, callee: _Callee) -> str:
        """Adds a weight or variable of the graph, unless a call has done so. Returns its name."""
        if name not in callee.names:
            own = name
            while self._is_taken(own) or (own != name and own in graph.weights):
                self._suffixes[name] += 1
                own = f"{name}_{self._suffixes[name]}"
            callee.names[name] = own
            if name in graph.variables:
                self._variables[own] = graph.variables[name]
            else:
                self._constants[own] = graph.stored_constants[name]
            if name in graph.weights:
                self._weights[own] = None
            if name in graph.frozen_variables:
                self._frozen_variables[own] = None
        return callee.names[name]


def _require_fitting(given: Spec, wanted: Spec, *, is_declared: bool) -> None:
    """Raises unless a tensor can be fed. As in a run, only an input's shape is enforced."""
    if wanted.kind == "unknown":
        return
    if given.dtype != wanted.dtype or (given.kind == "list") != (wanted.kind == "list"):
        raise InvalidTypeError(f"expected {wanted}, got {given}")
    if given.kind == "variable" and wanted.kind == "array":
        raise InvalidTypeError("expected an array, got a variable; read it with read_variable")
    if is_declared and not compatible(given.shape, wanted.shape):
        raise InvalidValueError(
            f"expected shape {format_shape(wanted.shape)}, got {format_shape(given.shape)}"
        )


def _cut(
    graph: Dataflow, fed: Mapping[Ref, Spec], outputs: Mapping[str, Ref]
) -> tuple[Dataflow, dict[str, Ref]]:
    """Returns the part of a graph between the fed tensors and the outputs.

    It has a new input for each fed tensor that it reads. The second result maps those inputs' names
    to the tensors.
    """
    taken = set(graph.names())
    free = (name for number in itertools.count() if (name := f"feed_{number}") not in taken)
    stand_ins = dict(zip(fed, map(Ref, free), strict=False))

    def source(ref: Ref) -> Ref:
        return stand_ins.get(ref, ref)

    def reading_feeds(node: Node) -> Node:
        after = tuple(source(Ref(name)).node for name in node.after)
        return replace(node.with_sources(source), after=after)

    whole = replace(
        graph,
        inputs={**graph.inputs, **{stand_ins[ref].node: spec for ref, spec in fed.items()}},
        nodes={name: reading_feeds(node) for name, node in graph.nodes.items()},
        named_inputs={},
    )
    part = extract(whole, {name: source(ref) for name, ref in outputs.items()})
    if missing := [name for name in part.inputs if name in graph.inputs]:
        aliases = {ref.node: name for name, ref in graph.named_inputs.items()}
        raise GraphError(f"it needs a feed for {[aliases.get(name, name) for name in missing]}")
    return part, {new.node: ref for ref, new in stand_ins.items() if new.node in part.inputs}


def _inferred(part: Dataflow, whole: Dataflow) -> dict[str, list[Spec]]:
    """Returns the Specs of a graph's tensors, and raises if one of its nodes cannot run."""
    order = part.schedule(part.nodes)
    require_runnable(part, order, whole)
    specs = infer_dataflow(part)
    raise_first_inference_error(part, order, specs)
    # A weight may be fed or replaced, so nothing that is built on the call may rely on its value.
    return {
        name: [each.without_value() if dtypes.is_float(each.dtype) else each for each in own]
        for name, own in specs.items()
    }


def _stateful_nodes(part: Dataflow) -> list[str]:
    """Returns the nodes that read or assign a variable, if the graph assigns any."""
    used = {name: {x.op for _, x in with_nested(part, [name])} for name in part.nodes}
    if not any("assign_variable" in ops for ops in used.values()):
        return []
    return [name for name, ops in used.items() if ops & {"assign_variable", "read_variable"}]
