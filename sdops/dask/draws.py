"""Runs samplers and dropout on Dask arrays, giving the same numbers for any chunking.

An element's counter, its position in the random stream, is `offset` plus its row-major index in the
whole array. A block whose counters are consecutive needs only its own offset. Any other block is
drawn through a table of its counters (see `scattered_groups`). Where a table is impossible or
wasteful, the array is drawn in blocks of consecutive counters, which Dask then rechunks.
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
from sdops.core.errors import InternalError, InvalidValueError, SdopsError
from sdops.dask import grids
from sdops.dask.grids import Operand
from sdops.dask.requests import BlockCall, Request
from sdops.dask.tasks import Block, as_arrays, global_error_positions
from sdops.helpers.common.random import SCATTERED_BITS, scattered_groups
from sdops.registry import calls, dispatch
from sdops.registry.op import Op
from sdops.registry.platforms import CPU
from sdops.registry.traits import Trait

# A counter table lists groups of this many consecutive counters. No sampler makes more elements
# than this from one block of the Philox generator.
_GROUP = 8
# The number of elements drawn at a time through a table: few enough to stay in the cache.
_TILE = 2**16
# `_prefers_rechunking` needs blocks of at least this many elements, and joins at most this many.
_LARGE_BLOCK = 2**16
_MAX_JOINED_BLOCKS = 32

_Sizes = tuple[int, ...]


def strategy(op: Op) -> Callable[[Request], list[Any]] | None:
    """Returns the function that builds a random op's Dask arrays, or None for any other op."""
    if Trait.RANDOM_MASK in op.traits:
        return _dropout
    if op.name == "random_multinomial":
        return _multinomial
    if op.is_shipped and op.name == "sample_tokens":
        return _tokens
    if op.is_shipped and op.name == "random_crop":
        return _crop
    is_sampler = op.is_shipped and op.random and op.op_def.inputs[0].name == "shape"
    return _sampler if is_sampler else None


def _is_contiguous(sizes: Sequence[int], shape: Sequence[int]) -> bool:
    """True if a block of these sizes is contiguous in a row-major array of this shape."""
    cut = [axis for axis, size in enumerate(sizes) if size < shape[axis]]
    return not cut or 0 in sizes or math.prod(sizes[: cut[-1]]) == 1


def _prefers_rechunking(grid: grids.Grid) -> bool:
    """True if drawing consecutive counters and then rechunking is cheaper than a counter table.

    That is so if a block's runs of consecutive counters are shorter than a group, so that most of
    what a table draws is discarded, and if rechunking has to join only a few large blocks.
    """
    largest = [max(sizes) for sizes in grid]
    cut = max(axis for axis, sizes in enumerate(grid) if max(sizes) < sum(sizes))
    outer = next(axis for axis, size in enumerate(largest) if size > 1)
    across = math.prod(map(len, grid[outer + 1 :]))
    is_large = math.prod(largest) >= _LARGE_BLOCK
    return is_large and math.prod(largest[cut:]) < _GROUP and across <= _MAX_JOINED_BLOCKS


def _counters(first: int, sizes: _Sizes, shape: _Sizes) -> Array:
    """Returns the counter of each position on a block's leading axes, in row-major order.

    `sizes` gives the block's size along those axes, `first` its first counter, and `shape` the
    shape of the whole array.
    """
    counters = np.array([first], np.int64)
    for axis, size in enumerate(sizes):
        counters = (counters[:, None] + np.arange(size) * math.prod(shape[axis + 1 :])).ravel()
    return counters


