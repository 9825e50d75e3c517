"""SourceNode, through which a mapping reads a TensorFlow node's inputs and attributes.

A mapping is a function that translates one TensorFlow node into calls of our ops. T is the
attribute in which most TensorFlow ops hold the dtype of their main inputs.
"""

import reprlib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.schemas import Message
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.sites import Assembly
from sdops.importers.tensorflow.tables import Table
from sdops.importers.tensorflow.tensors import read_dtype, read_shape, read_tensor
from sdops.importers.tensorflow.values import Emitter, Value

# The ways to read an attribute. "storage" is like "dtype", but also accepts a quantised dtype such
# as qint8, and returns the integer dtype that stores it.
Kind: TypeAlias = Literal[
    "bool", "int", "ints", "float", "floats", "bytes", "string", "strings", "dtype", "storage",
    "dtypes", "shape", "shapes", "tensor",
]  # fmt: skip

# As an attribute's default, this makes it an error for the attribute to be absent.
REQUIRED: Any = object()
_DT_VARIANT = 21
# A few bytes of a file may stand for a vast constant.
_MAX_STRINGS_READ = 1024

# For each kind of attribute: the field of AttrValue that holds it, and the field's reader.
_READERS: dict[Kind, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("b", bool),
    "int": ("i", int),
    "ints": ("list", lambda values: tuple(values.i)),
    "float": ("f", float),
    "floats": ("list", lambda values: tuple(values.f)),
    "bytes": ("s", bytes),
    "string": ("s", lambda data: data.decode(errors="replace")),
    "strings": ("list", lambda values: tuple(x.decode(errors="replace") for x in values.s)),
    "dtype": ("type", read_dtype),
    "storage": ("type", partial(read_dtype, quantized=True)),
    "dtypes": ("list", lambda values: tuple(map(read_dtype, values.type))),
    "shape": ("shape", read_shape),
    "shapes": ("list", lambda values: tuple(map(read_shape, values.shape))),
    "tensor": ("tensor", read_tensor),
}
# A mapping need not read these attributes. They only restate the dtypes of a node's inputs, which
# the arrays carry themselves.
_INPUT_DTYPES = frozenset({
    "Index", "R", "S", "SrcT", "T", "Taxis", "Tdim", "Tidx", "Tindices", "Tlen", "Tmultiples",
    "Tnumsegments", "Tparams", "Tperm", "Tshape", "index_type",
})  # fmt: skip


class Attribute(NamedTuple):
    """An argument for `rename` or `same_inputs` whose value is read from a node's attribute."""

    name: str
    kind: Kind
    default: Any = REQUIRED


