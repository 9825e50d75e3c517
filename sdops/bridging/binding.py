"""The binding of a bridged call, which separates the library's arrays from all else in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np

from sdops.bridging.functions import OpCall, Operand, require_seed_array
from sdops.core.arrays import Array, Numbers, as_array_or_numbers
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, SdopsError, UnsupportedError, raise_within
from sdops.core.spec import Spec
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op
from sdops.registry.folding import is_small
from sdops.registry.numbered import is_numbered
from sdops.registry.op import Op
from sdops.registry.outputs import pack
from sdops.registry.traits import Trait
from sdops.registry.translation import run_numbered, spec_of_input

# The values that need no conversion, whichever parameter they are given for.
_PLAIN = frozenset({type(None), bool, int, float, complex})
# Stands in the arguments for a seed that is an operand.
_SOME_SEED = 1


class Library(ABC):
    """What binding needs to know of PyTorch or JAX."""

    array_type: type

    @abstractmethod
    def dtype_of(self, array: Any) -> DType:
        """Returns the dtype of one of the library's arrays. Raises if sdops lacks it."""

    @abstractmethod
    def from_array(self, array: Array) -> Any:
        """Returns a NumPy or CuPy array as the library's, or unchanged to keep it a constant."""

    @abstractmethod
    def seed_array(self, seed: Any) -> Any:
        """Returns a seed as an array, given a signed integer, an array, or None for a fresh one."""

    @abstractmethod
    def contents(self, array: Any) -> Any:
        """Returns an array's contents as Python numbers, or None if it is being traced."""

    def is_symbolic(self, value: Any) -> bool:
        """True for the library's symbolic integers."""
        return False

    def as_plain(self, value: Any) -> Any:
        """Returns the Python or NumPy form of one of the library's dtypes or numbers."""
        return value

    def adapt(self, op: Op, call: Call) -> tuple[Call, Mapping[int, DType]]:
        """Returns the call with the library's own conversions, and which inputs to widen."""
        return call, {}


def execute(
    library: Library,
    name: str,
    inputs: Sequence[Any],
    named: Mapping[str, Any],
    apply: Callable[[OpCall, list[Any]], Sequence[Any]],
) -> Any:
    """Makes a caller's call, named or numbered. `apply` calls a function on its operands."""
    op = find_op(name)
    try:
        named, seed = _plain_arguments(library, op, named)

        def run(op: Op, inputs: Sequence[Any], named: Mapping[str, Any]) -> Any:
            return pack(apply(*_bind(library, op, inputs, named, seed)))

        if not (op.is_shipped and is_numbered(named)):
            return run(op, inputs, named)
        inputs = [_without_symbols(library, x) for x in inputs]
        named = {key: _without_symbols(library, x) for key, x in named.items()}
        translate = partial(run_numbered, op, name, inputs, named, run)
        arrays: list[Any] = [x for x in inputs if isinstance(x, library.array_type)]
        if any(library.is_symbolic(size) for x in arrays for size in x.shape):
            with suppress(SdopsError):  # A translation may need a size as a number.
                return translate(spec_of=partial(_spec_of, library, lambda size: None))
        return translate(spec_of=partial(_spec_of, library, int))
    except SdopsError as error:  # The library's own errors pass, since it may catch them itself.
        if f"{op.name}: " not in str(error):
            error.within(op.name)
        raise


def _plain_arguments(
    library: Library, op: Op, named: Mapping[str, Any]
) -> tuple[dict[str, Any], Any]:
    """Returns the keywords with constants for all arguments, and the seed if it is no constant."""
    named, seed = dict(named), None
    if named.pop("out", None) is not None:
        raise InvalidTypeError("out is not taken, since the library must see every write")
    for name, value in named.items():
        if type(value) in _PLAIN or name in op.binder.input_names:
            continue
        if name == "seed" and (
            isinstance(value, library.array_type | np.ndarray) or library.is_symbolic(value)
        ):
            seed, named[name] = value, _SOME_SEED
        else:
            named[name] = _plain_argument(library, name, value)
    return named, seed


def _without_symbols(library: Library, value: Any) -> Any:
    """Returns an input with the number that each of its symbolic sizes now has."""
    value = library.as_plain(value)
    return list(map(library.as_plain, value)) if type(value) in (list, tuple) else value


