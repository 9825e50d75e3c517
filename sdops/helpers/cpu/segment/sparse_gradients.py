"""Segment gradients for so many segments that a state for each would outweigh the output.

Each thread takes a window of the segments, and scans the ids twice: first to reduce the window's
rows, and then to compute the gradients of those rows.
"""

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment.accumulators import (
    CHUNK_ELEMENTS,
    MAX_COLUMNS,
    Problem,
    Window,
    load,
    row_spans,
)
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.states import State
from sdops.helpers.cpu.segment.unsorted_ids import MAX_WINDOW_ROWS, MIN_BUDGET_BYTES, RowScanner
from sdops.helpers.cpu.simd.control import Cell, loop, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, I64, Vector, ceil_div, constant, full, minimum


def _clear_dropped_rows(out: Memory, window: Window) -> None:
    """Zeroes the gradient of every row with a negative id, in the window's block of columns."""
    problem = window.problem
    for row in loop(0, problem.ids.size):
        with when(problem.id_of(row) < 0):
            for column, lanes in spans(window.columns):
                out[row * problem.width + window.first_column + column] = full(0, out.dtype, lanes)


@Kernel
def _compute_gradient(
    work: Work,
    out: Memory,
    problem: Problem,
    grad: Memory,
    ordered: Vector,
    capacity: Vector,
    store: State,
    *,
    width: int | None,
) -> Vector:
    """Writes every row's gradient to `out`, and returns True if an id is invalid.

    A unit of work is one block of columns and one window of `capacity` segments.
    """
    problem, fault = problem.with_width(width), Cell(constant(0, BOOL))
    scanner, windows = RowScanner(problem), ceil_div(problem.segments, capacity)
    all_rows = constant(0, I64), problem.ids.size
    for unit in work:
        window, lowest = Window(store, problem, unit // windows), unit % windows * capacity
        slots = minimum(problem.segments - lowest, capacity)
        with when(lowest == 0):
            fault.value |= problem.has_bad_id(*all_rows, ordered)
            _clear_dropped_rows(out, window)

        window.reset(0, slots)
        for slot, row, next_row, next_slot in scanner.rows_in_window(*all_rows, lowest, slots):
            window.accumulate_row(slot, row, next_row, next_slot, in_order=False)
        for slot, row, next_row, next_slot in scanner.rows_in_window(*all_rows, lowest, slots):
            at, segment_at, next_at, next_segment_at = (
                each * problem.width + window.first_column
                for each in (row, lowest + slot, next_row, lowest + next_slot)
            )
            upcoming = (
                (store, next_slot * window.stride),
                (grad, next_segment_at),
                (problem.data, next_at),
                (out, next_at),
            )
            for column, lanes in row_spans(window.columns, *upcoming):
                state = load(store, slot * window.stride + column, lanes)
                out[at + column] = state.gradient(
                    problem.data.load(at + column, lanes), grad.load(segment_at + column, lanes)
                )
    return fault.value


def _budget(problem: Problem) -> int:
    """Returns the number of bytes that the states may take."""
    return int(max(problem.data.nbytes + 4 * problem.ids.size, MIN_BUDGET_BYTES))


def is_applicable(problem: Problem, state_bytes: int) -> bool:
    """True if the states of all the segments, `state_bytes` in total, would exceed the budget."""
    return state_bytes > _budget(problem)


def compute(out: Array, problem: Problem, grad: Array, layout: Layout, *, ordered: bool) -> None:
    """Writes every row's gradient to `out`. Raises BadValueFound if an id is invalid."""
    columns, elements = min(problem.width, MAX_COLUMNS), problem.data.size + grad.size
    threads = max(1, min(pool.get_num_threads(), elements // (2 * CHUNK_ELEMENTS)))
    # Each segment is reduced in row order, so any number of windows gives the same result.
    affordable = _budget(problem) // (threads * columns * layout.bytes_per_element)
    windows = ceil_div(problem.segments, min(max(affordable, 1), MAX_WINDOW_ROWS))
    capacity = ceil_div(problem.segments, ceil_div(windows, threads) * threads)
    store = Scratch(lambda: layout.allocate(capacity * columns))
    units = problem.blocks() * ceil_div(problem.segments, capacity)
    arguments = out, problem, grad, ordered, capacity, store
    if _compute_gradient(units, units // threads, *arguments, width=problem.fixed_width()):
        raise BadValueFound
