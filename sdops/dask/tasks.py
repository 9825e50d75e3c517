"""Builds a Dask task for each block of a grid, and assembles their results into Dask arrays."""

import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from sdops.core.errors import SdopsError
from sdops.core.spec import Spec
from sdops.dask.grids import Axes, Grid, Operand, sizes_of
from sdops.helpers.cpu import pool
from sdops.registry.platforms import Platform, find_platform


class Block(NamedTuple):
    """One block of a grid: its index along each axis, its starting position and its shape."""

    number: tuple[int, ...]
    origin: tuple[Any, ...]
    shape: tuple[Any, ...]


class Layer(NamedTuple):
    """Dask tasks keyed by `name` and a block's number, and the Dask arrays that the tasks read."""

    name: str
    tasks: dict[Any, Any]
    sources: list[Any]


def platform_for(device: str | None, arrays: Sequence[Any]) -> Platform:
    """Returns the platform that `device` names or, by default, the one that holds the chunks."""
    return find_platform(device, [getattr(each, "_meta", each) for each in arrays])


def blocks_of(grid: Grid) -> Iterator[Block]:
    """Returns an iterator over the grid's blocks, in row-major order."""
    numbers = itertools.product(*(range(len(sizes)) for sizes in grid))
    origins = itertools.product(*(itertools.accumulate(sizes[:-1], initial=0) for sizes in grid))
    return map(Block, numbers, origins, itertools.product(*grid))


def _per_array_axis(values: Sequence[Any], axes: Axes) -> tuple[Any, ...]:
    """Returns the grid axes' `values` for each axis of an array, with 0 for an unsplit axis."""
    return tuple(0 if axis is None else values[axis] for axis in axes)


def map_grid(
    name: str,
    function: Callable[..., Any],
    grid: Grid,
    operands: Sequence[Operand],
    shared: Callable[[Block], Any] | None = None,
) -> Layer:
    """Returns a layer that calls `function(block, *chunks)` for each block of the grid.

    If `shared` is given, it maps a block to the key of a task whose result is one more argument.
    """
    tasks = {}
    for block in blocks_of(grid):
        keys = [(array.name, *_per_array_axis(block.number, axes)) for _, array, axes in operands]
        keys += [] if shared is None else [shared(block)]
        key = (name, *block.number)
        tasks[key] = Task(key, _run_task, function, block, *map(TaskRef, keys))
    return Layer(name, tasks, [each.array for each in operands])


def _run_task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a task's function on one thread, with NumPy's floating-point warnings off."""
    # Dask already runs a task on each core that it was given.
    with pool.single_threaded(), np.errstate(all="ignore"):
        return function(*arguments)


def add_task(layer: Layer, key: Any, function: Callable[..., Any], keys: Sequence[Any]) -> None:
    """Adds a task to the layer, which calls `function` on the results of the tasks `keys`."""
    layer.tasks[key] = Task(key, _run_task, function, *map(TaskRef, keys))


def as_arrays(
    layer: Layer, grid: Grid, outputs: Sequence[tuple[Spec, Axes]], platform: Platform
) -> list[Any]:
    """Returns a Dask array for each output of the layer.

    The layer's task for each block of the grid must return a list, with one chunk for each output.
    """
    graph = HighLevelGraph.from_collections(layer.name, layer.tasks, layer.sources)
    arrays = []
    for position, (spec, axes) in enumerate(outputs):
        name, picks = f"{layer.name}-{position}", {}
        for block in blocks_of(grid):
            key = (name, *_per_array_axis(block.number, axes))
            picks[key] = Task(key, operator.getitem, TaskRef((layer.name, *block.number)), position)
        pairs = zip(axes, sizes_of(spec), strict=True)
        chunks = tuple((size,) if axis is None else grid[axis] for axis, size in pairs)
        whole = HighLevelGraph(
            {**graph.layers, name: picks}, {**graph.dependencies, name: {layer.name}}
        )
        meta = platform.xp.empty((0,) * len(axes), spec.dtype)
        arrays.append(da.Array(whole, name, chunks, meta=meta))
    return arrays


@contextmanager
def global_error_positions(block: Block, inputs: Sequence[tuple[str, Axes]]) -> Iterator[None]:
    """Rewrites the positions in an op's error, from positions in a chunk to those in the input."""
    try:
        yield
    except SdopsError as error:
        # A linear algebra error may count the other bad matrices, or members, of a batch. The op
        # saw only one chunk, so the message must say so.
        message = str(error).replace(" more members", " more members of its chunk")
        origins = {name: _per_array_axis(block.origin, axes) for name, axes in inputs}
        if any(math.isnan(start) for origin in origins.values() for start in origin):
            message += f" (counting from the start of chunk {list(block.number)})"
        else:
            message = _shift_positions(message, origins)
        error.args = (message,)
        raise


def _shift_positions(message: str, origins: dict[str, tuple[int, ...]]) -> str:
    """Returns the message with the chunk's origin added to each "x[1, 2]" or "row 3 of x"."""

    def element(match: re.Match[str]) -> str:
        if match[1] not in origins:
            return match[0]
        position = map(int, match[2].split(", "))
        return f"{match[1]}{list(map(operator.add, position, origins[match[1]]))}"

    def line(match: re.Match[str]) -> str:
        start = origins.get(match[3], (0, 0))[match[1] == "column"]
        return f"{match[1]} {int(match[2]) + start} of {match[3]}"

    message = re.sub(r"\b(\w+)\[(\d+(?:, \d+)*)\]", element, message)
    return re.sub(r"\b(row|column) (\d+) of (\w+)", line, message)
