"""Assembling a graph node by node."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from sdops.core.arrays import Array, as_array, convert
from sdops.core.containers import ArrayList
from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import GraphError, InvalidTypeError, raise_within, unknown_name
from sdops.core.gpu import to_host
from sdops.core.spec import ListSpec, Shape, Size, Spec, VariableSpec
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, map_graphs
from sdops.graph.inference import NestedGraph, infer_call
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import pack

_KINDS = {"array": Spec, "list": ListSpec, "variable": VariableSpec}


@dataclass(frozen=True, eq=False)
class Tensor:
    """Stands for an array in a graph that is being built."""

    _ref: Ref
    _builder: "DataflowBuilder" = field(repr=False)
    spec: Spec

    @property
    def name(self) -> str:
        """The name to feed or fetch it by."""
        return str(self._ref)

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def __repr__(self) -> str:
        return f"<tensor {self.name!r}: {self.spec}>"


class DataflowBuilder:
    def __init__(self) -> None:
        self._inputs: dict[str, Spec] = {}
        self._constants: dict[str, Array] = {}
        self._variables: dict[str, StoredVariable] = {}
        self._nodes: dict[str, Node] = {}
        self._stems: Counter[str] = Counter()
        self._seed_of_stream: dict[str, int | None] = {}

    def input(
        self,
        name: str,
        shape: Iterable[Size] | None,
        dtype: Any = "float32",
        *,
        kind: Literal["array", "list", "variable"] = "array",
    ) -> Tensor:
        """Add a tensor that a run must feed. None is an unknown size, or an unknown rank.

        With `kind`, it is a list of such arrays, or a variable that a nested graph is passed.
        """
        name = self._new_name(name, "input")
        try:
            if not isinstance(kind, str) or kind not in _KINDS:
                raise unknown_name("kind", kind, _KINDS)
            self._inputs[name] = _KINDS[kind](shape, dtype)
        except Exception as error:
            raise_within(f"input {name!r}", error)
        return Tensor(Ref(name), self, self._inputs[name])

    def constant(self, value: Any, dtype: Any = None, *, name: str | None = None) -> Tensor:
        """Add a copy of an array."""
        name = self._new_name(name, "constant")
        array = self._constants[name] = _copied(f"constant {name!r}", value, dtype)
        return Tensor(Ref(name), self, Spec.of(array))

    def variable(self, value: Any, dtype: Any = None, *, name: str | None = None) -> Tensor:
        """Add a variable that starts as a copy of an array, and keeps its value between runs."""
        name = self._new_name(name, "variable")
        array = _copied(f"variable {name!r}", value, dtype)
        self._variables[name] = StoredVariable(VariableSpec(array.shape, array.dtype), array)
        return Tensor(Ref(name), self, self._variables[name].spec)

    def op(
        self,
        op: str,
        /,
        *inputs: Any,
        name: str | None = None,
        after: Iterable[Tensor | str] = (),
        stream: str = "",
        **arguments: Any,
    ) -> Any:
        """Add a call, written as for `execute`. Gives its tensor, or a tuple of them.

        Inputs that are not tensors become constants. The node runs after the nodes in `after`.
        Random nodes that name the same `stream` share a seed, as `dropout` and `dropout_bp` must.
        """
        declared = find_op(op)
        name = self._new_name(name, declared.name)
        try:
            if not isinstance(stream, str):
                raise InvalidTypeError(f"stream is a name, got {stream!r}")
            earlier = tuple(self._find(each).node for each in _several(after))
            with np.errstate(all="ignore"):
                call = declared.binder.adopt(declared.binder.bind(inputs, arguments), keep=Tensor)
            call = call.map(lambda each: each if isinstance(each, Tensor) else _frozen(each))
            specs = infer_call(declared, call.map(self._spec))
            if "seed" in call.arguments:
                self._join_stream(stream or name, call.arguments["seed"])
        except Exception as error:
            raise_within(f"node {name!r} ({declared.name})", error)
        refs = call.map(lambda each: self._as_ref(each, name))
        arguments = map_graphs(call.arguments, NestedGraph, lambda graph: graph.dataflow)
        self._nodes[name] = Node(
            declared.key,
            tuple(refs.inputs),
            {key: ref for key, ref in refs.keyword_inputs.items() if ref is not None},
            {key: value for key, value in arguments.items() if value is not None},
            earlier,
            stream,
        )
        return pack([Tensor(Ref(name, index), self, spec) for index, spec in enumerate(specs)])

    def _dataflow(self, outputs: Tensor | Iterable[Tensor] | Mapping[str, Tensor]) -> Dataflow:
        if isinstance(outputs, Mapping):
            named = {name: self._find(tensor) for name, tensor in outputs.items()}
        else:
            named = {str(ref): ref for ref in map(self._find, _several(outputs))}
        for name, ref in named.items():
            if name != str(ref):  # A new name must not hide another tensor's.
                self._require_free(name)
        parts = dict(self._inputs), dict(self._constants), dict(self._nodes)
        return Dataflow(*parts, named, dict(self._variables))

    def _join_stream(self, stream: str, seed: int | None) -> None:
        """A node's own seed overrides its stream's, which would part it from the other nodes."""
        earlier = self._seed_of_stream.setdefault(stream, seed)
        if earlier != seed:
            raise GraphError(
                f"the nodes of stream {stream!r} need the same seed or none, "
                f"got {earlier} and {seed}"
            )

    def _is_taken(self, name: str) -> bool:
        kinds = (self._nodes, self._constants, self._inputs, self._variables)
        return any(name in named for named in kinds)

    def _new_name(self, name: str | None, stem: str) -> str:
        if name is None:
            name = stem
            while self._is_taken(name):
                self._stems[stem] += 1
                name = f"{stem}_{self._stems[stem]}"
        self._require_free(name)
        return name

    def _require_free(self, name: str) -> None:
        if not isinstance(name, str) or not name or ":" in name:
            raise GraphError(f"a name is a non-empty string without ':', got {name!r}")
        if self._is_taken(name):
            raise GraphError(f"the name {name!r} is already in the graph")

    def _find(self, tensor: Tensor | str) -> Ref:
        if isinstance(tensor, str) and self._is_taken(tensor):
            return Ref(tensor)
        if not isinstance(tensor, Tensor) or tensor._builder is not self:
            raise GraphError(f"{tensor!r} is not a tensor of this builder")
        return tensor._ref

    def _spec(self, given: Tensor | Array) -> Spec:
        if not isinstance(given, Tensor):
            return Spec.of(given)
        self._find(given)
        return given.spec

    def _as_ref(self, given: Tensor | Array, consumer: str) -> Ref:
        if isinstance(given, Tensor):
            return given._ref
        name = self._new_name(None, f"{consumer}/constant")
        self._constants[name] = given
        return Ref(name)


def _copied(place: str, value: Any, dtype: Any) -> Array:
    try:
        return _frozen(as_array(value) if dtype is None else convert(value, as_dtype(dtype)))
    except Exception as error:
        raise_within(place, error)


def _frozen(array: Array) -> Array:
    if isinstance(array, ArrayList):
        raise InvalidTypeError("a list cannot be a constant; make it with create_list")
    copy: Array = to_host(array).copy()
    copy.flags.writeable = False
    return copy


def _several(given: Any) -> Iterable[Any]:
    return given if np.iterable(given) and not isinstance(given, str) else [given]
