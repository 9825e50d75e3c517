"""Holds `sdops.dask.execute`, which binds an op's call and chooses how to split it into tasks."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from sdops.core import seeds, shapes
from sdops.core.errors import InvalidTypeError, UnsupportedError, raise_within, user_errors
from sdops.core.gpu import to_host
from sdops.core.spec import Shape, Spec
from sdops.dask import draws, segments
from sdops.dask.grids import choose_grid, sizes_of, spec_of, trailing_axes
from sdops.dask.requests import Request
from sdops.dask.tasks import as_arrays, platform_for
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op
from sdops.registry.numbered import is_numbered
from sdops.registry.op import Op
from sdops.registry.translation import run_numbered, spec_of_input


def execute(
    name: str, /, *inputs: Any, chunks: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """Runs an op like `sdops.execute`, but returns lazy Dask arrays. Inputs may be Dask arrays.

    `chunks` is as for dask.array. For a random op that draws an array of a given shape, it sets the
    chunks of the result. For any other op it sets the chunks of the inputs, which by default keep
    the chunks that they have. An input whose value determines an output's shape is computed at
    once. A random op without a seed is given one now, so computing the result again gives the same
    numbers.
    """
    op = find_op(name)
    try:
        if arguments.pop("out", None) is not None:
            raise InvalidTypeError("a lazy result cannot be written to out; use its store()")
        run = partial(_lazy_call, chunks=chunks, device=device)
        with np.errstate(all="ignore"):
            if op.is_shipped and is_numbered(arguments):
                return run_numbered(op, name, inputs, arguments, run, spec_of=_spec_of_input)
            return run(op, inputs, arguments)
    except Exception as error:
        raise_within(op.name, error)


def _spec_of_input(value: Any) -> Spec:
    return spec_of(value) if isinstance(value, da.Array) else spec_of_input(value)


def _lazy_call(op: Op, inputs: Any, arguments: Any, *, chunks: Any, device: str | None) -> Any:
    """Returns the lazy outputs of a named call."""
    call = op.binder.bind(inputs, arguments)
    strategy = _strategy(op, call)
    call = _with_value_inputs_on_host(op, op.binder.convert_inputs(call, keep=da.Array))
    specs = dispatch.infer_outputs(op, call.map(spec_of))
    if op.random and call.arguments["seed"] is None:
        call.arguments["seed"] = seeds.next_seed()
    platform = platform_for(device, call.present())
    return dispatch.pack(strategy(Request(op, call, specs, platform, chunks)))


def _strategy(op: Op, call: Call) -> Callable[[Request], list[Any]]:
    """Returns the function that builds the op's Dask arrays. Raises if the op cannot be split."""
    strategy = draws.strategy(op) or segments.strategy(op)
    if strategy is not None:
        return strategy
    if op.batching is None and not op.is_shipped:
        raise UnsupportedError("cannot be split into chunks unless it is declared with core_axes")
    unless = op.batching and op.batching.unless
    if op.batching is None or (unless and call.arguments[unless]):
        raise UnsupportedError(
            f"cannot be split into chunks{f' with {unless}' if unless else ''}; "
            "give whole arrays to sdops.execute"
        )
    return _map_batched


def _with_value_inputs_on_host(op: Op, call: Call) -> Call:
    """Returns the call with a host array for each input whose value shape inference needs."""
    pairs = zip(call.values(), op.binder.by_value(call), strict=True)
    return call.with_values(
        [_compute_on_host(each) if is_read else each for each, is_read in pairs]
    )


def _compute_on_host(array: Any) -> Any:
    """Returns the array on the host, computing it first if it is a Dask array."""
    if isinstance(array, da.Array):
        with user_errors():
            return np.asarray(to_host(array.compute()))
    return to_host(array)


def _map_batched(request: Request) -> list[Any]:
    """Returns the lazy outputs of an elementwise or batched op, which is run on each block.

    The core axes, such as the two axes of each matrix in a batch, are never split between blocks.
    """
    assert request.op.batching is not None
    arrays = [each.array for each in request.operands(lambda array: ()).values()]
    rank = max((array.ndim for array in arrays), default=0)
    named = request.call.arguments
    core_axes = [named[x] if isinstance(x, str) else x for x in request.op.batching.axes]
    if None in core_axes:
        raise UnsupportedError("cannot be split into chunks when a core axis is None")
    whole = {axis % rank for axis in core_axes if rank}
    operands = request.operands(lambda array: trailing_axes(array, rank, whole))

    # The inputs must broadcast along the batch axes, but need not agree along the core axes.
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
    if not request.op.is_shipped:
        _require_batch_axes(request.specs, shape, whole)
    grid = choose_grid(shape, widest.dtype, [*operands.values()], request.chunks, whole)

    split = request.split(operands, grid)
    outputs = [
        (spec, tuple(None if x in whole or x >= rank else x for x in range(spec.rank or 0)))
        for spec in request.specs
    ]
    return as_arrays(split.map(split.call), grid, outputs, request.platform)


def _require_batch_axes(specs: list[Spec], shape: tuple[Any, ...], whole: set[int]) -> None:
    """Raises unless each output has the inputs' batch axes, in the same positions."""
    sizes = [None if math.isnan(size) else size for size in shape]
    batch = {axis: size for axis, size in enumerate(sizes) if axis not in whole}
    for spec in specs:
        if spec.shape is None or not batch.items() <= dict(enumerate(spec.shape)).items():
            raise UnsupportedError(
                f"cannot be split into chunks, since axes {list(batch)} of the inputs' shape "
                f"{sizes} are not in core_axes, and the output {spec} does not keep them"
            )
