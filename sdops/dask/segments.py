"""Runs segment ops on Dask arrays.

Each block is reduced to a partial result, and the partial results are merged in a tree. The tree
depends only on the chunks, so the order in which tasks run does not change the result.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import InvalidValueError, raise_within
from sdops.core.spec import Spec
from sdops.dask import partials
from sdops.dask.grids import choose_grid, sizes_of, spec_of
from sdops.dask.partials import Grouping, Reduction, State
from sdops.dask.requests import BlockCall, Request
from sdops.dask.tasks import Block, Layer, add_task, as_arrays, blocks_of, global_error_positions
from sdops.helpers.common.segment import empty_result, signed_ids
from sdops.registry import dispatch
from sdops.registry.catalog import find_op
from sdops.registry.op import Op
from sdops.registry.platforms import Platform, find_platform
from sdops.registry.traits import Trait

_FAN_IN = 8


def _reduction_name(op_name: str) -> str:
    """Returns the reduction in an op's name, such as "sum" for "unsorted_segment_sum"."""
    return op_name.partition("segment_")[2]


def strategy(op: Op) -> Callable[[Request], list[Any]] | None:
    """Returns the function that builds a segment op's Dask arrays, or None for any other op."""
    is_known = Trait.SEGMENTED in op.traits and _reduction_name(op.name) in partials.NAMES
    return _reduce if is_known else None


@dataclass(frozen=True)
class _Partial:
    """The partial result of some consecutive rows, with an entry for each id, in rising order.

    `ids`, `counts` and `state` are None if no row belongs to a segment. `first` is the block that
    holds the first id, for error messages.

    `rows` is the number of rows covered. `counts` has the number of rows for each id, and `state`
    has the arrays that the reduction accumulates for each id.
    """

    first: Block
    rows: int
    row_shape: tuple[int, ...]
    ids: Any = None
    counts: Any = None
    state: State | None = None

    def __sizeof__(self) -> int:
        """Returns the arrays' size in bytes, from which Dask decides what to move and to spill."""
        return sum(x.nbytes for x in (self.ids, self.counts, *self.state)) if self.state else 0


@dataclass(frozen=True)
class _SegmentTasks:
    """The functions that the tasks of one segment op run. `result` is the Spec of its output."""

    call: BlockCall
    reduction: Reduction
    result: Spec

    @property
    def _ordered(self) -> bool:
        return not self.call.op.startswith("unsorted")

    @property
    def _platform(self) -> Platform:
        return find_platform(self.call.device)

    def _rows(self, chunks: tuple[Any, ...]) -> tuple[Any, Any]:
        """Returns a block's data and ids, with the axes that the ids cover flattened into one."""
        xp = self._platform.xp
        data, ids = (self._platform.take(x[...]) for x in self.call.with_chunks(chunks).inputs[:2])
        rows = xp.asarray(data).reshape(ids.size, *data.shape[ids.ndim :])
        return rows, signed_ids(xp.asarray(ids).ravel(), 0)

    def reduce_block(self, block: Block, *chunks: Any) -> _Partial:
        """Checks one block's inputs, and returns its partial result."""
        op, platform = find_op(self.call.op), self._platform
        with global_error_positions(block, self.call.inputs):
            try:
                call = op.binder.convert_inputs(self.call.with_chunks(chunks))
                call = dispatch.place(op, call, platform.take)
                specs = dispatch.infer_outputs(op, call.map(Spec.of))
                dispatch.check_values(op, call, specs, platform)
            except Exception as error:
                raise_within(op.name, error)
        rows, ids = self._rows(chunks)
        partial = _Partial(block, len(rows), rows.shape[1:])
        if not len(ids) or int(ids.max()) < 0:
            return partial
        ones = platform.xp.ones(len(ids), dtypes.INT64)
        return self._grouped(partial, ids, ones, self.reduction.lift(rows, platform.xp))

    def _grouped(self, partial: _Partial, ids: Any, counts: Any, state: State) -> _Partial:
        """Returns `partial` with the counts and state merged by id, for the ids that have rows."""
        grouping = Grouping.of(ids, self._ordered, self._platform.xp)
        counts, state = grouping.reduce("sum", counts), self.reduction.combine(grouping, state)
        has_rows = counts > 0
        return replace(
            partial,
            ids=grouping.ids[has_rows],
            counts=counts[has_rows],
            state=[each[has_rows] for each in state],
        )

    def merge(self, *parts: _Partial) -> _Partial:
        """Returns the merged result of consecutive parts, checking the order of sorted ids."""
        *starts, rows = itertools.accumulate((part.rows for part in parts), initial=0)
        filled = [
            replace(part, state=self.reduction.offset_rows(part.state, start))
            for part, start in zip(parts, starts, strict=True)
            if part.state
        ]
        if self._ordered:
            for earlier, later in itertools.pairwise(filled):
                self._require_order(int(earlier.ids[-1]), int(later.ids[0]), later.first)
        if len(filled) < 2:
            return replace((filled or parts)[0], rows=rows)
        members = zip(
            *([part.ids, part.counts, *(part.state or ())] for part in filled), strict=True
        )
        ids, counts, *state = map(self._platform.xp.concatenate, members)
        return self._grouped(replace(filled[0], rows=rows), ids, counts, state)

    def _require_order(self, last: int, first: int, block: Block) -> None:
        """Raises if `first`, the first id of a block, is below `last`, the id before it."""
        if first < last:
            start = block.origin[0]
            place = (
                f"the start of chunk {block.number[0]}" if math.isnan(start) else f"ids[{start}]"
            )
            message = f"ids must not decrease, got {first} after {last} at {place}"
            raise InvalidValueError(message).within(self.call.op)

    def finish(self, whole: _Partial) -> list[Any]:
        """Returns the op's output from the merged result of all rows, filling in empty segments."""
        xp, dtype = self._platform.xp, self.result.dtype
        count = sizes_of(self.result)[0]
        if math.isnan(count):
            count = int(whole.ids[-1]) + 1 if whole.state else 0
        empty = empty_result(_reduction_name(self.call.op), dtype, self._ordered)
        try:
            out = xp.full((count, *whole.row_shape), empty, empty.dtype)
        except Exception as error:
            raise_within(self.call.op, error)
        if whole.state:
            counts = whole.counts.reshape(-1, *[1] * len(whole.row_shape))
            out[whole.ids] = self.reduction.finish(whole.state, counts, xp).astype(out.dtype)
        return [out.astype(dtype, copy=False)]

    def softmax_block(self, block: Block, *chunks_and_whole: Any) -> list[Any]:
        """Returns one block of the softmax, from its chunks and the merged result of all rows."""
        *chunks, whole = chunks_and_whole
        xp, (rows, ids) = self._platform.xp, self._rows(tuple(chunks))
        out = xp.zeros(rows.shape, dtypes.working_dtype(rows.dtype))
        if whole.state:
            kept = ids >= 0
            slots = xp.searchsorted(whole.ids, ids[kept].astype(dtypes.INT64))
            out[kept] = partials.softmax(rows[kept], [each[slots] for each in whole.state], xp)
        shape = self.call.with_chunks(chunks).inputs[0].shape
        return [out.astype(rows.dtype, copy=False).reshape(shape)]


