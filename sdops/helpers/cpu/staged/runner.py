"""The machine code that runs a table of stages, on one thread or on a team of them.

The calling thread *leads*: it goes through the stages, and does the small ones alone. It posts each
larger one on the team's *board*, as a range of chunks for every thread. A thread does its own range
first, so that it meets the same weights in every run, and then helps with the others'. Thus nothing
waits for a thread that is late or absent.
"""

import ctypes
import os
import sys
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir

from sdops.core.memory import CACHE_LINE
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd import machine_code
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import (
    I64,
    Vector,
    call_intrinsic,
    constant,
    minimum,
    where,
)
from sdops.helpers.cpu.staged.stages import call, memory_at

# A table's first word says where the bases end in the scratch array, in bytes.
BASES_BYTES, TABLE_WORDS = range(2)
# Then each stage has a header: the address of its code, its number of units, the index in the table
# of its first argument, and its jump.
ADDRESS, UNITS, ARGUMENTS, JUMP, HEADER_WORDS = range(5)
# Base 0 is zero, for constants. Base 1 is the scratch memory, and the arrays of a run follow.
SCRATCH_BASE, FIRST_ARRAY_BASE = 1, 2
FAULT = -1

_LINE = CACHE_LINE // 8
# The board's first line describes the posted stage, its second counts the chunks that are done, and
# each thread then has a line. A cursor holds the end of a range in its high half, and the next
# chunk in its low half, so that one atomic addition claims a chunk.
_CODE, _WORDS, _BASES, _UNITS, _CHUNKS, _THREADS, _IS_RUNNING, _YIELD = range(_LINE)
_DONE, _HAS_FAULT = _LINE, _LINE + 1
_CURSOR, _IS_AWAKE = 2 * _LINE, 2 * _LINE + 1
_CHUNKS_PER_THREAD = 32
# The leader returns to Python after this many units, well within a second, so that Ctrl-C is seen.
_UNITS_PER_CALL = 2**13
# A waiting thread yields the processor after this many spins, which take about 0.1 ms. Between
# programs, a follower goes back to sleep instead.
_SPINS = 2**12


def _spin(spins: Cell, yield_function: Vector) -> None:
    """Emits one round of waiting."""
    if target_processor().triple.startswith("x86"):
        call_intrinsic("llvm.x86.sse2.pause", ir.VoidType())
    spins.value += 1
    with when(spins.value > _SPINS):
        call(yield_function)


def _has_chunk(cursor: Vector) -> Vector:
    return cursor & 0xFFFFFFFF < cursor >> 32


def _work(board: Memory, thread: Vector, threads: Vector) -> Vector:
    """Does chunks of the posted stage until none is left, and returns how many it did."""
    done = Cell(0)
    for step in loop(0, threads):
        owner = where(thread + step < threads, thread + step, thread + step - threads)
        line = board.part(_CURSOR + owner * _LINE, 1)
        with repeat_while(lambda: _has_chunk(line.acquire(0))):
            cursor = line.fetch_add(0, constant(1, I64))
            # The stage is read after the claim, since only an unfinished chunk keeps it posted.
            with when(_has_chunk(cursor)):
                chunk, units, chunks = cursor & 0xFFFFFFFF, board[_UNITS], board[_CHUNKS]
                bounds = chunk * units // chunks, (chunk + 1) * units // chunks
                with when(call(board[_CODE], board[_WORDS], board[_BASES], *bounds) != 0):
                    board[_HAS_FAULT] = 1
                done.value += 1
    return done.value


def _share(board: Memory, threads: Vector, code: Vector, words: Vector, units: Vector) -> Vector:
    """Posts a stage, takes part in it, and returns 1 if it had a fault once it is done."""
    chunks = minimum(units, threads * _CHUNKS_PER_THREAD)
    for field, value in ((_CODE, code), (_WORDS, words), (_UNITS, units), (_CHUNKS, chunks)):
        board[field] = value
    board[_DONE] = 0
    for thread in loop(0, threads):
        first, stop = thread * chunks // threads, (thread + 1) * chunks // threads
        board.release(_CURSOR + thread * _LINE, stop << 32 | first)
    others, spins = chunks - _work(board, constant(0, I64), threads), Cell(0)
    with repeat_while(lambda: board.acquire(_DONE) < others):
        _spin(spins, board[_YIELD])
    return board[_HAS_FAULT]


