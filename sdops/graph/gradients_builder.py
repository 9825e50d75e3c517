"""Adding the nodes of a backward pass to a graph that exists."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.spec import Spec
from sdops.graph.builder import DataflowBuilder, Tensor
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.inference import infer_dataflow, spec_of
from sdops.registry.catalog import find_shipped_op


def _operator(op: str, *, reflected: bool = False) -> Callable[..., "Operand"]:
    def method(self: "Operand", *other: Any) -> "Operand":
        assert isinstance(self._builder, BackwardBuilder)
        result: Operand = self._builder.emit(op, *((*other, self) if reflected else (self, *other)))
        return result

    return method


class Operand(Tensor):
    """A tensor as a gradient rule sees it. Its operators add nodes."""

    __array_ufunc__ = None  # So that NumPy's scalars leave an operator to this class.

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", reflected=True)
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equals"), _operator("not_equals")  # type: ignore[assignment]
    __hash__ = Tensor.__hash__
    __and__, __or__ = _operator("boolean_and"), _operator("boolean_or")

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value while a graph is built; choose with the op select")


class BackwardBuilder(DataflowBuilder):
    """A builder that starts with all of a graph."""

    def __init__(self, forward: Dataflow, inputs: Mapping[str, Spec] | None = None) -> None:
        super().__init__()
        self.forward = forward
        self.specs = infer_dataflow(forward, inputs)
        self._inputs.update(forward.inputs)
        self._constants.update(forward.constants)
        self._variables.update(forward.variables)
        self._nodes.update(forward.nodes)
        self._reserved = {*forward.outputs, *forward.named_inputs}
        # For each stand-in for a gradient that no rule gives: what lacks one, and at which node.
        self._gaps: dict[str, tuple[str, str]] = {}
        # The forward tensor or node that new nodes are for.
        self.scope = ""
        self.find_op = find_shipped_op

    def _is_taken(self, name: str) -> bool:
        return name in self._reserved or super()._is_taken(name)

    def reserve(self, names: Iterable[str]) -> None:
        """Keep names free for outputs."""
        for name in names:
            if self._is_taken(name):
                raise GraphError(f"the name {name!r} is already in the graph; give another prefix")
            self._reserved.add(name)

    def operand(self, ref: Ref, spec: Spec | None = None) -> Operand:
        spec = spec or spec_of(ref, self.specs)
        # Any tensor can be fed, so a rule must not count on the values of weights.
        return Operand(ref, self, spec.without_value() if dtypes.is_float(spec.dtype) else spec)

    def upstream(self, like: Spec) -> Operand:
        """One more input, for a gradient that a nested graph is passed."""
        added = self.input(self._new_name(None, "upstream"), like.shape, like.dtype)
        return self.operand(added._ref, added.spec)

    def emit(self, op: str, /, *inputs: Any, **arguments: Any) -> Any:
        """What a rule is given as `op`. A node that draws is put in the forward one's stream."""
        declared = self.find_op(op)
        name = self._new_name(None, f"{self.scope}/backward/{declared.name}")
        added = self.op(declared.key, *inputs, name=name, **arguments)
        source = self.forward.nodes.get(self.scope)
        if source is not None and (
            declared.binder.takes_graphs
            or any(each.name == "seed" for each in declared.op_def.arguments)
        ):
            stream, seed = source.stream or self.scope, source.stream_seed
            self._nodes[name] = replace(self._nodes[name], stream=stream, stream_seed=seed)
        if isinstance(added, Tensor):
            return self.operand(added._ref, added.spec)
        return tuple(self.operand(each._ref, each.spec) for each in added)

    def shape_checked(self, gradient: Operand, source: Operand, position: int) -> Operand:
        """Returns the gradient of an input of the current node, checked to have the input's shape.

        Two shapes are equal if each broadcasts to the other. A plan that knows them folds the
        `shape_of` nodes and skips the broadcasts as identities. An error names the node that fails,
        so each broadcast's name says what it checks, with the shapes in the error's order.
        """
        if source.spec.kind == "variable":
            source = self.emit("read_variable", source)
        given = f"the gradient from the rule of {self.forward.nodes[self.scope].op}"
        wanted, checked = f"input {position}", gradient
        for like, first, second in ((source, given, wanted), (gradient, wanted, given)):
            stem = f"{self.scope}/backward/check that {first} has the shape of {second}"
            shape = self.emit("shape_of", like)
            checked = self.op("broadcast_to", checked, shape, name=self._new_name(None, stem))
        return self.operand(checked._ref, checked.spec)

    def gap(self, what: str, like: Spec, upstream: Iterable[Operand]) -> Operand:
        """A stand-in for a gradient that no rule gives. It is an error only if it is needed."""
        name = self._new_name(None, f"{self.scope}/backward/missing")
        self._nodes[name] = Node("noop", tuple(each._ref for each in upstream))
        self._gaps[name] = what, self.scope
        return self.operand(Ref(name), Spec(like.shape, like.dtype))

    def finish(self, outputs: Mapping[str, Ref]) -> Dataflow:
        """The forward graph, with as much of what was added as `outputs` need."""
        forward = self.forward
        whole = partial(replace, forward, inputs=self._inputs, outputs=outputs)
        everything = whole(nodes=self._nodes, constants=self._constants)
        needed = everything.schedule(ref.node for ref in outputs.values())
        self._require_no_gaps(needed)
        nodes = {**forward.nodes, **{name: self._nodes[name] for name in needed}}
        read = {ref.node for name in needed for ref in nodes[name].sources()}
        read.update(ref.node for ref in outputs.values())
        constants = {name: value for name, value in self._constants.items() if name in read}
        return whole(nodes=nodes, constants={**forward.constants, **constants})

    def _require_no_gaps(self, needed: Iterable[str]) -> None:
        missing: dict[str, dict[str, None]] = {}
        for what, node in filter(None, map(self._gaps.get, needed)):
            missing.setdefault(what, {})[node] = None
        lines = []
        for what, (first, *others) in sorted(missing.items()):
            lines.append(f"{what}, at node {first!r}" + f" and {len(others)} more" * bool(others))
        if lines:
            raise UnsupportedError(f"there is no gradient rule for {'; nor for '.join(lines)}")
