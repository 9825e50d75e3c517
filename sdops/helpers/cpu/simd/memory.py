"""`Memory`, a flat array as a kernel sees it, with its vector loads and stores."""

from typing import Any

from llvmlite import ir

from sdops.core.dtypes import DType
from sdops.core.memory import CACHE_LINE
from sdops.helpers.cpu.simd import compress, half_floats
from sdops.helpers.cpu.simd.control import Cell, branch, stack_slot, when
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    I64,
    LANES,
    U16,
    Operand,
    Vector,
    builder,
    call_intrinsic,
    constant,
    first_lanes,
    lane_numbers,
    llvm_type,
    traces,
    type_suffix,
    where,
)

# The minimum size of a non-temporal store, and the alignment that it needs.
_STREAMED_BYTES = 16


def _non_temporal_hints_help() -> bool:
    """True if the target processor gains from non-temporal stores and prefetches.

    AMD's Zen does. On a Xeon, the same hints make a segment sum take up to twice as long.
    """
    return bool(traces[-1].processor.name.startswith("znver"))


class Memory:
    """A flat array inside a kernel.

    Stores convert values to the array's dtype, and 16-bit floats are loaded as float32. With
    NUMBA_BOUNDSCHECK set, an access outside the array raises IndexError.

    `half` is "float16" or "bfloat16" for an array of that dtype, and otherwise None. `first` is
    the lowest valid index.
    """

    def __init__(
        self, pointer: Any, size: Vector, dtype: DType, half: str | None = None, first: Operand = 0
    ) -> None:
        self.size, self._first = size, first
        self.dtype = F32 if half else dtype
        self.half = half
        self._stored = U16 if half else dtype
        self._pointer = builder().bitcast(pointer, llvm_type(self._stored).as_pointer())
        # Whether any store has been traced, to this array or to a view of it.
        self.is_written = False
        self._bases: tuple[Memory, ...] = ()

    @classmethod
    def local(cls, size: int, dtype: DType) -> "Memory":
        """Returns an uninitialised array on the stack."""
        slot = stack_slot(llvm_type(dtype), size)
        slot.align = CACHE_LINE
        return cls(slot, constant(size, I64), dtype)

    def part(self, start: Operand, size: Operand) -> "Memory":
        """Returns a view of `size` elements that begins at `start`."""
        start, size = constant(start, I64), constant(size, I64)
        self.check_bounds(start, size)
        return self._view(self._address(start), size)

    def replaced_if(self, condition: Vector, other: "Memory") -> "Memory":
        """Returns `other` if the run-time condition holds, and otherwise this array."""
        pointer = builder().select(condition.value, other._pointer, self._pointer)
        return self._view(pointer, where(condition, other.size, self.size), other)

    def _view(self, pointer: Any, size: Vector, *other_bases: "Memory") -> "Memory":
        view = Memory(pointer, size, self._stored, self.half)
        view._bases = (self, *other_bases)
        return view

    def _mark_written(self) -> None:
        self.is_written = True
        for base in self._bases:
            base._mark_written()

    def _address(self, index: Operand, lanes: int = 1) -> Any:
        address = builder().gep(self._pointer, [constant(index, I64).astype(I64).value])
        return builder().bitcast(address, llvm_type(self._stored, lanes).as_pointer())

    def check_bounds(self, index: Operand, count: Operand) -> None:
        """Emits a bounds check for `count` elements at `index`, if NUMBA_BOUNDSCHECK is set."""
        if (fail := traces[-1].fail) is not None:
            start = constant(index, I64).astype(I64)
            with when((start < self._first) | (start + count > self.size)):
                fail()

    def address(self, index: Operand) -> Vector:
        """Returns the address of an element, as an int64."""
        return Vector(builder().ptrtoint(self._address(index), llvm_type(I64)), I64)

    def _decode(self, stored: Vector) -> Vector:
        """Returns stored elements as values of `self.dtype`, by widening any 16-bit floats."""
        return half_floats.widen(stored, self.half) if self.half else stored

    def _store_address(self, index: Operand, lanes: int = 1) -> Any:
        self._mark_written()
        return self._address(index, lanes)

    def _encode(self, value: Operand) -> Vector:
        """Returns a value converted to the form in which this array stores its elements."""
        converted = constant(value, self.dtype).astype(self.dtype)
        return half_floats.narrow(converted, self.half) if self.half else converted

    def _read(self, index: Operand, lanes: int) -> Vector:
        self.check_bounds(index, lanes)
        loaded = builder().load(self._address(index, lanes), align=self._stored.itemsize)
        return Vector(loaded, self._stored, lanes)

    def _write(self, index: Operand, stored: Vector) -> None:
        self.check_bounds(index, stored.lanes)
        builder().store(
            stored.value, self._store_address(index, stored.lanes), self._stored.itemsize
        )

    def load(self, index: Operand, lanes: int = LANES) -> Vector:
        """Returns the vector of `lanes` consecutive elements that begins at `index`."""
        return self._decode(self._read(index, lanes))

    def __getitem__(self, index: Operand) -> Vector:
        return self.load(index, 1)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """Stores a scalar at `index`, or a vector's lanes from `index` on."""
        self._write(index, self._encode(value))

    def clear(self) -> None:
        """Sets every element to zero.

        It calls the C library, which knows the fastest way to clear much memory on this processor.
        """
        address = builder().bitcast(self._store_address(0), ir.IntType(8).as_pointer())
        size, zero, volatile = self.size * self._stored.itemsize, ir.IntType(8)(0), ir.IntType(1)(0)
        call_intrinsic("llvm.memset.p0.i64", ir.VoidType(), address, zero, size.value, volatile)

    def can_stream(self, row_length: Operand) -> Vector:
        """True if all rows of this length are aligned for the non-temporal stores of `stream`."""
        return (self.address(0) | (row_length * self._stored.itemsize)) & (_STREAMED_BYTES - 1) == 0

    def stream(self, index: Vector, value: Vector, condition: Vector) -> None:
        """Stores a vector, with a non-temporal store if `condition` holds at run time.

        Bypassing the caches saves reading the cache line first. A vector that is too short, or a
        processor that gains nothing, gets an ordinary store.
        """
        stored = self._encode(value)
        is_short = stored.lanes * stored.dtype.itemsize < _STREAMED_BYTES
        if is_short or not _non_temporal_hints_help():
            self._write(index, stored)
            return
        self.check_bounds(index, stored.lanes)
        for bypasses in branch(condition):
            alignment = _STREAMED_BYTES if bypasses else stored.dtype.itemsize
            store = builder().store(
                stored.value, self._store_address(index, stored.lanes), alignment
            )
            if bypasses:
                store.set_metadata(
                    "nontemporal", builder().module.add_metadata([ir.IntType(32)(1)])
                )

    def _in_bounds_mask(self, index: Vector, lanes: int) -> Vector:
        """Returns the mask of the lanes that fall inside the array, for a vector at `index`."""
        positions = index + lane_numbers(I64, lanes)
        return (positions >= 0) & (positions < self.size)

    def _masked_access(self, action: str, index: Operand, stored: Vector, mask: Vector) -> Any:
        """Emits a masked "load" or "store". For a load, `stored` fills the masked-off lanes."""
        suffix = type_suffix(stored.dtype, stored.lanes)
        name = f"llvm.masked.{action}.{suffix}.p0"
        shared = (
            self._address(index, stored.lanes),
            ir.IntType(32)(stored.dtype.itemsize),
            mask.value,
        )
        if action == "load":
            return call_intrinsic(name, stored.value.type, *shared, stored.value)
        self._mark_written()
        return call_intrinsic(name, ir.VoidType(), stored.value, *shared)

    def load_clipped(self, index: Vector, fill: Operand = 0, lanes: int = LANES) -> Vector:
        """Returns the vector at `index`, with `fill` in any lanes past either end of the array."""
        stored = Cell(self._encode(fill).splat(lanes))
        for whole in branch((index >= 0) & (index + lanes <= self.size)):
            if whole:
                stored.value = self._read(index, lanes)
            else:
                loaded = self._masked_access(
                    "load", index, stored.value, self._in_bounds_mask(index, lanes)
                )
                stored.value = stored.value.like(loaded)
        return self._decode(stored.value)

    def store_clipped(self, index: Vector, value: Vector) -> None:
        """Stores a vector at `index`, skipping any lanes that fall outside the array."""
        stored = self._encode(value)
        for whole in branch((index >= 0) & (index + stored.lanes <= self.size)):
            if whole:
                self._write(index, stored)
            else:
                self._masked_access(
                    "store", index, stored, self._in_bounds_mask(index, stored.lanes)
                )

    def load_first(self, index: Operand, count: Vector | None, lanes: int = LANES) -> Vector:
        """Returns a vector of `count` elements and then zeros, or a full one if `count` is None."""
        if count is None:
            return self.load(index, lanes)
        self.check_bounds(index, count)
        zeros = self._encode(0).splat(lanes)
        loaded = self._masked_access("load", index, zeros, first_lanes(count, lanes))
        return self._decode(zeros.like(loaded))

    def store_first(self, index: Operand, count: Vector | None, value: Vector) -> None:
        """Stores the first `count` lanes of a vector, or all its lanes if `count` is None."""
        if count is None:
            self[index] = value
        else:
            self.check_bounds(index, count)
            self._masked_access(
                "store", index, self._encode(value), first_lanes(count, value.lanes)
            )

    def store_selected(self, index: Vector, value: Vector, mask: Vector) -> Vector:
        """Stores the lanes that `mask` selects, packed together from `index` on.

        Returns the index after the last of them. Up to a whole vector's length of the array may be
        overwritten.
        """
        stored = self._encode(value)
        self.check_bounds(index, stored.lanes)
        lanes = compress.lanes_at_once(stored.dtype)
        if not 0 < lanes <= stored.lanes:
            name = f"llvm.masked.compressstore.{type_suffix(stored.dtype, stored.lanes)}"
            call_intrinsic(
                name, ir.VoidType(), stored.value, self._store_address(index), mask.value
            )
            return index + mask.count()
        for start in range(0, stored.lanes, lanes):
            part, picked = stored[start : start + lanes], mask[start : start + lanes]
            self._write(index, compress.pack_selected(part, picked))
            index += picked.count()
        return index

    def gather(self, indices: Vector) -> Vector:
        """Returns the elements at a vector of indices.

        It uses scalar loads, which are at least as fast as a gather instruction.
        """
        gathered = llvm_type(self._stored, indices.lanes)(ir.Undefined)
        for lane in range(indices.lanes):
            element = self._read(indices[lane], 1).value
            gathered = builder().insert_element(gathered, element, constant(lane, I32).value)
        return self._decode(Vector(gathered, self._stored, indices.lanes))

    def prefetch(self, index: Vector, *, once: bool = False, far: bool = False) -> None:
        """Prefetches the cache line at `index`, which may lie outside the array.

        `once` hints that the line will be read only once, and so need not stay in the cache.
        `far` brings the line only as close as the second-level cache.
        """
        address = builder().bitcast(self._address(index), ir.IntType(8).as_pointer())
        once = once and _non_temporal_hints_help()
        read, locality, data = (ir.IntType(32)(flag) for flag in (0, 0 if once else 3 - far, 1))
        call_intrinsic("llvm.prefetch.p0", ir.VoidType(), address, read, locality, data)

    @property
    def per_cache_line(self) -> int:
        """The number of elements in one cache line."""
        return CACHE_LINE // self._stored.itemsize

    def fetch_add(self, index: int, amount: Vector) -> Vector:
        """Adds `amount` to an element atomically, and returns the element's previous value."""
        return amount.like(
            builder().atomic_rmw("add", self._store_address(index), amount.value, "acq_rel")
        )

    def release(self, index: Operand, value: Vector) -> None:
        """Stores an element atomically, after all of this thread's earlier stores."""
        builder().store_atomic(
            value.value, self._store_address(index), "release", self._stored.itemsize
        )

    def acquire(self, index: int) -> Vector:
        """Loads an element atomically, with acquire ordering.

        Whatever other threads wrote before their `fetch_add` on this element is then visible.
        """
        loaded = builder().load_atomic(self._address(index), "acquire", self._stored.itemsize)
        return Vector(loaded, self._stored)
