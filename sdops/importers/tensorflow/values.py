"""Value and Emitter, with which TensorFlow mappings add our ops to the imported graph.

T is the attribute in which most TensorFlow ops hold the dtype of their main inputs.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, UnsupportedError
from sdops.core.spec import UNKNOWN
from sdops.graph.dataflow import Node, Ref
from sdops.graph.support import make_node
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.tracing import Tensor, Tracer


class Value(Tensor):
    """A tensor of the imported graph. Its shape is unknown, since this importer infers nothing.

    A new call or constant gets a name only when something reads it. The call that a mapping returns
    therefore has none yet, and can take the name of the TensorFlow node.
    """

    __slots__ = ("_source", "_tracer")

    spec = UNKNOWN
    _tracer: "Emitter"

    def __init__(self, tracer: "Emitter", source: Ref | Node | Array) -> None:
        self._tracer = tracer
        self._source = source

    @property
    def dtype(self) -> DType:
        """The dtype T of the TensorFlow node, which need not be this tensor's own."""
        return self._tracer.dtype

    def place(self) -> Ref:
        """Returns the tensor's name, after adding its call or constant to the graph if need be."""
        if not isinstance(self._source, Ref):
            self._source = self._tracer.define(self._source)
        return self._source

    def output(self, index: int) -> "Value":
        """Returns another output of the node that gives this tensor."""
        return Value(self._tracer, Ref(self.place().node, index))

    def definition(self) -> Node | Array:
        """Returns the call or constant that gives this tensor, for the caller to name.

        If the tensor already has a name, the call is an `identity` of it.
        """
        return Node("identity", (self._source,)) if isinstance(self._source, Ref) else self._source

    def amended(self, *, after: Iterable["Value"] = (), **fields: Any) -> "Value":
        """Returns a copy of this call with `fields` of its Node set, such as `stream`.

        The call will wait for the nodes that produce the tensors in `after`. Nothing may have read
        the call yet.
        """
        assert isinstance(self._source, Node), "only a call that nothing has read can be amended"
        names = tuple(each.place().node for each in after)
        return Value(self._tracer, replace(self._source, after=names, **fields))


class Emitter(Tracer):
    """Adds the calls that one TensorFlow node becomes.

    A Python number among a call's inputs becomes a constant of the node's dtype T. A NumPy array or
    scalar keeps its own dtype.
    """

    def __init__(self, define: Callable[[Node | Array], Ref], dtype: Callable[[], DType]) -> None:
        """`define` adds a call or constant to the graph under a new name, and `dtype` reads T."""
        self.define = define
        self._read_dtype = dtype

    @property
    def dtype(self) -> DType:
        """The node's dtype T.

        It is read only on demand, because reading it refuses a node that works on TensorLists,
        whose T is `variant`.
        """
        return self._read_dtype()

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Value:
        """Add a call, and return its first output. `Value.output` gives the others."""
        declared = self.find_op(op)
        return self.add(declared, self.bind(declared, inputs, arguments))[0]

    def bind(self, op: Op, inputs: Sequence[Any], arguments: Mapping[str, Any]) -> Call:
        """Returns the call as it was written, with constants for its numbers and arrays.

        It is matched to the op's signature only when the graph is inferred or run. A bad attribute
        thus fails only the runs that need the node, and a large graph loads much sooner.
        """
        keyword_inputs, plain = {}, {}
        for name, each in arguments.items():
            if isinstance(each, (Value, np.ndarray, np.generic)):
                keyword_inputs[name] = self._as_tensor(each)
            else:
                plain[name] = each
        return Call(list(map(self._as_tensor, inputs)), keyword_inputs, plain)

    def add(self, op: Op, call: Call) -> list[Value]:
        return [Value(self, make_node(op, call.map(Value.place)))]

    def constant(self, array: Array) -> Value:
        return Value(self, array)

    def _as_tensor(self, given: Value | Array | np.generic | float) -> Value:
        if isinstance(given, Value):
            return given
        if isinstance(given, np.ndarray | np.generic):
            return self.constant(np.asarray(given))
        if (dtype := self.dtype).hasobject:
            raise UnsupportedError("dtype string")
        try:
            with np.errstate(all="ignore"):
                return self.constant(np.array(given, dtype))
        except (ValueError, OverflowError):
            raise InvalidValueError(f"{given} cannot be held as {dtype}") from None