def _spec_of(library: Library, for_symbol: Callable[[Any], Any], value: Any) -> Spec:
    """Returns an input's Spec for a translation, which may read a small constant's value."""
    if not isinstance(value, library.array_type):
        return spec_of_input(value)
    shape = [for_symbol(n) if library.is_symbolic(n) else n for n in cast(Any, value).shape]
    spec = Spec(shape, library.dtype_of(value))
    contents = library.contents(value) if is_small(spec) else None
    return spec if contents is None else Spec.of(np.array(contents, spec.dtype).reshape(shape))


def _bind(
    library: Library, op: Op, inputs: Sequence[Any], named: Mapping[str, Any], seed: Any
) -> tuple[OpCall, list[Any]]:
    """Returns the function that a named call stands for, and its operands."""
    binder = op.binder
    if binder.takes_graphs:
        raise UnsupportedError("it takes a graph; use the library's own control flow")
    call = binder.bind(inputs, named)
    values = call.values()
    for at, rule in enumerate(binder.rules(call)):
        if rule.kind in ("list", "variable"):
            raise UnsupportedError(f"it takes a {rule.kind}, and only ops on arrays can be called")
        if type(values[at]) not in _PLAIN and not isinstance(values[at], library.array_type):
            try:
                values[at] = _input(library, values[at])
            except Exception as error:
                raise_within(f"input {rule.name!r}", error)
    call, widened = library.adapt(op, call.with_values(values))

    operands, values = list[Any](), call.values()
    for at, value in enumerate(values):
        if isinstance(value, library.array_type):
            operands.append(value)
            values[at] = Operand(widened.get(at))
    call = call.with_values(values)
    has_seed = op.random or (op.is_shipped and call.arguments.get("seed") is not None)
    has_seed |= seed is not None and "seed" in call.arguments
    if Trait.NO_OP_IN_INFERENCE in op.traits and not call.arguments["training"]:
        has_seed, call.arguments["seed"] = False, _SOME_SEED
    if has_seed:
        operands.append(library.seed_array(call.arguments["seed"] if seed is None else seed))
        require_seed_array(operands[-1].shape, library.dtype_of(operands[-1]))
        call.arguments["seed"] = _SOME_SEED
    return OpCall(op, call, has_seed), operands


def _plain_argument(library: Library, name: str, value: Any) -> Any:
    """Returns an argument's value with Python's numbers in place of the library's."""
    value = library.as_plain(value)
    if type(value) in (list, tuple):
        return [x if isinstance(x, list) else _plain_argument(library, name, x) for x in value]
    if not isinstance(value, library.array_type):
        return value
    if (contents := library.contents(value)) is None:
        raise InvalidTypeError(
            f"argument {name!r} is traced or needs a gradient, but it must be a constant"
        )
    return contents


def _input(library: Library, value: Any) -> Any:
    """Returns an input as the library's array, a NumPy array, or numbers that may be symbolic."""
    if library.is_symbolic(value):
        return value
    value = library.as_plain(value)
    if type(value) in (list, tuple) and not _PLAIN.issuperset(map(type, value)):
        return _items(library, value, depth=0)
    taken = as_array_or_numbers(value)
    return value if isinstance(taken, Numbers) else library.from_array(taken)


def _items(library: Library, items: Sequence[Any], depth: int) -> list[Any]:
    """Returns nested lists with a Python number or a symbolic integer for each scalar in them."""
    found: list[Any] = []
    for each in items:
        each = library.as_plain(each) if not library.is_symbolic(each) else each
        if type(each) in (list, tuple, range) and depth < 64:
            found.append(_items(library, each, depth + 1))
        elif type(each) in _PLAIN or library.is_symbolic(each):
            found.append(each)
        elif isinstance(each, np.number | np.bool):
            found.append(each.item())
        elif (
            isinstance(each, library.array_type)
            and not cast(Any, each).shape
            and (contents := library.contents(each)) is not None
        ):
            found.append(contents)
        else:
            raise InvalidTypeError(
                f"a list may hold only constant numbers, got a {type(each).__name__}; "
                "stack arrays first, or pass them one by one"
            )
    return found
