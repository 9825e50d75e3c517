"""A TensorFlow node as a mapping sees it."""

import reprlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.schemas import Message
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Definition as Definition
from sdops.importers.tensorflow.tensors import read_dtype, read_shape, read_tensor

Kind: TypeAlias = Literal[
    "bool", "int", "ints", "float", "floats", "string", "strings", "dtype", "storage", "dtypes",
    "shape", "tensor",
]  # fmt: skip

REQUIRED: Any = object()
_DT_VARIANT = 21

# For each kind of attribute, the field of AttrValue that holds it, and how to read that.
_READERS: dict[Kind, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("b", bool),
    "int": ("i", int),
    "ints": ("list", lambda values: tuple(values.i)),
    "float": ("f", float),
    "floats": ("list", lambda values: tuple(values.f)),
    "string": ("s", lambda data: data.decode(errors="replace")),
    "strings": ("list", lambda values: tuple(x.decode(errors="replace") for x in values.s)),
    "dtype": ("type", read_dtype),
    "storage": ("type", partial(read_dtype, quantized=True)),
    "dtypes": ("list", lambda values: tuple(map(read_dtype, values.type))),
    "shape": ("shape", read_shape),
    "tensor": ("tensor", read_tensor),
}
# These only restate the dtypes of a node's inputs, which the arrays carry themselves.
_INPUT_DTYPES = frozenset({
    "Index", "R", "S", "SrcT", "T", "Taxis", "Tdim", "Tidx", "Tindices", "Tlen", "Tmultiples",
    "Tnumsegments", "Tparams", "Tperm", "Tshape", "index_type",
})  # fmt: skip


class Attribute(NamedTuple):
    """In a table row, the attribute that an argument is read from."""

    name: str
    kind: Kind
    default: Any = REQUIRED


class SourceNode:
    """Hands a mapping one node's inputs and attributes, and collects the extra nodes it adds.

    UnsupportedError, raised here or by the mapping, refuses the node; its message is the reason.
    """

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Message],
        sources: list[Ref],
        producer: int,
        new_name: Callable[[str], str],
        text: Callable[[Ref], str | None],
    ) -> None:
        self.producer = producer
        self.extras: dict[str, Definition] = {}
        # Gives the string that a tensor is sure to be.
        self.text = text
        self._name = name
        self._attributes = attributes
        self._unread = {name for name in attributes if not name.startswith("_")}
        self._sources = sources
        self._new_name = new_name

    def inputs(self, count: int) -> list[Ref]:
        if len(self._sources) != count:
            raise GraphError(
                f"it takes {count} input{'s' * (count != 1)}, got {len(self._sources)}"
            )
        return self._sources

    def listed_inputs(self, others: int = 0) -> list[Ref]:
        """The inputs of an op that takes a list of N tensors, and this many others."""
        return self.inputs(max(self.read("N", "int", len(self._sources) - others), 1) + others)

    def leading_inputs(self, count: int) -> list[Ref]:
        """The inputs of an op that takes this many, and then any number."""
        return self.inputs(max(len(self._sources), count))

    def is_array(self, name: str, position: int) -> bool:
        """Whether a list of dtypes has one of ours at this position. Absent, it is taken to."""
        codes = self._attributes[name].list.type if name in self._attributes else ()
        try:
            return position >= len(codes) or read_dtype(codes[position]) is not None
        except UnsupportedError:
            return False

    def takes_lists(self) -> bool:
        """Whether its dtype, T, is the variant one that TensorLists have."""
        if "T" not in self._attributes or self._attributes["T"].type != _DT_VARIANT:
            return False
        self.ignore("T")
        return True

    def read(self, name: str, kind: Kind, default: Any = REQUIRED) -> Any:
        """An attribute's value, or TensorFlow's default for it."""
        if name not in self._attributes:
            if default is REQUIRED:
                raise GraphError(f"attribute {name!r} is missing")
            return default
        self._unread.discard(name)
        field, reader = _READERS[kind]
        value = self._attributes[name]
        found = value.WhichOneof("value")
        # An empty list may be written as no value at all.
        if found != field and (found, field) != (None, "list"):
            raise GraphError(f"attribute {name!r} must hold {field!r}, got {found!r}")
        return reader(getattr(value, field))

    def choice(self, name: str, choices: Collection[str], default: str = REQUIRED) -> str:
        """A string attribute. A value that is not among `choices` refuses the node."""
        value: str = self.read(name, "string", default)
        if value not in choices:
            raise UnsupportedError(f"{name} {value!r}")
        return value

    def ignore(self, *names: str) -> None:
        """Pass over attributes that have no bearing on the result."""
        self._unread.difference_update(names)

    def require_all_read(self) -> None:
        """Refuse the node if it has an attribute that the mapping did not take into account."""
        for name in sorted(self._unread & _INPUT_DTYPES):
            value = self._attributes[name]
            for code in [value.type] if value.HasField("type") else value.list.type:
                read_dtype(code)
        if unknown := sorted(self._unread - _INPUT_DTYPES):
            raise UnsupportedError(f"attribute {reprlib.repr(unknown)[1:-1]}")

    def add(self, definition: Node | Array) -> Ref:
        """Add a call or a constant under a name of its own, for the node's result to use."""
        stem = definition.op if isinstance(definition, Node) else "constant"
        name = self._new_name(f"{self._name}/{stem}")
        self.extras[name] = definition
        return Ref(name)
