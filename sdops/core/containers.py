"""The run-time values that are not arrays: lists of arrays, and variables."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sdops.core.arrays import Array, Numbers, as_array_or_numbers, detached, highest_kind
from sdops.core.dtypes import FLOAT32, DType, name_of
from sdops.core.errors import InvalidTypeError, InvalidValueError, UnsupportedError
from sdops.core.limits import LIMITS, describe_limit
from sdops.core.spec import Container, ListSpec, Shape, VariableSpec

# An ArrayList stores its entries in chunks of this many consecutive indices.
_CHUNK = 256


def require_length(length: int) -> None:
    """Raises if a list of this length would exceed the limit `list_length`."""
    if length > LIMITS.list_length:
        raise InvalidValueError(
            f"a list would have {length:,} entries; {describe_limit('list_length')}"
        )


@dataclass(frozen=True, eq=False)
class ArrayList(Container):
    """An immutable list of arrays of one dtype, in which an entry may be unset.

    A write returns a new list that copies one chunk of references and shares the other chunks, so
    filling a list in a loop costs about as much as filling a mutable one.
    """

    dtype: DType
    # Every entry's shape must be compatible with this one.
    element_shape: Shape = None
    length: int = 0
    # Whether a write past the end makes the list longer.
    expandable: bool = True
    _chunks: Mapping[int, Mapping[int, Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_length(self.length)

    @classmethod
    def of(cls, given: Any, dtype: DType | None = None) -> "ArrayList":
        """Builds an ArrayList from a Python list or tuple, in which None is an unset entry.

        Python numbers take the dtype of the arrays in the list, or `dtype` if there are no arrays.
        """
        if not isinstance(given, list | tuple):
            raise InvalidTypeError(f"expected a list of arrays, got {reprlib.repr(given)}")
        taken = {
            index: as_array_or_numbers(each) for index, each in enumerate(given) if each is not None
        }
        numbers = [each for each in taken.values() if isinstance(each, Numbers)]
        found = {each.dtype for each in taken.values() if not isinstance(each, Numbers)}
        if len(found) > 1:
            names = " and ".join(sorted(map(name_of, found)))
            raise InvalidTypeError(f"the arrays of a list must have one dtype, got {names}")
        if found:
            dtype = found.pop()
        elif dtype is None:
            dtype = highest_kind(numbers).default_dtype() if numbers else FLOAT32
        return cls(dtype, length=len(given)).with_entries(
            (index, each.astype(dtype) if isinstance(each, Numbers) else each)
            for index, each in taken.items()
        )

    @property
    def spec(self) -> ListSpec:
        return ListSpec(self.element_shape, self.dtype, self.length, self.expandable)

    def get(self, index: int) -> Array | None:
        """Returns the entry at `index`, or None if it is unset."""
        chunk = self._chunks.get(index // _CHUNK)
        return None if chunk is None else chunk.get(index)

    def entries(self) -> Iterator[tuple[int, Array]]:
        """Yields the index and array of each entry that is set, in no particular order."""
        for chunk in self._chunks.values():
            yield from chunk.items()

    def with_entries(self, entries: Iterable[tuple[int, Array]]) -> "ArrayList":
        """Returns a copy of the list with these entries set, made longer if necessary."""
        changed: dict[int, dict[int, Array]] = {}
        length = self.length
        for index, array in entries:
            number = index // _CHUNK
            if number not in changed:
                changed[number] = dict(self._chunks.get(number, {}))
            changed[number][index] = array
            length = max(length, index + 1)
        return replace(self, length=length, _chunks={**self._chunks, **changed})

    def resized(self, length: int) -> "ArrayList":
        """Returns a copy of the list, truncated or extended with unset entries to `length`."""
        last, chunks = length // _CHUNK, dict(self._chunks)
        for number in [number for number in chunks if number >= last]:
            chunks[number] = {at: each for at, each in chunks[number].items() if at < length}
        return replace(self, length=length, _chunks=chunks)

    def map(self, function: Callable[[Array], Array]) -> "ArrayList":
        """Returns a copy of the list with `function` applied to each entry that is set."""
        return self.with_entries((index, function(each)) for index, each in self.entries())


@dataclass(eq=False)
class Variable(Container):
    """A mutable reference to an array, which lasts for one run of a graph.

    An assignment replaces the array, and never changes it in place.
    """

    name: str
    spec: VariableSpec
    value: Array | None = None
    # The error message for a read, if the model initialises the variable with an unsupported op.
    unset_reason: str = ""

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def read(self) -> Array:
        """Returns the variable's array, or raises if it has none."""
        if self.value is None and self.unset_reason:
            raise UnsupportedError(self.unset_reason)
        if self.value is None:
            raise InvalidValueError(
                f"variable {self.name!r} has no value yet; feed it, or run what initialises it"
            )
        return self.value


def arrays_in(values: Iterable[Any]) -> Iterator[Array]:
    """Yields every array in `values`, including list entries and the values of variables."""
    for value in values:
        if isinstance(value, ArrayList):
            yield from (each for _, each in value.entries())
        else:
            yield value.read() if isinstance(value, Variable) else value


def export_results(
    values: list[Any], given: list[Array], take: Callable[[Array], Array]
) -> list[Any]:
    """Converts results to the arrays and Python lists that the caller receives.

    `take` moves each array to the caller's device. The returned arrays share no memory with `given`
    or with each other.
    """
    arrays = iter(detached([take(each) for each in arrays_in(values)], given))

    def as_list(value: ArrayList) -> list[Array | None]:
        entries: list[Array | None] = [None] * value.length
        for index, _ in value.entries():
            entries[index] = next(arrays)
        return entries

    return [as_list(each) if isinstance(each, ArrayList) else next(arrays) for each in values]