def _lead(arrays: Vector, team: Vector, first: Vector, stop: Vector) -> Vector:
    """Runs stages from `first`. Returns FAULT, or the stage to go on from, which is `stop` at last.

    `arrays` is a Python tuple of NumPy arrays: the table, the scratch array, inputs and outputs.
    Reading their addresses here saves microseconds. `team` is the board's address, or 0.
    """
    fields, header_words = memory_at(arrays, I64), object.__basicsize__ // 8

    def data(position: Any) -> Vector:
        return memory_at(fields[tuple.__basicsize__ // 8 + position], I64)[header_words]

    start, scratch, board = data(0), data(1), memory_at(team, I64)
    table, bases = memory_at(start, I64), memory_at(scratch, I64)
    bases[0] = 0
    bases[SCRATCH_BASE] = (scratch + table[BASES_BYTES] + (CACHE_LINE - 1)) & -CACHE_LINE
    for position in loop(FIRST_ARRAY_BASE, fields[header_words]):
        bases[position] = data(position)
    threads = Cell(1)
    with when(team != 0):
        threads.value, board[_BASES], board[_HAS_FAULT] = board[_THREADS], scratch, 0
    stage, budget = Cell(first), Cell(_UNITS_PER_CALL)
    with repeat_while(lambda: (stage.value >= 0) & (stage.value < stop) & (budget.value > 0)):
        header = table.part(TABLE_WORDS + stage.value * HEADER_WORDS, HEADER_WORDS)
        code, units, words = header[ADDRESS], header[UNITS], start + 8 * header[ARGUMENTS]
        result = Cell(0)
        for is_shared in branch((threads.value > 1) & (units > 1)):
            if is_shared:
                result.value = _share(board, threads.value, code, words, units)
            else:
                with when(units > 0):
                    result.value = call(code, words, scratch, constant(0, I64), units)
        jumps = (header[JUMP] != 0) & (result.value > 0)
        following = stage.value + where(jumps, header[JUMP], 1)
        stage.value = where(jumps | (result.value == 0), following, FAULT)
        budget.value -= units + 1
    return stage.value


def _follow(team: Vector, thread: Vector) -> None:
    """Helps with the stages on a board, until no program has run for a while."""
    board, spins = memory_at(team, I64), Cell(0)
    own = board.part(_CURSOR + thread * _LINE, _LINE)
    with repeat_while(lambda: spins.value < _SPINS + board.acquire(_IS_RUNNING) * 2**60):
        # Only this thread's own line is watched, so that waiting does not slow the leader.
        for has_work in branch(_has_chunk(own.acquire(0))):
            if has_work:
                board.fetch_add(_DONE, _work(board, thread, board.acquire(_THREADS)))
                spins.value = 0
            else:
                _spin(spins, board[_YIELD])
    own.release(_IS_AWAKE - _CURSOR, constant(0, I64))


@cache
def leader() -> Any:
    """Returns `_lead` as a Python function, which releases the GIL."""
    word = ctypes.c_int64
    kind = ctypes.CFUNCTYPE(word, ctypes.py_object, word, word, word)
    return kind(machine_code.load(f"{__name__}.lead", 4, _lead))


@cache
def _follower() -> Any:
    kind = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
    return kind(machine_code.load(f"{__name__}.follow", 2, _follow))


class Team:
    """A board, and the threads that watch it. One run at a time uses a team."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        memory = np.zeros(_CURSOR + (capacity + 1) * _LINE, I64)
        # A follower may outlive the interpreter's own references.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))
        aligned = memory[-memory.ctypes.data % CACHE_LINE // 8 :]
        self._board, self.address = memoryview(aligned), aligned.ctypes.data  # type: ignore[arg-type]
        if sys.platform == "win32":
            function = ctypes.windll.kernel32.SwitchToThread
        else:
            function = ctypes.CDLL(None).sched_yield
        self._board[_YIELD] = ctypes.cast(function, ctypes.c_void_p).value or 0

    @classmethod
    def take(cls, threads: int) -> "Team":
        """Returns a team that no run is using."""
        idle = _idle_teams.setdefault(threads, [])
        try:
            return idle.pop()
        except IndexError:
            return cls(threads)

    def run(self, arrays: tuple[Any, ...], first: int, stop: int) -> int:
        """Calls the leader, with the followers awake."""
        board = self._board
        try:
            board[_THREADS], board[_IS_RUNNING] = self.capacity, 1
            for thread in range(1, self.capacity):
                if not board[_IS_AWAKE + thread * _LINE]:
                    follow = partial(_follower(), self.address, thread)
                    board[_IS_AWAKE + thread * _LINE] = 1
                    pool.start_helper(follow, self.capacity - 1)
            reached: int = leader()(arrays, self.address, first, stop)
        finally:
            board[_IS_RUNNING] = 0
        _idle_teams[self.capacity].append(self)
        return reached


# By their number of threads.
_idle_teams: dict[int, list[Team]] = {}
if hasattr(os, "register_at_fork"):  # A child has none of the followers.
    os.register_at_fork(after_in_child=_idle_teams.clear)
