"""Calling an op by name on Dask arrays."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from sdops.core import seeds, shapes
from sdops.core.errors import InvalidTypeError, UnsupportedError, raise_within
from sdops.core.gpu import to_host
from sdops.core.spec import Shape, Spec
from sdops.dask import draws, segments
from sdops.dask.grids import choose_grid, sizes_of, spec_of, trailing
from sdops.dask.requests import Request
from sdops.dask.tasks import as_arrays, platform_for
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op
from sdops.registry.op import Op


def execute(
    name: str, /, *inputs: Any, chunks: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """`sdops.execute`, giving lazy Dask arrays. An input may be a Dask array.

    `chunks` is as for dask.array. It cuts a sampler's result, and any other op's inputs; by default
    they keep the chunks that they have. An input that sets a shape is computed at once. A random
    op without a seed is given one now, so computing the result again gives the same numbers.
    """
    op = find_op(name)
    try:
        if arguments.pop("out", None) is not None:
            raise InvalidTypeError("a lazy result cannot be written to out; use its store()")
        with np.errstate(all="ignore"):
            call = op.binder.bind(inputs, arguments)
            strategy = _strategy(op, call)
            call = _with_values_read(op, op.binder.adopt(call, keep=da.Array))
            specs = dispatch.infer_outputs(op, call.map(spec_of))
            if op.random and call.arguments["seed"] is None:
                call.arguments["seed"] = seeds.next_seed()
            platform = platform_for(device, call.present())
            return dispatch.pack(strategy(Request(op, call, specs, platform, chunks)))
    except Exception as error:
        raise_within(op.name, error)


def _strategy(op: Op, call: Call) -> Callable[[Request], list[Any]]:
    strategy = draws.strategy(op) or segments.strategy(op)
    if strategy is not None:
        return strategy
    unless = op.batching and op.batching.unless
    if op.batching is None or (unless and call.arguments[unless]):
        raise UnsupportedError(
            f"cannot be split into chunks{f' with {unless}' if unless else ''}; "
            "give whole arrays to sdops.execute"
        )
    return _map_members


def _with_values_read(op: Op, call: Call) -> Call:
    pairs = zip(call.values(), op.binder.by_value(call), strict=True)
    return call.with_values([_read(each) if is_read else each for each, is_read in pairs])


def _read(array: Any) -> Any:
    if isinstance(array, da.Array):
        return np.asarray(to_host(array.compute()))
    return to_host(array)


def _map_members(request: Request) -> list[Any]:
    """An elementwise or batched op, on blocks that hold whole members."""
    assert request.op.batching is not None
    arrays = [each.array for each in request.operands(lambda array: ()).values()]
    rank = max((array.ndim for array in arrays), default=0)
    named = request.call.arguments
    spanned = [named[x] if isinstance(x, str) else x for x in request.op.batching.axes]
    whole = {axis % rank for axis in spanned if rank}
    operands = request.operands(lambda array: trailing(array, rank, whole))

    # Along the axes of a member, the inputs need not agree.
    widest = max(arrays, key=lambda array: array.ndim, default=np.empty(()))
    batches = [
        tuple(
            1 if axis is None else size
            for axis, size in zip(axes, spec_of(array).shape or (), strict=True)
        )
        for _, array, axes in operands.values()
    ]
    common: Shape = ()
    for each in batches:
        common = shapes.broadcast(common, each)
    batch = sizes_of(Spec(common, widest.dtype))
    shape = tuple(widest.shape[axis] if axis in whole else batch[axis] for axis in range(rank))
    grid = choose_grid(shape, widest.dtype, [*operands.values()], request.chunks, whole)

    split = request.split(operands, grid)
    outputs = [
        (spec, tuple(None if axis in whole else axis for axis in range(spec.rank or 0)))
        for spec in request.specs
    ]
    return as_arrays(split.map(split.call), grid, outputs, request.platform)
