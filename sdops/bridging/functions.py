"""Functions of arrays that a library treats as single operations, and the one that calls an op."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.arrays import Array
from sdops.core.caching import cached_property
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, UnsupportedError
from sdops.core.gpu import to_host
from sdops.core.spec import Spec
from sdops.registry import calls, dispatch
from sdops.registry.binding import Call, InputRule
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform
from sdops.registry.tracing import Tracer

_T = TypeVar("_T")


@dataclass(frozen=True)
class Operand:
    """Stands, in a call, for an input that is one of the library's arrays."""

    # The dtype that the op is given, if the library cannot hold it.
    widened: DType | None = None


class ArrayFunction(ABC):
    """A function from a list of arrays, its operands, to a list of arrays.

    It holds everything else that its results depend on, and is compared by that.
    """

    # The call that the function is, or is a derivative of. Its operands come first.
    root: "OpCall"

    @abstractmethod
    def fields(self) -> list[Any]:
        """Returns what defines the function, as lists and dicts for `as_json`."""

    @abstractmethod
    def with_root(self, root: "OpCall") -> "ArrayFunction":
        """Returns the same function of another call."""

    @abstractmethod
    def infer(self, specs: Sequence[Spec]) -> list[Spec]:
        """Returns the Specs of the results. A size is None if it depends on a missing value."""

    @abstractmethod
    def record(self, tracer: Tracer, tensors: Sequence[Any], seed: int | None) -> Sequence[Any]:
        """Adds the function's op calls to a tracer, and returns the tensors of its results."""

    @abstractmethod
    def run(
        self, arrays: Sequence[Array], platform: Platform, out: list[Array] | None = None
    ) -> list[Array]:
        """Returns the results, in `out` if given. They share no memory with the operands."""

    def spread(self, by_input: Sequence[_T], by_output: Sequence[_T]) -> tuple[list[_T], list[_T]]:
        """Returns an item for each operand and each result, given those of the root's.

        A gradient or a tangent takes the item of the array whose shape it has.
        """
        return list(by_input), list(by_output)

    @property
    def saves_results(self) -> bool:
        """True if the function's gradient should be given its results, and not compute them."""
        return False

    def as_json(self, encode_other: Callable[[Any], Any] | None = None) -> str:
        """Returns the function as text. `encode_other` encodes the library's symbolic sizes."""
        return json.dumps(self.fields(), default=lambda x: _encode(x, encode_other))

    @cached_property
    def _key(self) -> tuple[Op, str]:
        # Text tells 0.0 from -0.0, and 1 from 1.0.
        return self.root.op, self.as_json()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ArrayFunction) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def _encode(value: Any, encode_other: Callable[[Any], Any] | None) -> Any:
    """Returns what JSON holds in place of a value that it has no type for."""
    if isinstance(value, Operand):
        return {"$operand": value.widened}
    if isinstance(value, np.dtype):
        return {"$dtype": dtypes.name_of(value)}
    if isinstance(value, complex):
        return {"$complex": [value.real, value.imag]}
    if isinstance(value, np.ndarray):
        return {"$array": [value.shape, value.dtype, value.tobytes().hex()]}
    if isinstance(value, range):
        return list(value)
    assert encode_other is not None
    return encode_other(value)


# What reads each of the forms that `_encode` writes.
DECODERS: dict[str, Callable[[Any], Any]] = {
    "$operand": Operand,
    "$dtype": dtypes.as_dtype,
    "$complex": lambda parts: complex(*parts),
    "$array": lambda parts: np.frombuffer(bytes.fromhex(parts[2]), parts[1]).reshape(parts[0]),
}


