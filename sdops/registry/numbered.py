"""libnd4j's numbered arguments: their layouts, and the translations that ops declare for them."""

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sdops.core.caching import cached_property
from sdops.core.errors import InvalidTypeError, user_errors

# libnd4j's lists that pass integer, float, bool and dtype arguments by position.
NUMBERED = ("i_args", "t_args", "b_args", "d_args")
# The name, in a layout, of a position whose number has no effect.
UNUSED = "_"

# For each numbered list, the parameter that each position stands for.
Layout: TypeAlias = Mapping[str, Sequence[str]]


def is_numbered(named: Mapping[str, Any]) -> bool:
    """True if a call gives any numbered list, even an empty one."""
    return not named.keys().isdisjoint(NUMBERED) and any(
        named.get(form) is not None for form in NUMBERED
    )


def take_numbered(
    layout: Layout, named: dict[str, Any], *, allows_surplus: bool = False
) -> list[tuple[str, str, Any]]:
    """Removes the numbered lists from `named`, and returns each value with its list and name."""
    taken = []
    for form in NUMBERED:
        given, slots = named.pop(form, None), layout[form]
        if given is None:
            continue
        with user_errors():
            if isinstance(given, str) or not np.iterable(given):
                raise InvalidTypeError(f"{form} must be a list, got {reprlib.repr(given)}")
            given = list(given)
        # Use Python numbers, so that a value for an input takes the dtype of its group.
        values = [each.item() if isinstance(each, np.number) else each for each in given]
        last = len(slots) - 1
        if slots and len(values) > last and slots[last].startswith("*"):
            values[last:] = [values[last:]]
        if len(values) > len(slots) and not allows_surplus:
            raise InvalidTypeError(f"{form} takes [{', '.join(slots)}], got {values}")
        pairs = zip(slots, values, strict=False)
        taken += [(form, x.removeprefix("*"), value) for x, value in pairs if x != UNUSED]
    return taken


@dataclass(frozen=True)
class Translation:
    """A function that rewrites an op's numbered calls as named calls. See `numbered_form`."""

    function: Callable[..., Any]
    layout: Layout
    # The op's names or synonyms that it serves. Without any, it serves those that no other does.
    names: tuple[str, ...]

    @cached_property
    def signature(self) -> inspect.Signature:
        """The function's signature after `op`: the inputs, and then the numbered arguments."""
        _, *parameters = inspect.signature(self.function).parameters.values()
        return inspect.Signature(parameters)

    @cached_property
    def needs_numbers(self) -> bool:
        """True if libnd4j refuses a call whose numbered lists are all empty."""
        parameters = self.signature.parameters.values()
        return any(x.kind is x.KEYWORD_ONLY and x.default is x.empty for x in parameters)

    def descriptor_fields(self) -> dict[str, Any]:
        """Returns the fields of the translation's TranslationDef message."""
        inputs = [
            f"*{x.name}" if x.kind is x.VAR_POSITIONAL else x.name
            for x in self.signature.parameters.values()
            if x.kind is not x.KEYWORD_ONLY
        ]
        doc = inspect.cleandoc(self.function.__doc__ or "")
        return {"names": self.names, "doc": doc, "inputs": inputs, **self.layout}
