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

# An ArrayList stores its entries in a tree, each level of which takes this many bits of an index.
_LEVEL_BITS = 5


def require_length(length: int) -> None:
    """Raises if a list of this length would exceed the limit `list_length`."""
    if length > LIMITS.list_length:
        raise InvalidValueError(
            f"a list would have {length:,} entries; {describe_limit('list_length')}"
        )


@dataclass(frozen=True, eq=False)
class ArrayList(Container):
    """An immutable list of arrays of one dtype, in which an entry may be unset.

    A write returns a new list that copies one path of a tree and shares the rest, so filling a list
    in a loop costs about as much as filling a mutable one, even if every version is kept.
    """

    dtype: DType
    # Every entry's shape must be compatible with this one.
    element_shape: Shape = None
    length: int = 0
    # Whether a write past the end makes the list longer.
    expandable: bool = True
    # The number of entries that are set.
    count: int = 0
    # The version that `push_list_history` put behind this one.
    earlier: "ArrayList | None" = field(default=None, repr=False)
    # A node maps `index >> shift` to a child, or to the entry if its shift is 0.
    _root: Mapping[int, Any] = field(default_factory=dict)
    _root_shift: int = 0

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
        node: Any = self._root
        for shift in range(self._root_shift, -1, -_LEVEL_BITS):
            if (node := node.get(index >> shift)) is None:
                return None
        entry: Array = node
        return entry

    def entries(self) -> Iterator[tuple[int, Array]]:
        """Yields the index and array of each entry that is set, in no particular order."""
        nodes = [self._root]
        for _ in range(self._root_shift // _LEVEL_BITS):
            nodes = [child for node in nodes for child in node.values()]
        for leaf in nodes:
            yield from leaf.items()

    def with_entries(self, entries: Iterable[tuple[int, Array | None]]) -> "ArrayList":
        """Returns a copy of the list with these entries set, made longer if necessary.

        None in place of an array unsets the entry.
        """
        root, root_shift, length, count = (
            dict(self._root),
            self._root_shift,
            self.length,
            self.count,
        )
        copied = {id(root)}
        for index, array in entries:
            while index >> root_shift >= 1 << _LEVEL_BITS:
                root, root_shift = {0: root}, root_shift + _LEVEL_BITS
                copied.add(id(root))
            node = root
            for shift in range(root_shift, 0, -_LEVEL_BITS):
                child = node.get(index >> shift, ())
                if id(child) not in copied:
                    child = node[index >> shift] = dict(child)
                    copied.add(id(child))
                node = child
            count += (array is not None) - (index in node)
            if array is None:
                node.pop(index, None)
            else:
                node[index], length = array, max(length, index + 1)
        fields = self.dtype, self.element_shape, length, self.expandable
        return ArrayList(*fields, count, None, root, root_shift)

    def resized(self, length: int) -> "ArrayList":
        """Returns a copy of the list, truncated or extended with unset entries to `length`."""
        dropped: Iterable[int] = range(length, self.length)
        if self.length - length > self.count:
            dropped = [index for index, _ in self.entries() if index >= length]
        return replace(self.with_entries((index, None) for index in dropped), length=length)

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