@dataclass(frozen=True)
class _BlockDraw:
    """The task that draws one block. Subclasses say how to ask their op for a given size.

    `shape` is the shape of the whole array of counters, which is 1 along any axis over which a
    dropout mask is broadcast.
    """

    call: BlockCall
    shape: _Sizes

    def size_inputs(self, sizes: _Sizes) -> dict[int, Any]:
        """Returns the inputs, by position, that make the op use counters of the shape `sizes`."""
        raise NotImplementedError

    def flat_size_inputs(self, count: int, has_arrays: bool) -> dict[int, Any]:
        """Returns the inputs, by position, that make the op draw a vector of `count` elements.

        `has_arrays` says whether any operand is an array, already flattened to that length.
        """
        raise NotImplementedError

    def __call__(self, block: Block, *chunks: Any) -> list[Any]:
        first, sizes = self.call.call.arguments["offset"], []
        for axis, (start, size) in enumerate(zip(block.origin, block.shape, strict=True)):
            is_shared = self.shape[axis] == 1 and size > 0
            first += 0 if is_shared else start * math.prod(self.shape[axis + 1 :])
            sizes.append(1 if is_shared else size)
        call = self.call.with_chunks(chunks, self.size_inputs(tuple(sizes)))
        with global_error_positions(block, self.call.inputs):
            if _is_contiguous(sizes, self.shape):
                return self.call.execute(call, offset=first)
            try:
                return [self.draw_scattered(first, block.shape, chunks)]
            except InternalError:
                raise
            except SdopsError:
                self.call.execute(call)  # Fails again, with positions in the unflattened block.
                raise

    def draw_groups(self, call: Any, groups: Array, group_size: int) -> Any:
        """Returns the call's output when it draws only the listed groups of the stream."""
        token = scattered_groups.set(groups)
        try:
            return self.call.execute(call, offset=group_size << SCATTERED_BITS)[0]
        finally:
            scattered_groups.reset(token)

    def draw_scattered(self, first: int, sizes: _Sizes, chunks: Sequence[Any]) -> Any:
        """Returns a block whose counters are not consecutive.

        The block consists of runs of consecutive counters. This method draws every group that a run
        touches, end to end, and then copies the runs out.
        """
        cut = max(axis for axis, size in enumerate(sizes) if size < self.shape[axis])
        starts, run = _counters(first, sizes[:cut], self.shape), math.prod(sizes[cut:])
        rows = [np.broadcast_to(x, sizes).reshape(-1, run) if x.ndim else x for x in chunks]
        step, out = max(_TILE // (run + _GROUP), 1), None
        for at in range(0, len(starts), step):
            tile = slice(at, at + step)
            groups, positions = _touched_groups(starts[tile], run)
            count = len(groups) * _GROUP
            flat = [_place_runs(x[tile], positions, count) if x.ndim else x for x in rows]
            call = self.call.with_chunks(
                flat, self.flat_size_inputs(count, any(x.ndim for x in rows))
            )
            drawn = self.draw_groups(call, groups, _GROUP)
            out = np.empty((len(starts), run), drawn.dtype) if out is None else out
            is_padded = count > len(positions) * run
            runs = sliding_window_view(drawn, run)[positions] if is_padded else drawn
            out[tile] = runs.reshape(-1, run)
        assert out is not None
        return out.reshape(sizes)


def _touched_groups(starts: Array, run: int) -> tuple[Array, Array]:
    """Returns the groups that the runs of counters touch, and where each run begins among them.

    Each run has length `run` and begins at an entry of `starts`. The positions are in elements,
    with the groups laid end to end.
    """
    last = (starts + (run - 1)) // _GROUP
    added = last - starts // _GROUP + 1
    np.minimum(added[1:], np.diff(last), out=added[1:])  # Two runs may share a group.
    ends = added.cumsum()
    skipped = last + 1 - ends
    return np.repeat(skipped, added) + np.arange(ends[-1]), starts - skipped * _GROUP


def _place_runs(runs: Array, positions: Array, count: int) -> Array:
    """Returns a vector of `count` elements with each run at its position.

    The gaps repeat the first element, so that they are valid beside the op's other parameters.
    """
    if runs.size == count:
        return runs.reshape(-1)
    flat = np.full(count, runs[0, 0], runs.dtype)
    sliding_window_view(flat, runs.shape[1], writeable=True)[positions] = runs
    return flat


@dataclass(frozen=True)
class _SamplerDraw(_BlockDraw):
    """Draws one block of a sampler whose first input is a shape."""

    # How many axes the input `shape` gives. The parameters give the rest.
    leading: int

    def size_inputs(self, sizes: _Sizes) -> dict[int, Any]:
        return {0: sizes[: self.leading]}

    def flat_size_inputs(self, count: int, has_arrays: bool) -> dict[int, Any]:
        return {0: [] if has_arrays else [count]}


class _DropoutDraw(_BlockDraw):
    """Runs one block of a dropout op, whose last input is the noise shape."""

    def size_inputs(self, sizes: _Sizes) -> dict[int, Any]:
        return {len(self.call.call.inputs) - 1: sizes}

    def flat_size_inputs(self, count: int, has_arrays: bool) -> dict[int, Any]:
        return self.size_inputs((count,))


@dataclass(frozen=True)
class _MultinomialDraw(_BlockDraw):
    """Draws one block of `random_multinomial`, whose samples lie along `draw_axis`."""

    draw_axis: int

    def size_inputs(self, sizes: _Sizes) -> dict[int, Any]:
        return {1: sizes[self.draw_axis]}

    def draw_scattered(self, first: int, sizes: _Sizes, chunks: Sequence[Any]) -> Any:
        call = self.call.with_chunks(chunks, self.size_inputs(sizes))
        return self.draw_groups(call, _counters(first, sizes, self.shape), 1)


def _sampler(request: Request) -> list[Any]:
    """Returns the lazy output of a sampler whose first input is a shape."""
    rank = request.specs[0].rank or 0
    whole = [int(axis) % rank for axis in request.op.batching.axes] if request.op.batching else []
    operands = request.operands(lambda array: grids.trailing_axes(array, rank, whole))
    if request.op.name == "random_multinomial_counts" and (count := operands.get(1)):
        # A count belongs to a whole row, so it lines up with the axes before the last.
        operands[1] = count._replace(axes=grids.trailing_axes(count.array, rank - 1))
    _check_host_parameters(request)
    make = partial(_SamplerDraw, leading=request.call.inputs[0].size)
    return _draw_blocks(request, operands, make, whole=whole, can_use_table=not whole)


def _multinomial(request: Request) -> list[Any]:
    """Returns the lazy output of `random_multinomial`.

    Without replacement, a row's samples depend on each other, so they are drawn in one block.
    """
    draw_axis = 1 - request.call.arguments["batch_axis"] % 2
    operands = request.operands(lambda logits: grids.trailing_axes(logits, 2, [draw_axis]))
    whole = [] if request.call.arguments["replacement"] else [draw_axis]
    return _draw_blocks(
        request, operands, partial(_MultinomialDraw, draw_axis=draw_axis), whole=whole
    )


def _tokens(request: Request) -> list[Any]:
    """Returns the lazy output of `sample_tokens`, whose rows bring their own seeds and counters."""
    logits, (spec,) = request.call.inputs[0], request.specs
    batch = tuple(range(logits.ndim - 1))
    operands = request.operands(lambda array: grids.trailing_axes(array, len(batch)))
    operands[0] = operands[0]._replace(axes=(*batch, None))
    grid = grids.choose_grid(
        logits.shape, logits.dtype, [*operands.values()], request.chunks, [len(batch)]
    )
    split = request.split(operands, grid)
    return as_arrays(split.map(split.call), grid, [(spec, batch)], request.platform)


def _crop(request: Request) -> list[Any]:
    """Returns the lazy output of `random_crop`, which is a slice whose start is drawn now."""
    x, (spec,) = request.call.inputs[0], request.specs
    if not isinstance(x, da.Array):
        x = da.from_array(x, asarray=False)
    if math.isnan(x.size):
        raise grids.unknown_sizes_error("x")
    sizes = grids.sizes_of(spec)
    room = np.array(x.shape, np.int64) - np.array(sizes, np.int64)
    starts = calls.execute("sdops.random_integers", [], 0, room, **request.call.arguments).tolist()
    block = x[tuple(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))]
    if request.chunks is not None:
        block = block.rechunk(grids.choose_grid(sizes, spec.dtype, [], request.chunks))
    return [block]


