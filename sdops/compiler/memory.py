"""The placement of a program's intermediate buffers in one allocation."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from sdops.compiler.views import Buffer
from sdops.core.arrays import Array
from sdops.core.sizes import hint_of, key_of, larger, shortened


class Layout(NamedTuple):
    """Where the buffers are that are neither a program's inputs nor its outputs."""

    # The rows that a loop moves along other buffers.
    rows: list[Buffer]
    constants: dict[Buffer, Array]
    # Each intermediate's offset in the scratch allocation.
    offsets: dict[Buffer, int]
    scratch_bytes: int


def lay_out(
    buffers: Sequence[Sequence[Buffer]],
    arrays: Sequence[Buffer],
    loops: Sequence[range],
    alignment: int,
) -> Layout:
    """Returns the Layout for stages that use these `buffers`. `arrays` are supplied by each run."""
    uses: dict[Buffer, list[int]] = defaultdict(list)
    rows: dict[Buffer, None] = {}
    for number, own in enumerate(buffers):
        for buffer in own:
            while buffer.parent is not None:
                rows[buffer], buffer = None, buffer.parent.buffer
            uses[buffer].append(number)
    for buffer in arrays:
        uses.pop(buffer, None)
    assert not any(buffer.is_input for buffer in uses)
    constants = {x: array for x in uses if (array := x.array) is not None}
    spans = lifetimes({x: stages for x, stages in uses.items() if x not in constants}, loops)
    return Layout(list(rows), constants, *assign_offsets(spans, alignment))


def lifetimes(
    uses: Mapping[Buffer, Sequence[int]], loops: Sequence[range]
) -> dict[Buffer, tuple[int, int]]:
    """Returns the first and last stage in which each buffer is live.

    `uses` lists the stages that use each buffer, in order. A buffer that is used both inside and
    outside one of the `loops` is live in all of that loop's stages.
    """
    spans = {}
    for buffer, stages in uses.items():
        first, last = stages[0], stages[-1]
        for loop in loops:
            if (first in loop) != (last in loop):
                first, last = min(first, loop.start), max(last, loop.stop - 1)
        spans[buffer] = first, last
    return spans


def assign_offsets(
    spans: Mapping[Buffer, tuple[int, int]], alignment: int
) -> tuple[dict[Buffer, int], int]:
    """Returns each buffer's offset and the total bytes. Buffers that are live together are apart.

    The buffers are fitted together for the sizes at hand. That decides which lies above which, and
    at any other sizes each one starts where the highest of those below it ends.
    """
    sizes = {buffer: (buffer.nbytes + alignment - 1) // alignment * alignment for buffer in spans}
    places, below = _first_fit(spans, {x: max(hint_of(size), 1) for x, size in sizes.items()})
    offsets: dict[Buffer, int] = {}
    ends: dict[Buffer, int] = {}
    for buffer in sorted(places, key=places.__getitem__):
        offsets[buffer] = _highest([ends[each] for each in below[buffer]])
        ends[buffer] = shortened(offsets[buffer] + shortened(sizes[buffer]))
    return offsets, _highest(list(ends.values()))


def _highest(sizes: list[int]) -> int:
    distinct = {key_of(each): each for each in sizes}.values()
    return reduce(larger, sorted(distinct, key=hint_of, reverse=True) or [0])


def _first_fit(
    spans: Mapping[Buffer, tuple[int, int]], sizes: Mapping[Buffer, int]
) -> tuple[dict[Buffer, int], dict[Buffer, list[Buffer]]]:
    """Returns each buffer's offset, and the buffers that are at some time directly below it."""
    starting, ending = defaultdict(list), defaultdict(list)
    for buffer, (first, last) in spans.items():
        starting[first].append(buffer)
        ending[last].append(buffer)
    places: dict[Buffer, int] = {}
    below: dict[Buffer, list[Buffer]] = defaultdict(list)
    # The live buffers from the lowest up, and how many of the first are known to leave no gap.
    live: list[Buffer] = []
    packed = 0
    for stage in sorted(starting.keys() | ending.keys()):
        for buffer in starting[stage]:
            at = packed
            start = places[live[at - 1]] + sizes[live[at - 1]] if at else 0
            while at < len(live) and places[live[at]] - start < sizes[buffer]:
                packed += packed == at and places[live[at]] == start
                start, at = places[live[at]] + sizes[live[at]], at + 1
            places[buffer] = start
            below[buffer] += live[max(at - 1, 0) : at]
            for above in live[at : at + 1]:
                below[above].append(buffer)
            live.insert(at, buffer)
        for buffer in ending[stage]:
            at = bisect.bisect_left(live, places[buffer], key=places.__getitem__)
            packed = min(packed, at)
            del live[at]
    return places, below