class SourceNode:
    """Gives a mapping the inputs and attributes of one node, and `emit` to add calls with.

    An UnsupportedError, raised here or by the mapping, refuses the node: the model loads, but a run
    that needs the node fails, with the error's message as the reason.
    """

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Message],
        sources: list[Ref],
        producer: int,
        assembly: Assembly,
    ) -> None:
        # The GraphDef version of the TensorFlow that wrote the model.
        self.producer = producer
        # The intermediate calls and constants that the mapping has added, by their new names.
        self.extras: dict[str, Node | Array] = {}
        self.tables = assembly.tables
        self._assembly = assembly
        self._name = name
        self._attributes = attributes
        self._unread = {name for name in attributes if not name.startswith("_")}
        self._sources = sources

    @property
    def emit(self) -> Emitter:
        """The Emitter that adds this node's calls, as in `node.emit("add", x, y)`."""
        # A stored Emitter would make a reference cycle, and the garbage collector is off while a
        # model loads.
        return Emitter(self._define_extra, self._dtype)

    def inputs(self, count: int) -> list[Value]:
        """Returns the node's inputs. Raises GraphError unless there are exactly `count`."""
        if len(self._sources) != count:
            raise GraphError(
                f"it takes {count} input{'s' * (count != 1)}, got {len(self._sources)}"
            )
        emit = self.emit
        return [Value(emit, ref) for ref in self._sources]

    def listed_inputs(self, others: int = 0) -> list[Value]:
        """Returns the inputs of an op that takes a list of N tensors and `others` more."""
        return self.inputs(max(self.read("N", "int", len(self._sources) - others), 1) + others)

    def leading_inputs(self, count: int) -> list[Value]:
        """Returns the inputs of an op that takes `count` tensors and then any number more."""
        return self.inputs(max(len(self._sources), count))

    def constant(self, x: Value) -> Array | None:
        """Returns the value of an input that is a constant, or None for any other input."""
        return self._assembly.constant(x.place())

    def constant_string(self, x: Value) -> str | None:
        """Returns the text of an input that is a string constant, or None for any other input."""
        array = self.constant(x)
        if array is None or array.dtype != dtypes.STRING:
            return None
        return b" ".join(array.flat[:_MAX_STRINGS_READ]).decode(errors="replace")

    def producer_op(self, x: Value) -> str | None:
        """Returns the op of the node that computes an input, or None if it is not computed."""
        node = self._assembly.defined.get(self._assembly.origin(x.place()).node)
        return node.op if isinstance(node, Node) else None

    def table(self, handle: Value) -> Table:
        """Returns the table that an input is the handle of."""
        if (table := self._assembly.table(handle.place())) is None:
            raise UnsupportedError("its table is unsupported, or is chosen at run time")
        return table

    def is_complex(self) -> bool:
        """True if the node's dtype T is complex."""
        return self._dtype().kind == "c"

    def is_array(self, name: str, position: int) -> bool:
        """True if the entry at `position` of the dtype-list attribute `name` is a dtype of numbers.

        It is also true if there is no such entry. It is false for a string or a variant, say.
        """
        codes = self._attributes[name].list.type if name in self._attributes else ()
        try:
            return position >= len(codes) or read_dtype(codes[position]) != dtypes.STRING
        except UnsupportedError:
            return False

    def takes_lists(self) -> bool:
        """True if the node's dtype T is `variant`, which is the dtype of a TensorList.

        In that case T is also marked as read.
        """
        if "T" not in self._attributes or self._attributes["T"].type != _DT_VARIANT:
            return False
        self.ignore("T")
        return True

    def read(self, name: str, kind: Kind, default: Any = REQUIRED) -> Any:
        """Returns an attribute's value and marks it as read, or returns `default` if it is absent.

        `default` should be TensorFlow's own default for the attribute.
        """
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
        """Returns a string attribute, and refuses the node if it is not among `choices`."""
        value: str = self.read(name, "string", default)
        if value not in choices:
            raise UnsupportedError(f"{name} {value!r}")
        return value

    def ignore(self, *names: str) -> None:
        """Mark attributes as read, because they have no bearing on the result."""
        self._unread.difference_update(names)

    def require_all_read(self) -> None:
        """Refuses the node if it has an attribute that the mapping neither read nor ignored.

        An attribute that only restates an input's dtype need not be read, but the node is refused
        if that dtype is unsupported.
        """
        for name in sorted(self._unread & _INPUT_DTYPES):
            value = self._attributes[name]
            for code in [value.type] if value.HasField("type") else value.list.type:
                read_dtype(code)
        if unknown := sorted(self._unread - _INPUT_DTYPES):
            raise UnsupportedError(f"attribute {reprlib.repr(unknown)[1:-1]}")

    def _dtype(self) -> DType:
        dtype: DType = self.read("T", "dtype", dtypes.FLOAT32)
        return dtype

    def _define_extra(self, definition: Node | Array) -> Ref:
        """Record a call or a constant under a new name that begins with the node's."""
        stem = definition.op if isinstance(definition, Node) else "constant"
        name = self._assembly.names.new(f"{self._name}/{stem}")
        self.extras[name] = definition
        return Ref(name)
