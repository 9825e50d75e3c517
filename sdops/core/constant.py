"""Large constants that are held once, even after a kernel has rearranged them."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from sdops.core.arrays import Array

# Smaller arrays are always kept as they are.
LARGE_BYTES = 2**16


class Constant:
    """A read-only array, which can be dropped in favour of a copy in another layout.

    After `release`, the array lives only as long as something else holds it, and is rebuilt from
    that copy when it is needed again. `layouts` is where kernels keep their copies. `source` is the
    Constant of 16-bit floats that this one was widened from, if any.
    """

    __slots__ = (
        "__weakref__",
        "_held",
        "_rebuild",
        "_seen",
        "dtype",
        "layouts",
        "shape",
        "source",
        "strides",
    )

    def __init__(self, array: Array) -> None:
        array.flags.writeable = False
        self.shape, self.dtype, self.strides = array.shape, array.dtype, array.strides
        self.layouts: dict[Any, Any] = {}
        self._held: Array | None = array
        self._seen = weakref.ref(array)
        self._rebuild: Callable[[], Array] | None = None
        self.source: Constant | None = None

    @classmethod
    def of(cls, array: Array) -> "Constant":
        """Returns the one Constant for a large array, however many graphs share that array."""
        constant = _by_array.get(id(array))
        if constant is None or constant._seen() is not array:
            constant = _by_array[id(array)] = cls(array)
        return constant

    @property
    def array(self) -> Array:
        array = self._seen()
        if array is None:
            assert self._rebuild is not None
            array = self._rebuild()
            array.flags.writeable = False
            self._seen = weakref.ref(array)
            _by_array[id(array)] = self
        return array

    def widened(self) -> "Constant":
        """Returns contiguous 16-bit floats as float32, whose array exists only while it is used."""
        wide = Constant(np.empty(0, np.float32))
        wide.shape, wide.strides = self.shape, tuple(2 * each for each in self.strides)
        wide.source = self
        wide.release(lambda: self.array.astype(np.float32))
        return wide

    def release(self, rebuild: Callable[[], Array]) -> None:
        """Stops holding the array. `rebuild` must return it again, with the same strides."""
        self._rebuild, self._held = rebuild, None


_by_array: "weakref.WeakValueDictionary[int, Constant]" = weakref.WeakValueDictionary()


class Constants(Mapping[str, Array]):
    """A graph's constants by name. The large ones are held as Constants."""

    def __init__(self, arrays: Mapping[str, Array | Constant]) -> None:
        self.stored: dict[str, Array | Constant] = {
            name: hold(each)
            for name, each in (arrays.stored if isinstance(arrays, Constants) else arrays).items()
        }

    def __getitem__(self, name: str) -> Array:
        stored = self.stored[name]
        return stored.array if isinstance(stored, Constant) else stored

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def hold(array: Array | Constant) -> Array | Constant:
    """Returns a small array made read-only, and the Constant for a large one."""
    if isinstance(array, Constant):
        return array
    array.flags.writeable = False
    if array.nbytes < LARGE_BYTES or array.dtype.hasobject:  # No kernel takes strings.
        return array
    return Constant.of(array if array.flags.aligned else array.copy())
