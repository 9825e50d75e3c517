"""The one way to add a node: call a Tracer, or use an operator on one of its Tensors.

The graph builder, gradient rules, composite ops, the passes and both importers all write
`op("name", *inputs, **arguments)`, as for `execute`. Each has a Tracer that says only where a
node and a constant are recorded.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError
from sdops.core.spec import Shape, Spec
from sdops.registry.binding import Call, is_shipped
from sdops.registry.catalog import find_op, find_shipped_op
from sdops.registry.dispatch import pack
from sdops.registry.names import shipped_key
from sdops.registry.op import Op
from sdops.registry.subscripts import subscripted


class Tracer(ABC):
    """Records calls of ops in place of running them."""

    # Whether an op's name may mean a user's op. Code that ships with sdops always gets our own.
    serves_user = False

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Any:
        """Add a call. Returns its tensor, or a tuple if the op has any other number of outputs."""
        declared = self.find_op(op)
        return pack(self.add(declared, self.bind(declared, inputs, arguments)))

    def find_op(self, name: str) -> Op:
        return find_op(name) if self.serves_user else find_shipped_op(name)

    def bind(self, op: Op, inputs: Sequence[Any], arguments: Mapping[str, Any]) -> Call:
        """Match a call to the op's signature, and make constants of its numbers and arrays."""
        call = op.binder.bind(inputs, arguments)
        if all(isinstance(each, Tensor) for each in call.present()):
            return call
        with np.errstate(all="ignore"):
            call = op.binder.adopt(call, keep=Tensor)
        return call.map(lambda each: each if isinstance(each, Tensor) else self.constant(each))

    @contextmanager
    def lent_to(self, function: Callable[..., Any]) -> Iterator[None]:
        """Within the block, op names mean what the author of `function` means by them."""
        before, self.serves_user = self.serves_user, not is_shipped(function)
        try:
            yield
        finally:
            self.serves_user = before

    @abstractmethod
    def constant(self, array: Array) -> "Tensor":
        """Returns a tensor that holds this array."""

    @abstractmethod
    def add(self, op: Op, call: Call) -> Sequence["Tensor"]:
        """Record a bound call, whose inputs are all tensors, and return its outputs."""


_T = TypeVar("_T", bound="Tensor")


def _chosen(x: "Tensor", op: str, for_integers: str | None) -> str:
    return for_integers if for_integers and dtypes.is_integer(x.spec.dtype) else op


def _unary(op: str, for_integers: str | None = None) -> Callable[[_T], _T]:
    return lambda x: x._apply(_chosen(x, op, for_integers), x)


def _binary(op: str, for_integers: str | None = None) -> Callable[[_T, Any], _T]:
    return lambda x, other: x._apply(_chosen(x, op, for_integers), x, other)


def _reflected(op: str, for_integers: str | None = None) -> Callable[[_T, Any], _T]:
    return lambda x, other: x._apply(_chosen(x, op, for_integers), other, x)


class Tensor:
    """Stands for an array while a graph is built. NumPy's operators and basic indexing add nodes.

    `==`, `!=` and the hash go by identity.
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
        """Add the node for an operator."""
        result: Self = self._tracer(shipped_key(op), *inputs, **arguments)
        return result

    # NumPy's arrays and scalars then leave an operator to this class.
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
    """A `__bool__` for tensors that would otherwise make a Python `if` silently true."""
    raise InvalidTypeError(
        "a tensor has no value while a graph is built; choose with the op select"
    )


class RuleTensor(Tensor):
    """A tensor as gradient rules and composite ops see it: `==` and `!=` add nodes too."""

    __slots__ = ()

    __eq__, __ne__ = _binary("equals"), _binary("not_equals")  # type: ignore[assignment]
    __hash__ = Tensor.__hash__
    __bool__ = refuse_truth_value
