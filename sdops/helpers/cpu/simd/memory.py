"""Flat arrays in a kernel."""

from typing import Any

from llvmlite import ir
from numba.core import config

from sdops.core.dtypes import DType
from sdops.core.memory import CACHE_LINE
from sdops.helpers.cpu.simd import half_floats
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

# The least that a store past the caches writes, and its alignment.
_STREAMED_BYTES = 16


def _gains_by_bypassing_caches() -> bool:
    """AMD's Zen does. On a Xeon, the same hints make a segment sum take up to twice as long."""
    processor: str = traces[-1].context.codegen().magic_tuple()[1]
    return processor.startswith("znver")


class Memory:
    """A flat array. Stores convert to its dtype; the 16-bit floats are loaded as float32.

    With NUMBA_BOUNDSCHECK set, an access outside the array raises IndexError.
    """

    def __init__(self, pointer: Any, size: Vector, dtype: DType, half: str | None = None) -> None:
        self.size = size
        self.dtype = F32 if half else dtype
        self.half = half
        self._stored = U16 if half else dtype
        self._pointer = builder().bitcast(pointer, llvm_type(self._stored).as_pointer())

    @classmethod
    def local(cls, size: int, dtype: DType) -> "Memory":
        """An uninitialised array on the stack."""
        slot = stack_slot(llvm_type(dtype), size)
        slot.align = CACHE_LINE
        return cls(slot, constant(size, I64), dtype)

    def part(self, start: Operand, size: Operand) -> "Memory":
        start, size = constant(start, I64), constant(size, I64)
        self._check(start, size)
        return Memory(self._address(start), size, self._stored, self.half)

    def unless(self, condition: Vector, other: "Memory") -> "Memory":
        """This array, or `other` where the condition holds."""
        pointer = builder().select(condition.value, other._pointer, self._pointer)
        return Memory(pointer, where(condition, other.size, self.size), self._stored, self.half)

    def _address(self, index: Operand, lanes: int = 1) -> Any:
        address = builder().gep(self._pointer, [constant(index, I64).astype(I64).value])
        return builder().bitcast(address, llvm_type(self._stored, lanes).as_pointer())

    def _check(self, index: Operand, count: Operand) -> None:
        if config.BOUNDSCHECK:
            start = constant(index, I64).astype(I64)
            with when((start < 0) | (start + count > self.size)):
                call_convention = traces[-1].context.call_conv
                call_convention.return_user_exc(builder(), IndexError, ("out of bounds",))

    def _decode(self, stored: Vector) -> Vector:
        return half_floats.widen(stored, self.half) if self.half else stored

    def _encode(self, value: Operand) -> Vector:
        converted = constant(value, self.dtype).astype(self.dtype)
        return half_floats.narrow(converted, self.half) if self.half else converted

    def _read(self, index: Operand, lanes: int) -> Vector:
        self._check(index, lanes)
        loaded = builder().load(self._address(index, lanes), align=self._stored.itemsize)
        return Vector(loaded, self._stored, lanes)

    def _write(self, index: Operand, stored: Vector) -> None:
        self._check(index, stored.lanes)
        builder().store(stored.value, self._address(index, stored.lanes), self._stored.itemsize)

    def load(self, index: Operand, lanes: int = LANES) -> Vector:
        return self._decode(self._read(index, lanes))

    def __getitem__(self, index: Operand) -> Vector:
        return self.load(index, 1)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        """Store a scalar, or a vector's lanes from `index` on."""
        self._write(index, self._encode(value))

    def can_stream(self, row_length: Operand) -> Vector:
        """Whether `stream` may write its rows."""
        start = Vector(builder().ptrtoint(self._pointer, llvm_type(I64)), I64)
        return (start | (row_length * self._stored.itemsize)) & (_STREAMED_BYTES - 1) == 0

    def stream(self, index: Vector, value: Vector, condition: Vector) -> None:
        """Store, and where `condition` holds, past the caches, which saves reading the line."""
        stored = self._encode(value)
        is_short = stored.lanes * stored.dtype.itemsize < _STREAMED_BYTES
        if is_short or not _gains_by_bypassing_caches():
            self._write(index, stored)
            return
        self._check(index, stored.lanes)
        for bypasses in branch(condition):
            alignment = _STREAMED_BYTES if bypasses else stored.dtype.itemsize
            store = builder().store(stored.value, self._address(index, stored.lanes), alignment)
            if bypasses:
                store.set_metadata(
                    "nontemporal", builder().module.add_metadata([ir.IntType(32)(1)])
                )

    def _inside(self, index: Vector, lanes: int) -> Vector:
        positions = index + lane_numbers(I64, lanes)
        return (positions >= 0) & (positions < self.size)

    def _masked(self, action: str, index: Operand, stored: Vector, mask: Vector) -> Any:
        suffix = type_suffix(stored.dtype, stored.lanes)
        name = f"llvm.masked.{action}.{suffix}.p0"
        shared = (
            self._address(index, stored.lanes),
            ir.IntType(32)(stored.dtype.itemsize),
            mask.value,
        )
        if action == "load":
            return call_intrinsic(name, stored.value.type, *shared, stored.value)
        return call_intrinsic(name, ir.VoidType(), stored.value, *shared)

    def load_clipped(self, index: Vector, fill: Operand = 0, lanes: int = LANES) -> Vector:
        """A vector that may reach past either end of the array, where its lanes are `fill`."""
        stored = Cell(self._encode(fill).splat(lanes))
        for whole in branch((index >= 0) & (index + lanes <= self.size)):
            if whole:
                stored.value = self._read(index, lanes)
            else:
                loaded = self._masked("load", index, stored.value, self._inside(index, lanes))
                stored.value = stored.value.like(loaded)
        return self._decode(stored.value)

    def store_clipped(self, index: Vector, value: Vector) -> None:
        """Store those lanes that fall inside the array."""
        stored = self._encode(value)
        for whole in branch((index >= 0) & (index + stored.lanes <= self.size)):
            if whole:
                self._write(index, stored)
            else:
                self._masked("store", index, stored, self._inside(index, stored.lanes))

    def load_first(self, index: Operand, count: Vector | None, lanes: int = LANES) -> Vector:
        """`count` elements and then zeros, or a whole vector if `count` is None."""
        if count is None:
            return self.load(index, lanes)
        self._check(index, count)
        zeros = self._encode(0).splat(lanes)
        loaded = self._masked("load", index, zeros, first_lanes(count, lanes))
        return self._decode(zeros.like(loaded))

    def store_first(self, index: Operand, count: Vector | None, value: Vector) -> None:
        """Store `count` lanes, or all of them if `count` is None."""
        if count is None:
            self[index] = value
        else:
            self._check(index, count)
            self._masked("store", index, self._encode(value), first_lanes(count, value.lanes))

    def store_selected(self, index: Vector, value: Vector, mask: Vector) -> None:
        """Store the lanes that `mask` picks, packed. A whole vector's room may be overwritten."""
        stored = self._encode(value)
        self._check(index, stored.lanes)
        lanes = CACHE_LINE // stored.dtype.itemsize
        if "+avx512f" not in traces[-1].context.codegen().magic_tuple()[2] or lanes > stored.lanes:
            name = f"llvm.masked.compressstore.{type_suffix(stored.dtype, stored.lanes)}"
            call_intrinsic(name, ir.VoidType(), stored.value, self._address(index), mask.value)
            return
        # The portable intrinsic becomes a compressing store, which is very slow on AMD.
        for start in range(0, stored.lanes, lanes):
            part, picked = stored[start : start + lanes], mask[start : start + lanes]
            name = f"llvm.x86.avx512.mask.compress.{type_suffix(part.dtype, lanes)}"
            packed = call_intrinsic(name, part.value.type, part.value, part.value, picked.value)
            self._write(index, part.like(packed))
            index += picked.count()

    def gather(self, indices: Vector) -> Vector:
        """By scalar loads, which are as quick as a gather instruction or quicker."""
        gathered = llvm_type(self._stored, indices.lanes)(ir.Undefined)
        for lane in range(indices.lanes):
            element = self._read(indices[lane], 1).value
            gathered = builder().insert_element(gathered, element, constant(lane, I32).value)
        return self._decode(Vector(gathered, self._stored, indices.lanes))

    def prefetch(self, index: Vector, *, once: bool = False) -> None:
        """Start loading a cache line, to be kept unless `once`. It may lie outside the array."""
        address = builder().bitcast(self._address(index), ir.IntType(8).as_pointer())
        once = once and _gains_by_bypassing_caches()
        read, locality, data = (ir.IntType(32)(flag) for flag in (0, 0 if once else 3, 1))
        call_intrinsic("llvm.prefetch.p0", ir.VoidType(), address, read, locality, data)

    @property
    def per_cache_line(self) -> int:
        return CACHE_LINE // self._stored.itemsize

    def fetch_add(self, index: int, amount: Vector) -> Vector:
        """Add atomically, and give the value from before."""
        return amount.like(
            builder().atomic_rmw("add", self._address(index), amount.value, "release")
        )

    def acquire(self, index: int) -> Vector:
        """Load atomically. What others wrote before their `fetch_add` here is then visible."""
        loaded = builder().load_atomic(self._address(index), "acquire", self._stored.itemsize)
        return Vector(loaded, self._stored)
