"""Binding of a call to an op's signature: positions, names, defaults and dtypes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Numbers, as_array_or_numbers, highest_kind
from sdops.core.containers import ArrayList
from sdops.core.dtypes import DType
from sdops.core.errors import (
    BadValueFound,
    InvalidTypeError,
    SdopsError,
    as_user_error,
    raise_within,
    suggestion,
)
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.core.values import read_value
from sdops.registry.arguments import converter, type_name
from sdops.registry.numbered import NUMBERED, take_numbered


def is_shipped(function: Callable[..., Any]) -> bool:
    """True if the function is part of sdops, and false if it is a user's."""
    while isinstance(function, partial):
        function = function.func
    return (getattr(function, "__module__", None) or "").startswith("sdops.")


def raise_from(function: Callable[..., Any], error: Exception) -> NoReturn:
    """Raises what the function raised, converted by `as_user_error` if the function is a user's."""
    if is_shipped(function) or isinstance(error, SdopsError | BadValueFound):
        raise error
    raise as_user_error(error) from error


class Call(NamedTuple):
    """The inputs and arguments of a call, in the form that shape functions and helpers take.

    An input is an array, a Spec or a graph tensor, or None if it was left out.
    """

    inputs: list[Any]
    keyword_inputs: dict[str, Any]
    arguments: dict[str, Any]

    def map(self, function: Callable[[Any], Any]) -> "Call":
        """Returns the call with `function` applied to each input that is not None."""
        return Call(
            [None if each is None else function(each) for each in self.inputs],
            {
                name: None if each is None else function(each)
                for name, each in self.keyword_inputs.items()
            }
            if self.keyword_inputs
            else {},
            self.arguments,
        )

    def values(self) -> list[Any]:
        """Returns all inputs, positional ones first, with None for those that were left out."""
        return [*self.inputs, *self.keyword_inputs.values()]

    def with_values(self, values: list[Any]) -> "Call":
        """Returns the call with its inputs replaced by `values`, in the order of `values()`."""
        count = len(self.inputs)
        keyword_inputs = dict(zip(self.keyword_inputs, values[count:], strict=True))
        return Call(values[:count], keyword_inputs, self.arguments)

    def present(self) -> list[Any]:
        """Returns the inputs that were not left out."""
        return [each for each in self.values() if each is not None]

    def apply(self, function: Callable[..., Any], **extra: Any) -> Any:
        """Calls a shape function, helper, check or gradient rule with the inputs and arguments.

        If the function is a user's, its exceptions are converted by `as_user_error`.
        """
        try:
            return function(*self.inputs, **self.keyword_inputs, **self.arguments, **extra)
        except Exception as error:
            raise_from(function, error)


@dataclass(frozen=True, slots=True)
class InputRule:
    """The rules for one input: a copy of its InputDef message that is much quicker to read."""

    name: str
    dtypes: tuple[str, ...]
    group: str
    optional: bool
    by_value: bool
    loose: bool
    alone: str
    kind: str

    @classmethod
    def of(cls, input_def: Message, takes_storage: bool = False) -> "InputRule":
        """Builds the rules from an InputDef message. See Binder for `takes_storage`."""
        allowed = tuple(input_def.dtypes) or (dtypes.SUPPORTED if takes_storage else dtypes.ALL)
        alone = input_def.Alone.Name(input_def.alone)
        kind = input_def.Kind.Name(input_def.kind).lower()
        flags = input_def.optional, input_def.by_value, input_def.loose
        return cls(input_def.name, allowed, input_def.group, *flags, alone, kind)

    def require_kind(self, spec: Spec) -> None:
        """Raises if the input does not accept this kind of value: array, list or variable."""
        if self.kind not in ("any", spec.kind) and (self.kind, spec.kind) != ("variable", "array"):
            hint = "; read_variable gives its value" if spec.kind == "variable" else ""
            article = "an" if self.kind == "array" else "a"
            raise InvalidTypeError(f"{self.name} must be {article} {self.kind}, got {spec}{hint}")

    def default_dtype(self, numbers: Numbers, output: DType | None) -> DType:
        """Returns the dtype for Python numbers when no array in their group gives them one.

        `output` is the call's `dtype` argument, if it has one.
        """
        if self.alone == "OWN_KIND":
            return numbers.default_dtype(self.dtypes)
        if self.alone == "FLOAT64":
            return dtypes.FLOAT64
        if output is None:
            return dtypes.FLOAT32
        if self.alone == "OUTPUT_DTYPE":
            return output
        return dtypes.FLOAT64 if output.itemsize == 8 else dtypes.FLOAT32


