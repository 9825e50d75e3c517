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
from sdops.helpers.cpu.staged.stages import WORTH_SHARING, call, memory_at

# A table's first word says where the bases end in the scratch array, in bytes.
BASES_BYTES, TABLE_WORDS = range(2)
# Then each stage has a header: the address of its code, its number of units, its cost, the index in
# the table of its first argument, and its jump.
ADDRESS, UNITS, COST, ARGUMENTS, JUMP, HEADER_WORDS = range(6)
# Base 0 is zero, for constants. Base 1 is the scratch memory, and the arrays of a run follow.
SCRATCH_BASE, FIRST_ARRAY_BASE = 1, 2
FAULT = -1

_LINE = CACHE_LINE // 8
# The board has a line that seldom changes, and then two for each thread, since processors fetch
# lines in pairs. All that a thread needs for a stage is in one line, which crosses between cores
# once.
_THREADS, _IS_RUNNING, _YIELD = range(3)
_THREAD_WORDS = 2 * _LINE
# A cursor holds the end of a range in its high half, and the next chunk in its low half, so that
# one atomic addition claims a chunk. `_DONE` counts up to the same end as chunks are finished.
_CURSOR, _DONE, _HAS_FAULT, _CODE, _WORDS, _BASES, _UNITS, _CHUNKS, _IS_AWAKE = range(9)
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


def _line(board: Memory, thread: Any) -> Memory:
    return board.part((thread + 1) * _THREAD_WORDS, _THREAD_WORDS)


def _work(board: Memory, thread: Vector) -> None:
    """Does chunks of the posted stage until none is left."""
    threads = board[_THREADS]
    for step in loop(0, threads):
        line = _line(board, where(thread + step < threads, thread + step, thread + step - threads))
        done = Cell(0)
        with repeat_while(lambda: _has_chunk(line.acquire(_CURSOR))):
            cursor = line.fetch_add(_CURSOR, constant(1, I64))
            # The stage is read after the claim, since only an unfinished chunk keeps it posted.
            with when(_has_chunk(cursor)):
                chunk, units, chunks = cursor & 0xFFFFFFFF, line[_UNITS], line[_CHUNKS]
                bounds = chunk * units // chunks, (chunk + 1) * units // chunks
                with when(call(line[_CODE], line[_WORDS], line[_BASES], *bounds) != 0):
                    line[_HAS_FAULT] = 1
                done.value += 1
        with when(done.value > 0):
            line.fetch_add(_DONE, done.value)


def _share(board: Memory, code: Vector, words: Vector, bases: Vector, units: Vector) -> Vector:
    """Posts a stage, takes part in it, and returns 1 if it had a fault once it is done."""
    threads, fault = board[_THREADS], Cell(0)
    chunks = minimum(units, threads * _CHUNKS_PER_THREAD)
    fields: dict[int, Any] = {
        _HAS_FAULT: 0,
        _CODE: code,
        _WORDS: words,
        _BASES: bases,
        _UNITS: units,
    }
    for thread in loop(threads - 1, constant(-1, I64), -1):
        line, first = _line(board, thread), thread * chunks // threads
        for field, value in (fields | {_CHUNKS: chunks, _DONE: first}).items():
            line[field] = value
        line.release(_CURSOR, (thread + 1) * chunks // threads << 32 | first)
    _work(board, constant(0, I64))
    for thread in loop(0, threads):
        line, spins = _line(board, thread), Cell(0)
        with repeat_while(lambda: line.acquire(_DONE) < line.acquire(_CURSOR) >> 32):
            _spin(spins, board[_YIELD])
        fault.value |= line[_HAS_FAULT]
    return fault.value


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
    stage, budget = Cell(first), Cell(_UNITS_PER_CALL)
    with repeat_while(lambda: (stage.value >= 0) & (stage.value < stop) & (budget.value > 0)):
        header = table.part(TABLE_WORDS + stage.value * HEADER_WORDS, HEADER_WORDS)
        code, units, words = header[ADDRESS], header[UNITS], start + 8 * header[ARGUMENTS]
        result = Cell(0)
        for is_shared in branch((team != 0) & (units > 1) & (header[COST] >= WORTH_SHARING)):
            if is_shared:
                result.value = _share(board, code, words, scratch, units)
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
    own = _line(board, thread)
    with repeat_while(lambda: spins.value < _SPINS + board.acquire(_IS_RUNNING) * 2**60):
        # Only this thread's own line is watched, so that waiting does not slow the leader.
        for has_work in branch(_has_chunk(own.acquire(_CURSOR))):
            if has_work:
                _work(board, thread)
                spins.value = 0
            else:
                _spin(spins, board[_YIELD])
    own.release(_IS_AWAKE, constant(0, I64))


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
        memory = np.zeros((capacity + 2) * _THREAD_WORDS, I64)
        # A follower may outlive the interpreter's own references.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))
        aligned = memory[-memory.ctypes.data % (8 * _THREAD_WORDS) // 8 :]
        self._board, self.address = memoryview(aligned), aligned.ctypes.data  # type: ignore[arg-type]
        if sys.platform == "win32":
            function = ctypes.windll.kernel32.SwitchToThread
        else:
            function = ctypes.CDLL(None).sched_yield
        self._board[_THREADS] = capacity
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
            board[_IS_RUNNING] = 1
            for thread in range(1, self.capacity):
                if not board[(thread + 1) * _THREAD_WORDS + _IS_AWAKE]:
                    follow = partial(_follower(), self.address, thread)
                    board[(thread + 1) * _THREAD_WORDS + _IS_AWAKE] = 1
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