def _dropout(request: Request) -> list[Any]:
    """Returns the lazy output of a dropout op or its gradient."""
    shape, noise = grids.sizes_of(request.specs[0]), request.call.inputs[-1]
    operands = request.operands(lambda array: grids.trailing_axes(array, len(shape)))
    # This only checks that a gradient op has a seed, so it reads no input.
    dispatch.check_values(request.op, request.call, request.specs, request.platform)
    mask = shape if noise is None else (1,) * (len(shape) - len(noise)) + tuple(noise.tolist())
    return _draw_blocks(request, operands, _DropoutDraw, counters=mask, can_use_table=mask == shape)


def _check_host_parameters(request: Request) -> None:
    """Checks the parameters if all are NumPy arrays, so that errors need not wait for a worker."""
    if all(isinstance(each, np.ndarray) for each in request.call.present()):
        dispatch.check_values(request.op, request.call, request.specs, CPU)


def _draw_blocks(
    request: Request,
    operands: dict[int, Operand],
    make: Callable[[BlockCall, _Sizes], _BlockDraw],
    *,
    counters: _Sizes | None = None,
    whole: Collection[int] = (),
    can_use_table: bool = True,
) -> list[Any]:
    """Chooses a random op's blocks, and returns its lazy output in the chunks that were asked for.

    `make` builds the task that draws a block. `counters` is the shape of the counters, by default
    the output's. `whole` lists the axes that every block must span, and `can_use_table` says
    whether the op can draw through a counter table.
    """
    (spec,), shape = request.specs, grids.sizes_of(request.specs[0])
    for name, array, _ in operands.values():
        if isinstance(array, da.Array) and math.isnan(array.size):
            raise grids.unknown_sizes_error(name)
    counters = shape if counters is None else counters
    if request.call.arguments["offset"] + math.prod(counters) > 2**63:
        raise InvalidValueError(f"offset plus the size of {spec} must be at most 2^63")

    wanted = grids.choose_grid(shape, spec.dtype, [*operands.values()], request.chunks)
    grid = grids.choose_grid(shape, spec.dtype, [*operands.values()], request.chunks, whole)
    shared = {axis: grid[axis] for axis, size in enumerate(counters) if size == 1}
    largest = [1 if axis in shared else max(sizes) for axis, sizes in enumerate(grid)]
    can_use_table = can_use_table and request.platform is CPU and not request.op.is_user_implemented
    if not (_is_contiguous(largest, counters) or (can_use_table and not _prefers_rechunking(grid))):
        spanned = {
            axis: (shape[axis],) for axis in range(min(whole, default=len(shape)), len(shape))
        }
        grid = grids.contiguous_grid(shape, grids.largest_block(grid), shared | spanned)

    split = request.split(operands, grid)
    layer = split.map(make(split.call, counters))
    (array,) = as_arrays(layer, grid, [(spec, tuple(range(len(shape))))], request.platform)
    changes = {axis: sizes for axis, sizes in enumerate(wanted) if sizes != grid[axis]}
    return [grids.rechunk(array, changes)]
