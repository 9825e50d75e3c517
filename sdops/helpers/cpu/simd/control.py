"""Loops, branches and variables that exist when a kernel runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from sdops.helpers.cpu.simd.vector import (
    I64,
    LANES,
    Operand,
    Vector,
    builder,
    constant,
    unify,
    where,
)


def stack_slot(llvm_type: Any, count: int | None = None) -> Any:
    with builder().goto_entry_block():
        return builder().alloca(llvm_type, count)


class Cell:
    """A variable. Its dtype and width are those of its first value; a Python int is an int64."""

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


@contextmanager
def when(condition: Vector, *, rarely: bool = False) -> Iterator[None]:
    with builder().if_then(condition.value, likely=False if rarely else None):
        yield


def branch(condition: Vector) -> Iterator[bool]:
    """`for taken in branch(c)` traces its body twice: for where `c` holds, and where not."""
    with builder().if_else(condition.value) as arms:
        for taken, arm in zip((True, False), arms, strict=True):
            with arm:
                yield taken


@contextmanager
def repeat_while(condition: Callable[[], Vector]) -> Iterator[None]:
    emit = builder()
    test, body, end = (emit.append_basic_block(name) for name in ("test", "body", "end"))
    emit.branch(test)
    emit.position_at_end(test)
    emit.cbranch(condition().value, body, end)
    emit.position_at_end(body)
    yield
    emit.branch(test).set_metadata("llvm.loop", _as_written())
    emit.position_at_end(end)


def _as_written() -> Any:
    """Loop metadata against unrolling and vectorising, which here only lengthen the compile."""
    module = builder().module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.disable_nonforced")])
    identity = ir.MDValue(module, [], name=str(len(module.metadata)))
    identity.operands = (identity, hint)
    return identity


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vector]:
    """`range` for a kernel. A step that is not a Python number must be positive."""
    index = Cell(start)
    descending = isinstance(step, int) and step < 0
    with repeat_while(lambda: index.value > stop if descending else index.value < stop):
        yield index.value
        index.value += step


def spans(
    count: Vector | int, widths: tuple[int, ...] = (LANES, 8, 4, 2, 1)
) -> Iterator[tuple[Any, int]]:
    """Cover `range(count)` exactly, with (index, lanes): as many of each width as fit.

    Unlike a masked tail, these stores can be forwarded to loads that follow closely. A count that
    is a Python int is unrolled.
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
    """Cover a range with (index, None) for each whole vector, then (index, count) for any rest."""
    whole = stop - (stop - start) % lanes
    for at in loop(start, whole, lanes):
        yield at, None
    with when(whole < stop):
        yield whole, stop - whole


def first_where(start: Operand, stop: Vector, holds: Callable[[Vector], Vector]) -> Vector:
    """Bisect for the first index where a condition holds, or `stop`. It must hold from there on."""
    low, high = Cell(start), Cell(stop)
    with repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        found = holds(middle)
        low.value = where(found, low.value, middle + 1)
        high.value = where(found, middle, high.value)
    return low.value
