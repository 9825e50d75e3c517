"""The builder that assembles a graph node by node, inferring shapes as it goes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, as_array, convert
from sdops.core.containers import ArrayList
from sdops.core.errors import GraphError, InvalidTypeError, raise_within, unknown_name, user_errors
from sdops.core.gpu import to_host
from sdops.core.spec import ListSpec, Size, Spec, VariableSpec
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, map_graphs
from sdops.graph.inference import NestedGraph
from sdops.graph.support import make_node
from sdops.registry.binding import Call
from sdops.registry.dispatch import pack
from sdops.registry.folding import infer_and_fold
from sdops.registry.op import Op
from sdops.registry.tracing import Tensor, Tracer, refuse_truth_value

_KINDS = {"array": Spec, "list": ListSpec, "variable": VariableSpec}
# The Ref of an array that was passed to a call. The array becomes a constant of the graph only once
# the call is accepted, so a rejected call leaves nothing behind.
_UNPLACED = Ref("")


@dataclass(frozen=True, eq=False)
class GraphTensor(Tensor):
    """An input, constant, variable or node's output in a graph that is being built."""

    _ref: Ref
    _tracer: "DataflowBuilder"
    spec: Spec

    @property
    def name(self) -> str:
        """The name by which a run feeds or fetches this tensor."""
        return str(self._ref)

    def __repr__(self) -> str:
        return f"<tensor {self.name!r}: {self.spec}>"


class _UserTensor(GraphTensor):
    """A tensor of a GraphBuilder. As in NumPy, `/` of integers gives float64."""

    def _apply(self, op: str, /, *inputs: Any, **arguments: Any) -> Any:
        if op == "divide" and dtypes.is_integer(self.dtype):
            inputs = tuple(map(self._as_float64, inputs))
        result = super()._apply(op, *inputs, **arguments)
        return (
            _Condition(result._ref, self._tracer, result.spec) if result.dtype == bool else result
        )

    def _as_float64(self, x: Any) -> Any:
        """Returns x cast to float64 if it has this tensor's dtype, and otherwise unchanged."""
        has_my_dtype = getattr(x, "dtype", None) == self.dtype
        return self._apply("cast", x, dtype=dtypes.FLOAT64) if has_my_dtype else x


class _Condition(_UserTensor):
    """The boolean result of an operator. It has no truth value, so `if x > 0` raises an error."""

    __bool__ = refuse_truth_value