class Binder:
    """Matches calls to one op's signature, and checks their arguments and dtypes.

    `hints` maps keywords that the op does not take to advice for the error message. A "numbered"
    value is one that a call passes by position in `i_args`, `t_args`, `b_args` or `d_args`, as in
    libnd4j. With `takes_storage`, a dtype argument, and an input that names no dtypes, may have one
    of `dtypes.STORAGE`.
    """

    def __init__(
        self, op_def: Message, hints: Mapping[str, str], takes_storage: bool = False
    ) -> None:
        self._hints, self._takes_storage = hints, takes_storage
        inputs = [(each, InputRule.of(each, takes_storage)) for each in op_def.inputs]
        self._fixed = [rule for each, rule in inputs if not (each.variadic or each.keyword_only)]
        self._variadic = next((rule for each, rule in inputs if each.variadic), None)
        self._keyword = {rule.name: rule for each, rule in inputs if each.keyword_only}
        self.converters = {each.name: converter(each) for each in op_def.arguments}
        self.defaults = {
            each.name: read_value(each.default)
            for each in op_def.arguments
            if each.HasField("default")
        }
        self._numbered = {form: tuple(getattr(op_def, form)) for form in NUMBERED}
        self.input_names = {*self._keyword, *(rule.name for rule in self._fixed)}
        self.keyword_names = tuple(self._keyword)
        self.dtype_names = {each.name for each in op_def.arguments if type_name(each) == "DTYPE"}
        self.bool_names = {each.name for each in op_def.arguments if type_name(each) == "BOOL"}
        self._names = {*self.converters, *self.input_names}
        self._first_is_optional = (
            len(self._fixed) > 1 and self._fixed[0].optional > self._fixed[1].optional
        )
        kinds = {rule.kind for _, rule in inputs}
        self._takes_lists = not kinds.isdisjoint(("list", "any"))
        # An op that takes a variable or any kind of value only forwards arrays, so they can stay
        # on whichever device they are on.
        self.forwards_inputs = not kinds.isdisjoint(("variable", "any"))
        self.takes_graphs = any("GRAPH" in type_name(each) for each in op_def.arguments)

    def bind(
        self,
        positional: Sequence[Any],
        named: Mapping[str, Any],
        numbered: Mapping[str, Any] | None = None,
    ) -> Call:
        """Assigns each value to its parameter, and fills in the defaults.

        The arguments are validated and converted. The inputs' types and dtypes are not checked.
        The values in `numbered` stand for inputs that the call leaves out.
        """
        inputs, keyword_inputs, arguments = self.place(positional, named, numbered)
        return Call(inputs, keyword_inputs, self._arguments(arguments))

    def place(
        self,
        positional: Sequence[Any],
        named: Mapping[str, Any],
        numbered: Mapping[str, Any] | None = None,
    ) -> Call:
        """Assigns each value to its parameter, and leaves the arguments as they were given."""
        named, numbered = dict(named), dict(numbered or ())
        if not named.keys().isdisjoint(NUMBERED):
            for _, name, value in take_numbered(self._numbered, named):
                is_argument = name in self.converters
                numbered[name] = (
                    self.merge(name, numbered.get(name), value) if is_argument else value
                )
        if not named.keys() <= self._names:
            raise self.unknown_keyword_error(
                next(name for name in named if name not in self._names)
            )
        inputs = self._place_inputs(positional, named, numbered)
        keyword_inputs = {
            name: self._input(rule, named.pop(name, None), numbered)
            for name, rule in self._keyword.items()
        }
        for name, value in numbered.items():
            if name in self.converters:
                if named.get(name) is not None:
                    raise InvalidTypeError(f"{name!r} is given both by name and by number")
                named[name] = value
        return Call(inputs, keyword_inputs, named)

    def unknown_keyword_error(self, name: str) -> InvalidTypeError:
        """Returns the error for a keyword that the op does not take, with a hint."""
        if self._variadic is not None and name == self._variadic.name:
            return InvalidTypeError(f"{name!r} are given by position, one by one")
        if name in self._hints:
            return InvalidTypeError(f"unknown argument {name!r}; {self._hints[name]}")
        known = sorted(self._names)
        hint = suggestion(name, [*known, *NUMBERED]) or f"; it takes {', '.join(known) or 'none'}"
        return InvalidTypeError(f"unknown argument {name!r}{hint}")

    def merge(self, name: str, earlier: Any, value: Any) -> Any:
        """Returns the value of a numbered argument, which an earlier list may have given too.

        For example, a dtype may be in both `i_args` and `d_args`. Raises if the two differ.
        """
        if earlier is None:
            return value
        first, second = self.convert(name, earlier), self.convert(name, value)
        if first is not None and second is not None and first != second:
            raise InvalidTypeError(f"{name!r} is given twice by number, as {first} and {second}")
        return second if first is None else first

    def _place_inputs(
        self, positional: Sequence[Any], named: dict[str, Any], numbered: dict[str, Any]
    ) -> list[Any]:
        """Returns the positional inputs in order, and removes those given by name from `named`."""
        inputs = list(positional)
        if self._first_is_optional and inputs:
            elsewhere = sum(rule.name in named for rule in self._fixed[1:])
            if len(inputs) + elsewhere < len(self._fixed):
                inputs.insert(0, None)
        if self._variadic is None and len(inputs) > len(self._fixed):
            names = ", ".join(rule.name for rule in self._fixed)
            raise InvalidTypeError(
                f"takes at most {len(self._fixed)} inputs ({names}), got {len(inputs)}; "
                "arguments are given by name"
            )
        inputs += [None] * (len(self._fixed) - len(inputs))
        for position, rule in enumerate(self._fixed):
            by_name = named.pop(rule.name, None)
            if by_name is not None and inputs[position] is not None:
                raise InvalidTypeError(f"{rule.name!r} is given both by position and by name")
            given = inputs[position] if by_name is None else by_name
            inputs[position] = self._input(rule, given, numbered)
        if self._variadic is not None:
            rest = inputs[len(self._fixed) :]
            if not (rest or self._variadic.optional) or any(each is None for each in rest):
                raise InvalidTypeError(f"{self._variadic.name!r} takes one or more arrays")
            # A list of arrays, as np.concatenate takes, would otherwise be stacked into one input.
            if len(rest) == 1 and self._variadic.kind == "array" and _is_list_of_arrays(rest[0]):
                raise self.unknown_keyword_error(self._variadic.name)
        return inputs

    @staticmethod
    def _input(rule: InputRule, given: Any, numbered: dict[str, Any]) -> Any:
        """Returns `given`, or else the input's numbered value. Raises if a required one is None."""
        if given is None:
            given = numbered.get(rule.name)
        if given is None and not rule.optional:
            raise InvalidTypeError(f"missing input {rule.name!r}")
        return given

    def _arguments(self, named: dict[str, Any]) -> dict[str, Any]:
        """Returns all arguments, converted and with defaults. Raises if any is missing."""
        arguments = self.defaults.copy()
        for name, value in named.items():
            converted = self.convert(name, value)
            if converted is not None:
                arguments[name] = converted
        if len(arguments) < len(self.converters):
            missing = [repr(name) for name in self.converters if name not in arguments]
            raise InvalidTypeError(f"missing argument {', '.join(missing)}")
        return arguments

    def convert(self, name: str, value: Any) -> Any:
        """Validates and converts one argument's value. None stays None."""
        try:
            converted = None if value is None else self.converters[name](value)
            if isinstance(converted, np.dtype) and not self._takes_storage:
                dtypes.require("it", converted, dtypes.ALL)
            return converted
        except Exception as error:
            raise_within(f"argument {name!r}", error)

    def rules(self, call: Call) -> list[InputRule]:
        """Returns the rules for each of `call.values()`."""
        rules = self._fixed
        if self._variadic is not None:
            rules = rules + [self._variadic] * (len(call.inputs) - len(rules))
        return [*rules, *self._keyword.values()] if self._keyword else rules

    def convert_inputs(self, call: Call, keep: type | tuple[type, ...] = ()) -> Call:
        """Returns the call with its inputs converted to arrays or ArrayLists.

        Python numbers take the dtype of an array in their group. Instances of `keep`, which must
        have a `dtype`, are left unchanged.
        """
        rules = self.rules(call)
        values = call.values()
        position = 0
        try:
            lists = []
            for position, value in enumerate(values):
                if value is not None and not isinstance(value, keep):
                    if self._takes_lists and _is_list_input(rules[position], value):
                        lists.append(position)
                    else:
                        values[position] = as_array_or_numbers(value)
            for position in lists:
                met = (
                    value.dtype
                    for rule, value in zip(rules, values, strict=True)
                    if rule.group
                    and rule.group == rules[position].group
                    and hasattr(value, "dtype")
                )
                values[position] = ArrayList.of(values[position], next(met, None))
            group_dtypes: dict[str, DType] = {}
            for position, rule in enumerate(rules):
                if isinstance(values[position], Numbers) and rule.group in group_dtypes:
                    values[position] = values[position].astype(group_dtypes[rule.group])
                elif isinstance(values[position], Numbers):
                    group = [
                        value
                        for other, value in zip(rules, values, strict=True)
                        if value is not None and rule.group and other.group == rule.group
                    ]
                    dtype = _dtype_for_numbers(rule, group or [values[position]], call.arguments)
                    values[position] = values[position].astype(dtype)
                    if rule.group:
                        group_dtypes[rule.group] = dtype
        except Exception as error:
            raise_within(f"input {rules[position].name!r}", error)
        return call.with_values(values)

    def names(self, call: Call) -> list[str]:
        """Returns the parameter name of each of `call.values()`."""
        return [rule.name for rule in self.rules(call)]

    def by_value(self, call: Call) -> list[bool]:
        """Returns, for each of `call.values()`, whether the shape function reads its contents."""
        return [rule.by_value for rule in self.rules(call)]

    def has_empty_input(self, call: Call) -> bool:
        """True if an input is an empty array, unless the shape function reads it, as a shape."""
        for position, each in enumerate(call.values()):
            if not getattr(each, "size", True) and not self.rules(call)[position].by_value:
                return True
        return False

    def kinds(self, call: Call) -> list[str]:
        """Returns the declared kind, such as "array" or "list", of each of `call.values()`."""
        return [rule.kind for rule in self.rules(call)]

    def check_dtypes(self, call: Call) -> None:
        """Raises if an input Spec has the wrong kind or dtype, or a group's dtypes differ."""
        first_in_group: dict[str, tuple[str, DType]] = {}
        for rule, value in zip(self.rules(call), call.values(), strict=True):
            if value is None:
                continue
            if value.kind != rule.kind:
                if value.kind == "unknown" and self.takes_graphs:
                    continue
                rule.require_kind(value)
            dtypes.require(rule.name, value.dtype, rule.dtypes)
            if rule.group and not rule.loose:
                name, dtype = first_in_group.setdefault(rule.group, (rule.name, value.dtype))
                if dtype != value.dtype:
                    both = name if name == rule.name else f"{name} and {rule.name}"
                    got = " and ".join(map(dtypes.name_of, (dtype, value.dtype)))
                    raise InvalidTypeError(f"{both} must have one dtype, got {got}")


def _is_list_of_arrays(value: Any) -> bool:
    """True if the value is a list or tuple with an array among its items."""
    return isinstance(value, list | tuple) and any(
        hasattr(each, "shape") and not isinstance(each, np.generic) for each in value
    )


def _is_list_input(rule: InputRule, value: Any) -> bool:
    """True if a caller's value for this input should become an ArrayList instead of an array."""
    return rule.kind == "list" or (rule.kind == "any" and _is_list_of_arrays(value))


def _dtype_for_numbers(rule: InputRule, group: list[Any], arguments: dict[str, Any]) -> DType:
    """Returns the dtype for Python numbers: that of an array in their group, or else a default."""
    for member in group:
        if not isinstance(member, Numbers):
            met: DType = member.dtype
            return met
    return rule.default_dtype(highest_kind(group), arguments.get("dtype"))
