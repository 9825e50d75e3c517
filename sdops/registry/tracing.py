"""Tracers and their symbolic Tensors, through which every node of a graph is added.

The graph builder, gradient rules, composite ops, the executor's passes and the TensorFlow and ONNX
importers all write `op("name", *inputs, **arguments)`, as for `execute`. Each has a Tracer subclass
that only defines where nodes and constants are recorded.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError
from sdops.core.spec import Shape, Spec
from sdops.registry.binding import Call, is_shipped
from sdops.registry.catalog import find_op, find_shipped_op
from sdops.registry.dispatch import pack, unpack
from sdops.registry.names import shipped_key
from sdops.registry.numbered import is_numbered
from sdops.registry.op import Op
from sdops.registry.subscripts import subscripted


class Tracer(ABC):
    """Records calls of ops instead of running them."""

    # Whether a name may resolve to a user's op. sdops's own code always gets the shipped op.
    allows_user_ops = False

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Any:
        """Records a call, and returns its output tensor, or a tuple unless there is exactly one."""
        return pack(self.add_call(self.find_op(op), op, inputs, arguments))

    def add_call(
        self,
        op: Op,
        name: str,
        inputs: Sequence[Any],
        arguments: Mapping[str, Any],
        /,
        **fields: Any,
    ) -> Sequence["Tensor"]:
        """Records a call of `op` by this `name`, and returns its outputs. `fields` go to `add`."""
        if not (op.is_shipped and is_numbered(arguments)):
            return self.add(op, self.bind(op, inputs, arguments), **fields)
        # That module's tensors and tracer derive from the classes here.
        translation = lazy_import("sdops.registry.translation")

        def run(op: Op, inputs: Sequence[Any], arguments: Mapping[str, Any], **fields: Any) -> Any:
            return pack(self.add(op, self.bind(op, inputs, arguments), **fields))

        return unpack(translation.run_numbered(op, name, inputs, arguments, run, last=fields))

    def find_op(self, name: str) -> Op:
        """Returns the op with this name, which can be a user's only if `allows_user_ops` is set."""
        return find_op(name) if self.allows_user_ops else find_shipped_op(name)

    def bind(self, op: Op, inputs: Sequence[Any], arguments: Mapping[str, Any]) -> Call:
        """Matches a call to the op's signature, and turns its numbers and arrays into constants."""
        call = op.binder.bind(inputs, arguments)
        if all(isinstance(each, Tensor) for each in call.present()):
            return call
        with np.errstate(all="ignore"):
            call = op.binder.convert_inputs(call, keep=Tensor)
        return call.map(lambda each: each if isinstance(each, Tensor) else self.constant(each))

    @contextmanager
    def resolving_names_for(self, function: Callable[..., Any]) -> Iterator[None]:
        """Within the block, lets names resolve to users' ops only if `function` is a user's."""
        before, self.allows_user_ops = self.allows_user_ops, not is_shipped(function)
        try:
            yield
        finally:
            self.allows_user_ops = before

    @abstractmethod
    def constant(self, array: Array) -> "Tensor":
        """Returns a tensor that holds this array."""

    @abstractmethod
    def add(self, op: Op, call: Call) -> Sequence["Tensor"]:
        """Records a bound call, whose inputs are all tensors, and returns its outputs."""


_T = TypeVar("_T", bound="Tensor")


def _op_for_dtype(x: "Tensor", op: str, for_integers: str | None) -> str:
    """Returns the op name `for_integers` if there is one and `x` is an integer, or else `op`."""
    return for_integers if for_integers and dtypes.is_integer(x.spec.dtype) else op


def _unary(op: str, for_integers: str | None = None) -> Callable[[_T], _T]:
    """Returns a unary operator method that adds a node of this op."""
    return lambda x: x._apply(_op_for_dtype(x, op, for_integers), x)


def _binary(op: str, for_integers: str | None = None) -> Callable[[_T, Any], _T]:
    """Returns a binary operator method that adds a node of this op."""
    return lambda x, other: x._apply(_op_for_dtype(x, op, for_integers), x, other)


def _reflected(op: str, for_integers: str | None = None) -> Callable[[_T, Any], _T]:
    """Returns a reflected operator method, such as `__radd__`, that adds a node of this op."""
    return lambda x, other: x._apply(_op_for_dtype(x, op, for_integers), other, x)


class Tensor:
    """A symbolic array in a graph being built. NumPy's operators and basic indexing add nodes.

    `==`, `!=` and the hash use the tensor's identity.
    """

    __slots__ = ()

    spec: Spec
    _tracer: Tracer

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def _apply(self, op: str, /, *inputs: Any, **arguments: Any) -> Self:
        """Adds a node of the shipped op that implements an operator, and returns its output."""
        result: Self = self._tracer(shipped_key(op), *inputs, **arguments)
        return result

    # Makes NumPy's arrays and scalars defer to this class's reflected operators.
    __array_ufunc__ = None
    # Python would otherwise iterate by indexing, without end if the length is unknown.
    __iter__ = None

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("Pow"), _reflected("Pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __lshift__, __rlshift__ = _binary("shift_bits"), _reflected("shift_bits")
    __rshift__, __rrshift__ = _binary("rshift_bits"), _reflected("rshift_bits")
    __and__ = __rand__ = _binary("boolean_and", "bitwise_and")
    __or__ = __ror__ = _binary("boolean_or", "bitwise_or")
    __invert__ = _unary("boolean_not", "toggle_bits")
    __neg__, __pos__, __abs__ = _unary("negative"), _unary("identity"), _unary("abs")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")

    def __xor__(self, other: Any) -> Self:
        return self._apply("not_equals" if self.spec.dtype == bool else "bitwise_xor", self, other)

    __rxor__ = __xor__

    def __getitem__(self, subscript: Any) -> Self:
        sliced: Self = subscripted(self._apply, self, subscript, Tensor)
        return sliced


def refuse_truth_value(_: Tensor) -> bool:
    """Always raises. As a tensor's `__bool__`, it stops `if tensor:` from silently being true."""
    raise InvalidTypeError(
        "a tensor has no value while a graph is built; choose with the op select"
    )


class RuleTensor(Tensor):
    """The tensor type of gradient rules and composite ops, whose `==` and `!=` add nodes too."""

    __slots__ = ()

    __eq__, __ne__ = _binary("equals"), _binary("not_equals")  # type: ignore[assignment]
    __hash__ = Tensor.__hash__
    __bool__ = refuse_truth_value