class DataflowBuilder(Tracer):
    """Collects the inputs, constants, variables and nodes of a Dataflow.

    `GraphBuilder` is its public wrapper, and documents the methods that users call.
    """

    allows_user_ops = True

    def __init__(self) -> None:
        self._inputs: dict[str, Spec] = {}
        self._constants: dict[str, Array] = {}
        self._variables: dict[str, StoredVariable] = {}
        self._nodes: dict[str, Node] = {}
        self._suffixes: Counter[str] = Counter()
        # A numbered call may add other nodes before the one that is to have this name.
        self._name_being_added: str | None = None
        self._seed_of_stream: dict[str, int | None] = {}
        # These are Dataflow's fields of the same names, with dicts as ordered sets.
        self._effects: dict[str, None] = {}
        self._frozen_variables: dict[str, None] = {}
        self._weights: dict[str, None] = {}
        self._possible_weights: dict[str, None] = {}

    def tensor(self, ref: Ref, spec: Spec) -> GraphTensor:
        """Returns the object that stands for a tensor of this graph."""
        return _UserTensor(ref, self, spec)

    def add_input(
        self, name: str, shape: Iterable[Size] | None, dtype: Any, kind: str = "array"
    ) -> GraphTensor:
        name = self._new_name(name, "input")
        try:
            if not isinstance(kind, str) or kind not in _KINDS:
                raise unknown_name("kind", kind, _KINDS)
            self._inputs[name] = _KINDS[kind](shape, dtype)
        except Exception as error:
            raise_within(f"input {name!r}", error)
        return self.tensor(Ref(name), self._inputs[name])

    def add_constant(self, value: Any, dtype: Any, name: str | None) -> GraphTensor:
        name = self._new_name(name, "constant")
        array = self._constants[name] = _convert_and_copy(f"constant {name!r}", value, dtype)
        if array.ndim or hasattr(value, "dtype"):  # A Python number is never a weight.
            self._possible_weights[name] = None
        return self.tensor(Ref(name), Spec.of(array))

    def add_variable(self, value: Any, dtype: Any, name: str | None) -> GraphTensor:
        name = self._new_name(name, "variable")
        array = _convert_and_copy(f"variable {name!r}", value, dtype)
        self._variables[name] = StoredVariable(VariableSpec(array.shape, array.dtype), array)
        self._possible_weights[name] = None
        return self.tensor(Ref(name), self._variables[name].spec)

    def __call__(
        self,
        op: str,
        /,
        *inputs: Any,
        name: str | None = None,
        after: Iterable[GraphTensor | str] = (),
        stream: str = "",
        **arguments: Any,
    ) -> Any:
        """Adds a node that calls the named op, and returns its output tensor or tensors."""
        declared = self.find_op(op)
        name = self._new_name(name, self._base_name(declared))
        try:
            if not isinstance(stream, str):
                raise InvalidTypeError(f"stream is a name, got {stream!r}")
            earlier = tuple(self._find(each).node for each in _as_list(after))
            fields = {"name": name, "after": earlier, "stream": stream}
            self._name_being_added = name
            return pack(self.add_call(declared, op, inputs, arguments, **fields))
        except Exception as error:
            raise_within(f"node {name!r} ({declared.name})", error)
        finally:
            self._name_being_added = None

    def constant(self, array: Array) -> GraphTensor:
        """Returns a tensor for a copy of the array, which `add` later stores in the graph."""
        return self.tensor(_UNPLACED, Spec.of(_read_only_copy(array)))

    def add(self, op: Op, call: Call, name: str = "", **fields: Any) -> Sequence[GraphTensor]:
        """Infers a bound call's outputs, adds its node and returns the output tensors.

        `fields` set other fields of the Node, such as `after` and `stream`.
        """
        name = name or self._new_name(None, self._base_name(op))
        for each in call.present():
            self._find(each)
        specs = infer_and_fold(op, call.map(lambda each: each.spec))
        if "seed" in call.arguments:
            self._join_stream(fields.get("stream") or name, call.arguments["seed"])
        refs = call.map(lambda each: self._ensure_in_graph(each, name))
        if op.binder.takes_graphs:
            graphs = map_graphs(call.arguments, NestedGraph, lambda graph: graph.dataflow)
            refs = refs._replace(arguments=graphs)
        self._nodes[name] = make_node(op, refs, **fields)
        return [self.tensor(Ref(name, index), spec) for index, spec in enumerate(specs)]

    def dataflow(self, outputs: Any) -> Dataflow:
        """Returns the graph so far. `outputs` are a tensor, several, or a dict that names them."""
        if isinstance(outputs, Mapping):
            named = {name: self._find(tensor) for name, tensor in outputs.items()}
        else:
            named = {str(ref): ref for ref in map(self._find, _as_list(outputs))}
        for name, ref in named.items():
            if name != str(ref):  # A new name must not hide another tensor's.
                self._require_free(name)
        return Dataflow(
            dict(self._inputs),
            dict(self._constants),
            dict(self._nodes),
            named,
            dict(self._variables),
            tuple(self._effects),
            frozen_variables=tuple(self._frozen_variables),
            weights=tuple(self._weights),
            possible_weights=tuple(self._possible_weights),
        )

    def _base_name(self, op: Op) -> str:
        """Returns the name for an unnamed node, before a suffix is added to make it unique."""
        return op.name

    def _join_stream(self, stream: str, seed: int | None) -> None:
        """Records a random stream's `seed` argument, and raises if its nodes disagree on it.

        They must agree because that argument overrides the seed that the stream would supply.
        """
        earlier = self._seed_of_stream.setdefault(stream, seed)
        if earlier != seed:
            raise GraphError(
                f"the nodes of stream {stream!r} need the same seed or none, "
                f"got {earlier} and {seed}"
            )

    def _is_taken(self, name: str) -> bool:
        return (
            name in self._nodes
            or name in self._constants
            or name in self._inputs
            or name in self._variables
        )

    def _new_name(self, name: str | None, stem: str) -> str:
        """Returns `name`, which must be free, or without one a free name made from `stem`."""
        if name is None:
            name = stem = stem if _is_well_formed(stem) else stem.replace(":", "/")
            while self._is_taken(name) or name == self._name_being_added:
                self._suffixes[stem] += 1
                name = f"{stem}_{self._suffixes[stem]}"
        self._require_free(name)
        return name

    def _require_free(self, name: str) -> None:
        """Raises GraphError if the name is malformed or already in use."""
        if not isinstance(name, str) or not _is_well_formed(name):
            raise GraphError(f"a name is a non-empty string without ':' but for '::', got {name!r}")
        if self._is_taken(name):
            raise GraphError(f"the name {name!r} is already in the graph")

    def _find(self, tensor: Any) -> Ref:
        """Returns the Ref of one of this builder's tensors, or of a name in its graph."""
        if isinstance(tensor, str) and self._is_taken(tensor):
            return Ref(tensor)
        if not isinstance(tensor, GraphTensor) or tensor._tracer is not self:
            raise GraphError(f"{tensor!r} is not a tensor of this builder")
        return tensor._ref

    def _ensure_in_graph(self, tensor: GraphTensor, reader: str) -> Ref:
        """Returns a tensor's Ref, first storing it as a constant if it is not yet in the graph.

        The new constant is named after `reader`, the node that reads it.
        """
        if tensor._ref is not _UNPLACED:
            return tensor._ref
        assert tensor.spec.value is not None
        name = self._new_name(None, f"{reader}/constant")
        self._constants[name] = tensor.spec.value
        if tensor.spec.shape:
            self._possible_weights[name] = None
        return Ref(name)


def _is_well_formed(name: str) -> bool:
    """True if the name cannot be mistaken for a node's later output, such as "split:1".

    PyTorch puts "::" in the names of the weights that it exports.
    """
    return bool(name) and ":" not in name.replace("::", "")


def _convert_and_copy(place: str, value: Any, dtype: Any) -> Array:
    """Returns the value as a read-only host array. Any error is prefixed with `place`."""
    try:
        return _read_only_copy(
            as_array(value) if dtype is None else convert(value, dtypes.as_dtype(dtype))
        )
    except Exception as error:
        raise_within(place, error)


def _read_only_copy(array: Array) -> Array:
    """Returns a read-only copy of the array on the host."""
    if isinstance(array, ArrayList):
        raise InvalidTypeError("a list cannot be a constant; make it with create_list")
    copy: Array = to_host(array).copy()
    copy.flags.writeable = False
    return copy


def _as_list(given: Any) -> Iterable[Any]:
    """Returns an iterable's items as a list. A string or other single value is wrapped in one."""
    with user_errors():
        return list(given) if np.iterable(given) and not isinstance(given, str) else [given]
