"""Run-time control flow for kernels: loops, branches and mutable variables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    Operand,
    Vector,
    builder,
    constant,
    traces,
    unify,
    where,
)


def stack_slot(llvm_type: Any, count: int | None = None) -> Any:
    """Returns a pointer to stack space for `count` values, allocated once at kernel entry."""
    with builder().goto_entry_block():
        return builder().alloca(llvm_type, count)


class Cell:
    """A mutable variable in a kernel, read and assigned through `value`.

    Its dtype and lane count are those of its initial value. A Python int becomes an int64.
    """

    def __init__(self, first: Operand) -> None:
        self._first = constant(first, I64)
        self._slot = stack_slot(self._first.value.type)
        self.value = self._first

    @property
    def value(self) -> Vector:
        return self._first.like(builder().load(self._slot))

    @value.setter
    def value(self, new: Operand) -> None:
        builder().store(unify(new, self._first)[0].value, self._slot)


def report_fault(condition: Vector) -> None:
    """Makes the traced function report a fault when it returns, if any lane of a mask is set."""
    trace, clear = traces[-1], constant(0, BOOL)
    if trace.fault_slot is None:
        trace.fault_slot = stack_slot(clear.value.type)
        with builder().goto_entry_block():
            builder().store(clear.value, trace.fault_slot)
    flag = clear.like(builder().load(trace.fault_slot)) | condition.any()
    builder().store(flag.value, trace.fault_slot)


def with_reported_faults(returned: Vector | None) -> Vector:
    """Returns a traced function's result as an int64, which is not 0 if there was any fault."""
    result = constant(0, I64) if returned is None else returned.astype(I64)
    slot = traces[-1].fault_slot
    return result if slot is None else result | Vector(builder().load(slot), BOOL).astype(I64)


@contextmanager
def when(condition: Vector, *, rarely: bool = False) -> Iterator[None]:
    """Emits a run-time `if` around the `with` block. `rarely` marks the branch as unlikely."""
    with builder().if_then(condition.value, likely=False if rarely else None):
        yield


def branch(condition: Vector) -> Iterator[bool]:
    """Emits a run-time if/else, written as `for taken in branch(condition)`.

    The loop body is traced twice: with True for the `if` arm, and with False for the `else` arm.
    """
    with builder().if_else(condition.value) as arms:
        for taken, arm in zip((True, False), arms, strict=True):
            with arm:
                yield taken


@contextmanager
def repeat_while(condition: Callable[[], Vector]) -> Iterator[None]:
    """Emits a run-time `while` loop around the `with` block. `condition` emits the loop's test."""
    emit = builder()
    test, body, end = (emit.append_basic_block(name) for name in ("test", "body", "end"))
    emit.branch(test)
    emit.position_at_end(test)
    emit.cbranch(condition().value, body, end)
    emit.position_at_end(body)
    yield
    emit.branch(test).set_metadata("llvm.loop", _no_unroll_metadata())
    emit.position_at_end(end)


def _no_unroll_metadata() -> Any:
    """Returns loop metadata that stops LLVM from unrolling or vectorising a loop.

    Kernels are vectorised already, so those passes would only lengthen the compile.
    """
    module = builder().module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.disable_nonforced")])
    identity = ir.MDValue(module, [], name=str(len(module.metadata)))
    identity.operands = (identity, hint)
    return identity


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vector]:
    """Emits a run-time loop over `range(start, stop, step)`, and yields its index.

    A step that is not a Python number must be positive.
    """
    index = Cell(start)
    descending = isinstance(step, int) and step < 0
    with repeat_while(lambda: index.value > stop if descending else index.value < stop):
        yield index.value
        index.value += step


def spans(
    count: Vector | int, widths: tuple[int, ...] = (LANES, 8, 4, 2, 1)
) -> Iterator[tuple[Any, int]]:
    """Yields (index, lanes) pairs that cover `range(count)` exactly.

    Each of `widths` is used in turn, as many times as it fits. Unlike a masked store of the tail, a
    store of such a span can be forwarded to a load that follows closely. If `count` is a Python
    int, the loop is unrolled.
    """
    if isinstance(count, int):
        at = 0
        for lanes in widths:
            while at + lanes <= count:
                yield at, lanes
                at += lanes
        return
    index = Cell(0)
    for lanes in widths:
        with repeat_while(lambda: index.value + lanes <= count):
            yield index.value, lanes
            index.value += lanes


def vectors(start: Operand, stop: Vector, lanes: int = LANES) -> Iterator[tuple[Vector, Any]]:
    """Yields (index, None) for each full vector in a range, then (index, count) for any tail."""
    whole = stop - (stop - start) % lanes
    for at in loop(start, whole, lanes):
        yield at, None
    with when(whole < stop):
        yield whole, stop - whole


def first_where(start: Operand, stop: Vector, holds: Callable[[Vector], Vector]) -> Vector:
    """Returns the first index in a range for which `holds` is true, or `stop` if there is none.

    This is a binary search, so `holds` must also be true for every later index.
    """
    low, high = Cell(start), Cell(stop)
    with repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        found = holds(middle)
        low.value = where(found, low.value, middle + 1)
        high.value = where(found, middle, high.value)
    return low.value
