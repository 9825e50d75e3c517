"""Samplers and dropout. An element's counter is `offset` plus its index in the whole array.

A block that is a range of those indices needs only an offset. Any other is drawn through a table of
its counters or, where that cannot be or would be wasteful, as ranges that Dask then rechunks.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, SdopsError
from sdops.dask import grids
from sdops.dask.grids import Operand
from sdops.dask.requests import BlockCall, Request
from sdops.dask.tasks import Block, as_arrays, placing_errors
from sdops.helpers.common.random import SCATTERED_BITS, scattered_groups
from sdops.registry import dispatch
from sdops.registry.op import Op
from sdops.registry.platforms import CPU

# No sampler makes more elements of one Philox block.
_GROUP = 8
# Elements drawn at a time through a table: few enough to stay in the cache.
_TILE = 2**16
_LARGE_BLOCK = 2**16
_MOST_JOINED = 32

_Sizes = tuple[int, ...]


def strategy(op: Op) -> Callable[[Request], list[Any]] | None:
    if op.family == "dropout":
        return _dropout
    if op.name == "random_multinomial":
        return _multinomial
    is_sampler = op.is_shipped and op.random and op.op_def.inputs[0].name == "shape"
    return _sampler if is_sampler else None


def _is_range(sizes: Sequence[int], shape: Sequence[int]) -> bool:
    """Whether a block of an array is one run of its elements."""
    cut = [axis for axis, size in enumerate(sizes) if size < shape[axis]]
    return not cut or 0 in sizes or math.prod(sizes[: cut[-1]]) == 1


def _is_narrow(grid: grids.Grid) -> bool:
    """Whether a table would be mostly waste, while rechunking joins only a few large blocks."""
    largest = [max(sizes) for sizes in grid]
    cut = max(axis for axis, sizes in enumerate(grid) if max(sizes) < sum(sizes))
    outer = next(axis for axis, size in enumerate(largest) if size > 1)
    across = math.prod(map(len, grid[outer + 1 :]))
    is_large = math.prod(largest) >= _LARGE_BLOCK
    return is_large and math.prod(largest[cut:]) < _GROUP and across <= _MOST_JOINED


def _counters(first: int, sizes: _Sizes, shape: _Sizes) -> Array:
    """In row-major order, the counter of each position on the leading axes that `sizes` gives."""
    counters = np.array([first], np.int64)
    for axis, size in enumerate(sizes):
        counters = (counters[:, None] + np.arange(size) * math.prod(shape[axis + 1 :])).ravel()
    return counters


@dataclass(frozen=True)
class _Draw:
    """Draws one block. `shape` is that of the counters: 1 where an axis shares a mask."""

    call: BlockCall
    shape: _Sizes

    def sizing(self, sizes: _Sizes) -> dict[int, Any]:
        """The inputs that make the op use counters of this shape."""
        raise NotImplementedError

    def flat_sizing(self, count: int, has_arrays: bool) -> dict[int, Any]:
        """The same, when all arrays have been flattened to `count` elements."""
        raise NotImplementedError

    def __call__(self, block: Block, *chunks: Any) -> list[Any]:
        first, sizes = self.call.call.arguments["offset"], []
        for axis, (start, size) in enumerate(zip(block.origin, block.shape, strict=True)):
            is_shared = self.shape[axis] == 1 and size > 0
            first += 0 if is_shared else start * math.prod(self.shape[axis + 1 :])
            sizes.append(1 if is_shared else size)
        call = self.call.filled(chunks, self.sizing(tuple(sizes)))
        with placing_errors(block, self.call.inputs):
            if _is_range(sizes, self.shape):
                return self.call.execute(call, offset=first)
            try:
                return [self.scattered(first, block.shape, chunks)]
            except SdopsError:
                self.call.execute(call)  # Its error has the positions of the block as it came.
                raise

    def through_table(self, call: Any, groups: Array, group_size: int) -> Any:
        token = scattered_groups.set(groups)
        try:
            return self.call.execute(call, offset=group_size << SCATTERED_BITS)[0]
        finally:
            scattered_groups.reset(token)

    def scattered(self, first: int, sizes: _Sizes, chunks: Sequence[Any]) -> Any:
        """Lay the groups that the block's runs touch end to end, draw them, and take the runs."""
        cut = max(axis for axis, size in enumerate(sizes) if size < self.shape[axis])
        starts, run = _counters(first, sizes[:cut], self.shape), math.prod(sizes[cut:])
        rows = [np.broadcast_to(x, sizes).reshape(-1, run) if x.ndim else x for x in chunks]
        step, out = max(_TILE // (run + _GROUP), 1), None
        for at in range(0, len(starts), step):
            tile = slice(at, at + step)
            groups, positions = _touched_groups(starts[tile], run)
            count = len(groups) * _GROUP
            flat = [_spread(x[tile], positions, count) if x.ndim else x for x in rows]
            call = self.call.filled(flat, self.flat_sizing(count, any(x.ndim for x in rows)))
            drawn = self.through_table(call, groups, _GROUP)
            out = np.empty((len(starts), run), drawn.dtype) if out is None else out
            is_padded = count > len(positions) * run
            runs = sliding_window_view(drawn, run)[positions] if is_padded else drawn
            out[tile] = runs.reshape(-1, run)
        assert out is not None
        return out.reshape(sizes)


def _touched_groups(starts: Array, run: int) -> tuple[Array, Array]:
    """The groups that hold these runs of counters, and where each run begins among them."""
    last = (starts + (run - 1)) // _GROUP
    added = last - starts // _GROUP + 1
    np.minimum(added[1:], np.diff(last), out=added[1:])  # Two runs may share a group.
    ends = added.cumsum()
    skipped = last + 1 - ends
    return np.repeat(skipped, added) + np.arange(ends[-1]), starts - skipped * _GROUP


def _spread(runs: Array, positions: Array, count: int) -> Array:
    if runs.size == count:
        return runs.reshape(-1)
    flat = np.ones(count, runs.dtype)  # Every op takes 1 as a parameter.
    sliding_window_view(flat, runs.shape[1], writeable=True)[positions] = runs
    return flat


@dataclass(frozen=True)
class _Sample(_Draw):
    # How many axes the input `shape` gives. The parameters give the rest.
    leading: int

    def sizing(self, sizes: _Sizes) -> dict[int, Any]:
        return {0: sizes[: self.leading]}

    def flat_sizing(self, count: int, has_arrays: bool) -> dict[int, Any]:
        return {0: [] if has_arrays else [count]}


class _Mask(_Draw):
    def sizing(self, sizes: _Sizes) -> dict[int, Any]:
        return {len(self.call.call.inputs) - 1: sizes}

    def flat_sizing(self, count: int, has_arrays: bool) -> dict[int, Any]:
        return self.sizing((count,))


@dataclass(frozen=True)
class _Classes(_Draw):
    draw_axis: int

    def sizing(self, sizes: _Sizes) -> dict[int, Any]:
        return {1: sizes[self.draw_axis]}

    def scattered(self, first: int, sizes: _Sizes, chunks: Sequence[Any]) -> Any:
        call = self.call.filled(chunks, self.sizing(sizes))
        return self.through_table(call, _counters(first, sizes, self.shape), 1)


def _sampler(request: Request) -> list[Any]:
    rank = request.specs[0].rank or 0
    whole = [int(axis) % rank for axis in request.op.batching.axes] if request.op.batching else []
    operands = request.operands(lambda array: grids.trailing(array, rank, whole))
    _check_now(request)
    make = partial(_Sample, leading=request.call.inputs[0].size)
    return _drawn(request, operands, make, whole=whole, has_table=not whole)


def _multinomial(request: Request) -> list[Any]:
    draw_axis = 1 - request.call.arguments["batch_axis"] % 2
    operands = request.operands(lambda logits: grids.trailing(logits, 2, [draw_axis]))
    whole = [] if request.call.arguments["replacement"] else [draw_axis]
    return _drawn(request, operands, partial(_Classes, draw_axis=draw_axis), whole=whole)


def _dropout(request: Request) -> list[Any]:
    shape, noise = grids.sizes_of(request.specs[0]), request.call.inputs[-1]
    operands = request.operands(lambda array: grids.trailing(array, len(shape)))
    # The check is that a gradient has a seed. It reads no input.
    dispatch.check_values(request.op, request.call, request.specs, request.platform)
    mask = shape if noise is None else (1,) * (len(shape) - len(noise)) + tuple(noise.tolist())
    return _drawn(request, operands, _Mask, counters=mask, has_table=mask == shape)


def _check_now(request: Request) -> None:
    """Parameters that are at hand need not wait for a worker to refuse them."""
    if all(isinstance(each, np.ndarray) for each in request.call.present()):
        dispatch.check_values(request.op, request.call, request.specs, CPU)


def _drawn(
    request: Request,
    operands: dict[int, Operand],
    make: Callable[[BlockCall, _Sizes], _Draw],
    *,
    counters: _Sizes | None = None,
    whole: Collection[int] = (),
    has_table: bool = True,
) -> list[Any]:
    """`whole` are the axes that a block must span."""
    (spec,), shape = request.specs, grids.sizes_of(request.specs[0])
    for name, array, _ in operands.values():
        if isinstance(array, da.Array) and math.isnan(array.size):
            raise grids.unknown_sizes(name)
    counters = shape if counters is None else counters
    if request.call.arguments["offset"] + math.prod(counters) > 2**63:
        raise InvalidValueError(f"offset plus the size of {spec} must be at most 2^63")

    wanted = grids.choose_grid(shape, spec.dtype, [*operands.values()], request.chunks)
    grid = grids.choose_grid(shape, spec.dtype, [*operands.values()], request.chunks, whole)
    shared = {axis: grid[axis] for axis, size in enumerate(counters) if size == 1}
    largest = [1 if axis in shared else max(sizes) for axis, sizes in enumerate(grid)]
    has_table = has_table and request.platform is CPU and not request.op.has_own_helper
    if not (_is_range(largest, counters) or (has_table and not _is_narrow(grid))):
        spanned = {
            axis: (shape[axis],) for axis in range(min(whole, default=len(shape)), len(shape))
        }
        grid = grids.slabs(shape, grids.largest_block(grid), shared | spanned)

    split = request.split(operands, grid)
    layer = split.map(make(split.call, counters))
    (array,) = as_arrays(layer, grid, [(spec, tuple(range(len(shape))))], request.platform)
    changes = {axis: sizes for axis, sizes in enumerate(wanted) if sizes != grid[axis]}
    return [grids.rechunk(array, changes)]