class OpCall(ArrayFunction):
    """A bound call of an op, whose inputs are Operands, Python numbers and NumPy arrays.

    If `has_seed`, the last operand is the seed: one integer, or its high and low 32 bits.
    """

    def __init__(self, op: Op, call: Call, has_seed: bool) -> None:
        self.op, self.call, self.has_seed = op, call, has_seed

    @property
    def root(self) -> "OpCall":  # type: ignore[override]
        return self

    def fields(self) -> list[Any]:
        return ["call", self.op.key, *self.call, self.has_seed]

    def with_root(self, root: "OpCall") -> ArrayFunction:
        return root

    @cached_property
    def operand_rules(self) -> list[InputRule]:
        """The rules of the inputs that are operands. The seed has none."""
        given = zip(self.call.values(), self.op.binder.rules(self.call), strict=True)
        return [rule for x, rule in given if type(x) is Operand]

    @property
    def saves_results(self) -> bool:
        rule = self.op.gradient_rule
        return rule is not None and "result" in rule.wants

    def seed_in(self, arrays: Sequence[Array]) -> int | None:
        """Returns the seed among the operands of this call, or of one of its derivatives."""
        return _read_seed(arrays[len(self.operand_rules)]) if self.has_seed else None

    def _filled(
        self, operands: Sequence[Any], widen: Callable[[Any, DType], Any], seed: int | None
    ) -> Call:
        """Returns the call with these operands and this seed in their places."""
        given, values = iter(operands), self.call.values()
        for at, x in enumerate(values):
            if type(x) is Operand:
                values[at] = next(given) if x.widened is None else widen(next(given), x.widened)
        call = self.call.with_values(values)
        return call._replace(arguments={**call.arguments, "seed": seed}) if self.has_seed else call

    def on_specs(self, specs: Sequence[Spec]) -> Call:
        """Returns the call with a Spec for each input, given those of the operands."""
        call = self._filled(specs, lambda x, dtype: Spec(x.shape, dtype, x.value), 0)
        with np.errstate(all="ignore"):
            call = self.op.binder.convert_inputs(call, keep=Spec)
        return call.map(lambda x: x if isinstance(x, Spec) else Spec.of(x))

    def infer(self, specs: Sequence[Spec]) -> list[Spec]:
        with np.errstate(all="ignore"):
            outputs = dispatch.infer_outputs(self.op, self.on_specs(specs))
        _require_shared_dtypes([*specs, *outputs])
        return outputs

    def record(self, tracer: Tracer, tensors: Sequence[Any], seed: int | None) -> Sequence[Any]:
        call = self._filled(tensors, lambda x, dtype: tracer("cast", x, dtype=dtype), seed)
        bound = tracer.bind(self.op, call.inputs, call.keyword_inputs | call.arguments)
        return tracer.add(self.op, bound)

    def run(
        self, arrays: Sequence[Array], platform: Platform, out: list[Array] | None = None
    ) -> list[Array]:
        seed = _read_seed(arrays[-1]) if self.has_seed else None
        inputs, keyword_inputs, arguments = self._filled(arrays, _widen_array, seed)
        returned = calls.execute(
            self.op.key,
            *inputs,
            out=dispatch.pack(out) if out else None,
            device=None if platform is CPU else platform.name,
            **keyword_inputs,
            **arguments,
        )
        results = dispatch.unpack(returned)
        _require_shared_dtypes([*arrays, *results])
        return results

    def __repr__(self) -> str:
        return self.op.name


def _require_shared_dtypes(values: Sequence[Any]) -> None:
    """Raises for strings and narrow dtypes, which the libraries lack or lay out in other ways."""
    for x in values:
        if hasattr(x, "dtype") and dtypes.is_storage(x.dtype):
            name = dtypes.name_of(x.dtype)
            raise UnsupportedError(f"{name} arrays cannot pass a bridge; use sdops.execute")


def _widen_array(array: Array, dtype: DType) -> Array:
    return array.astype(dtype)


def require_seed_array(shape: Sequence[Any], dtype: DType) -> None:
    """Raises unless an array of this shape and dtype can be a seed."""
    is_pair = tuple(shape) == (2,) and dtype == np.uint32
    if not (is_pair or (dtypes.is_integer(dtype) and tuple(shape) in ((), (1,)))):
        raise InvalidTypeError(
            f"argument 'seed': expected one integer or two uint32, got {dtype}{list(shape)}"
        )


def _read_seed(array: Array) -> int:
    """Returns the seed in an array that `require_seed_array` accepts."""
    words = to_host(array).ravel().tolist()
    return seeds.as_signed(words[0] if len(words) == 1 else words[0] << 32 | words[1])