def _merge_tree(
    layer: Layer, segment_tasks: _SegmentTasks, keys: list[Any], label: tuple[Any, ...]
) -> Any:
    """Adds the tasks that merge partial results in order, and returns the key of the last task."""
    level = 0
    while len(keys) > 1:
        batches = [keys[at : at + _FAN_IN] for at in range(0, len(keys), _FAN_IN)]
        keys, level = [(*label, level, at) for at in range(len(batches))], level + 1
        for key, batch in zip(keys, batches, strict=True):
            add_task(layer, key, segment_tasks.merge, batch)
    return keys[0]


def _reduce(request: Request) -> list[Any]:
    """Returns the lazy output of a segment reduction or softmax."""
    (data, ids), (result,) = request.call.inputs[:2], request.specs
    name, depth = _reduction_name(request.op.name), ids.ndim
    operands = request.operands(lambda array: tuple(range(array.ndim)))
    # Rows are numbered in row-major order, which chunks keep only if they span the later axes.
    whole = range(1, depth) if name in ("argmax", "argmin") else ()
    shape = sizes_of(spec_of(data))
    grid = choose_grid(shape, data.dtype, [*operands.values()], request.chunks, whole)
    split = request.split(operands, grid)
    segment_tasks = _SegmentTasks(split.call, partials.reduction_for(name, data.dtype), result)

    # The first `depth` axes are the ones that the ids cover. The blocks that share a position on
    # the other axes form a column, and each column is merged in a tree of its own.
    layer, roots = split.map(segment_tasks.reduce_block, "_partial"), {}
    for column in blocks_of(grid[depth:]):
        keys = [(layer.name, *block.number, *column.number) for block in blocks_of(grid[:depth])]
        label = (f"{request.op.name}_merge-{split.token}", *column.number)
        roots[column.number] = _merge_tree(layer, segment_tasks, keys, label)

    if name == "softmax":
        last = split.map(
            segment_tasks.softmax_block, shared=lambda block: roots[block.number[depth:]]
        )
        last.tasks.update(layer.tasks)
        return as_arrays(last, grid, [(result, tuple(range(data.ndim)))], request.platform)
    last = layer._replace(name=f"{request.op.name}-{split.token}")
    for number, root in roots.items():
        add_task(last, (last.name, *number), segment_tasks.finish, [root])
    axes = (None, *range(data.ndim - depth))
    return as_arrays(last, grid[depth:], [(result, axes)], request.platform)
