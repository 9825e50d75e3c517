"""Holds `sdops.dask.run`, which runs a graph on each chunk of a batch."""

import math
import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.task_spec import Task

from sdops.compiler.outline import Outline, make_outline
from sdops.core import shapes
from sdops.core.arrays import convert
from sdops.core.errors import InvalidTypeError, InvalidValueError, UnsupportedError, raise_within
from sdops.core.spec import UNKNOWN, Spec, compatible, format_shape
from sdops.dask.grids import Grid, Operand, choose_grid, fit_to_grid, spec_of
from sdops.dask.tasks import Block, as_arrays, map_grid, platform_for
from sdops.declarable._operands import with_size
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import infer_dataflow
from sdops.graph.inference import spec_of as inferred_spec
from sdops.graph.support import with_nested
from sdops.models import Graph
from sdops.registry.catalog import find_op
from sdops.registry.traits import Trait


def run(
    graph: Graph,
    feeds: Mapping[str, Any],
    outputs: str | Iterable[str] | None = None,
    *,
    batch_axis: int = 0,
    device: str | None = None,
    optimize: bool = True,
) -> dict[str, Any]:
    """Runs `graph.run` on each chunk of a batch, and returns a dict of lazy Dask arrays.

    Feeds that are Dask arrays are split along `batch_axis`, and each chunk gets the other feeds
    whole. Every output must have that axis too, and the graph must treat each example in the batch
    independently. A run that needs a random node, or assigns a variable, is refused.
    """
    if not isinstance(graph, Graph):
        raise InvalidTypeError(f"run takes a Graph, got {type(graph).__name__}")
    if not isinstance(feeds, Mapping):
        raise InvalidTypeError(f"feeds are a dict from name to array, got {type(feeds).__name__}")
    if not isinstance(batch_axis, int | np.integer):
        raise InvalidTypeError(f"batch_axis is an integer, got {batch_axis!r}")
    session = graph._session
    batched = {name: x for name, x in feeds.items() if isinstance(x, da.Array) and x.ndim}
    if not batched:
        raise InvalidValueError("no feed is a Dask array, so there is no batch to split")
    others = {
        name: x.compute() if isinstance(x, da.Array) else x
        for name, x in feeds.items()
        if name not in batched
    }
    if not isinstance(outputs, Iterable | None):
        raise InvalidTypeError(f"outputs are a list of names, got {outputs!r}")
    fetches = session.default_outputs
    if outputs is not None:
        names = [outputs] if isinstance(outputs, str) else outputs
        fetches = {name: session.dataflow.resolve(name) for name in names}
    fed = {name: session.dataflow.resolve(name, feeding=True) for name in feeds}
    outline = make_outline(session.dataflow, list(fed.values()), list(fetches.values()))
    _require_repeatable(outline)

    grid, operands, sizes = _split_batch(graph, batched, fed, batch_axis)
    runner = _ChunkRunner(tuple(batched), tuple(fetches), batch_axis, device, optimize)
    platform = platform_for(device, list(feeds.values()))
    specs = list(
        _output_specs(runner, _specs_by_batch_size(graph, outline, runner, operands, others, sizes))
    )
    runner = replace(runner, device=platform.name, specs=tuple(specs))

    # One task unpickles the graph, so a worker fetches it once and keeps its plans.
    pickled = pickle.dumps((graph, others), pickle.HIGHEST_PROTOCOL)
    key = f"load_graph-{tokenize(pickled)}"
    name = f"run_graph-{tokenize(key, runner, [each.array.name for each in operands])}"
    layer = map_grid(name, runner, grid, operands, shared=lambda block: key)
    layer.tasks[key] = Task(key, pickle.loads, pickled)
    results = [(spec, _batch_axes(spec.rank or 0, batch_axis)) for spec in specs]
    return dict(zip(fetches, as_arrays(layer, grid, results, platform), strict=True))


def _batch_axes(rank: int, batch_axis: int) -> tuple[int | None, ...]:
    """Returns the `grids.Axes` of an array that is split only along its batch axis.

    The entry for the batch axis is 0, the grid's only axis. Every other entry is None.
    """
    batch = shapes.normalize_axis(batch_axis, rank, "batch_axis")
    return tuple(0 if axis == batch else None for axis in range(rank))


def _require_repeatable(outline: Outline) -> None:
    """Raises if the run needs a node that is random or changes state."""
    for name, node in with_nested(outline.dataflow, outline.order):
        op = find_op(node.op)
        # An op that takes a key would draw the same numbers for every chunk.
        is_random = op.random or op.traits & (Trait.RANDOM_MASK | Trait.RANDOM_BY_KEY)
        if is_random and node.arguments.get("training", True):
            raise UnsupportedError(
                f"node {name!r} ({op.name}) is random, and its numbers would depend on the chunks; "
                "draw them with sdops.dask.execute and feed them in its place"
            )
        if Trait.WRITES_STATE in op.traits:
            raise UnsupportedError(
                f"node {name!r} ({op.name}) changes state, which workers do not share"
            )


def _split_batch(
    graph: Graph, batched: dict[str, Any], fed: dict[str, Ref], batch_axis: int
) -> tuple[Grid, list[Operand], list[int]]:
    """Returns the batch's grid, the feeds rechunked to it, and batch sizes to infer shapes for.

    If the graph declares a fixed batch size, a batch of known size is cut into chunks of that size.
    """
    operands, batch, declared = [], (None,), None
    for name, array in batched.items():
        try:
            operands.append(Operand(name, array, _batch_axes(array.ndim, batch_axis)))
            own = ((spec_of(array).shape or ())[batch_axis],)
            batch = shapes.merge("the sizes of the feeds' batches", batch, own)  # type: ignore[assignment]
        except Exception as error:
            raise_within(f"feed {name!r}", error)
        spec = graph._session.dataflow.inputs.get(fed[name].node)
        if spec is not None and spec.shape is not None and spec.rank == array.ndim:
            declared = declared or spec.shape[batch_axis]
    size = math.nan if batch[0] is None else batch[0]
    if declared and size % declared > 0:
        raise InvalidValueError(
            f"the graph takes batches of {declared}, which do not divide {size}"
        )
    chunks = declared if declared and batch[0] else None
    grid = choose_grid((size,), operands[0].array.dtype, operands, chunks)
    largest = max((each for each in grid[0] if each > 0), default=2)
    # Shapes are inferred for two batch sizes, to tell the batch axis from another axis that happens
    # to have the same length.
    sizes = [declared] if declared else [largest, largest + 1]
    return grid, [fit_to_grid(each, grid) for each in operands], sizes


@dataclass(frozen=True)
class _ChunkRunner:
    """The task that runs a graph on one chunk of the batch, and checks the outputs' shapes."""

    feeds: tuple[str, ...]
    outputs: tuple[str, ...]
    batch_axis: int
    device: str | None
    optimize: bool
    # The expected outputs. A size of None is the batch size, or is known only after a run.
    specs: tuple[Spec, ...] = ()

    def run(self, graph: Graph, others: dict[str, Any], chunks: Iterable[Any]) -> list[Any]:
        """Returns the graph's outputs for a chunk of each batched feed and the `others` whole."""
        feeds = others | dict(zip(self.feeds, chunks, strict=True))
        found = graph.run(feeds, self.outputs, device=self.device, optimize=self.optimize)
        return list(found.values())

    def __call__(self, block: Block, *chunks_and_graph: Any) -> list[Any]:
        *chunks, (graph, others) = chunks_and_graph
        size, start = chunks[0].shape[self.batch_axis], block.origin[0]
        try:
            results = self.run(graph, others, chunks)
            for name, result, spec in zip(self.outputs, results, self.specs, strict=True):
                _require_batch_axis(name, _result_spec(result), self.batch_axis, size)
                if not compatible(result.shape, spec.shape):
                    raise InvalidValueError(f"output {name!r} is {Spec.of(result)}, not {spec}")
            return results
        except Exception as error:
            place = f"chunk {block.number[0]}" if math.isnan(start) else f"[{start}:{start + size}]"
            raise_within(f"in {place} of the batch", error)


def _result_spec(result: Any) -> Spec:
    """Returns the Spec of a run's result, or UNKNOWN if the result is not an array."""
    return Spec.of(result) if hasattr(result, "shape") else UNKNOWN


def _require_batch_axis(name: str, spec: Spec, batch_axis: int, size: int) -> None:
    """Raises unless the output is an array whose batch axis has length `size` or is unknown."""
    shape = spec.shape or ()
    has_axis = spec.kind == "array" and -len(shape) <= batch_axis < len(shape)
    if not has_axis or shape[batch_axis] not in (size, None):
        raise UnsupportedError(
            f"output {name!r} cannot be split along axis {batch_axis}: for a batch of {size} it is "
            f"{spec}"
        )


def _infer_outputs(outline: Outline, fed: Mapping[Ref, Spec]) -> list[Spec]:
    """Returns the inferred Specs of the outputs, treating each fed tensor as a graph input."""
    inputs = {f"(fed) {ref}": spec for ref, spec in fed.items()}

    def source(ref: Any) -> Any:
        return Ref(f"(fed) {ref}") if ref in fed else ref

    whole, nodes = outline.dataflow, {}
    for name in outline.order:
        node = whole.nodes[name]
        named = {key: source(ref) for key, ref in node.keyword_inputs.items()}
        positional = tuple(map(source, node.inputs))
        nodes[name] = replace(node, inputs=positional, keyword_inputs=named, after=())
    known = infer_dataflow(Dataflow(inputs, whole.constants, nodes, variables=whole.variables))
    return [inferred_spec(source(ref), known) for ref in outline.fetched]


def _feed_spec(graph: Graph, operand: Operand, size: int) -> tuple[Ref, Spec]:
    """Returns the tensor that a feed replaces, and the Spec of a chunk with batch size `size`.

    Raises if the graph cannot take the feed's dtype or the chunk's shape.
    """
    name, array, axes = operand
    session = graph._session
    ref = session.dataflow.resolve(name, feeding=True)
    pairs = zip(axes, spec_of(array).shape or (), strict=True)
    shape = tuple(own if axis is None else size for axis, own in pairs)
    dtype = (session.spec(ref) or array).dtype
    try:
        convert(np.empty(0, array.dtype), dtype)
        declared = session.dataflow.inputs.get(ref.node)
        if declared is not None and not compatible(shape, declared.shape):
            expected, got = format_shape(declared.shape), format_shape(shape)
            raise InvalidValueError(f"expected shape {expected}, got chunks of {got}")
    except Exception as error:
        raise_within(f"feed {name!r}", error)
    return ref, Spec(shape, dtype)


def _specs_by_batch_size(
    graph: Graph,
    outline: Outline,
    runner: _ChunkRunner,
    operands: list[Operand],
    others: dict[str, Any],
    sizes: list[int],
) -> dict[int, list[Spec]]:
    """Returns the outputs' Specs for each batch size in `sizes` at which they can be inferred.

    If inference fails for the first size, the graph is run on the first non-empty chunk instead.
    """
    whole = {x.ref: Spec.of(x.read(others[x.name])) for x in graph._session.feeds(others)}
    specs_by_size = {}
    for size in sizes:
        specs = _infer_outputs(outline, whole | dict(_feed_spec(graph, x, size) for x in operands))
        if all(spec.shape is not None for spec in specs):
            specs_by_size[size] = specs
    if sizes[0] in specs_by_size:
        return specs_by_size
    first = next((at for at, n in enumerate(operands[0].array.chunks[runner.batch_axis]) if n), 0)
    blocks = [x.blocks[tuple(0 if a is None else first for a in axes)] for _, x, axes in operands]
    chunks = dask.compute(*blocks)
    results = runner.run(graph, others, chunks)
    return {chunks[0].shape[runner.batch_axis]: list(map(_result_spec, results))}


def _output_specs(runner: _ChunkRunner, specs_by_size: dict[int, list[Spec]]) -> Iterator[Spec]:
    """Yields each output's Spec, with None for the size of the batch axis.

    Raises if an output has no batch axis, or if another of its axes depends on the batch size.
    """
    for name, *found in zip(runner.outputs, *specs_by_size.values(), strict=True):
        for spec, size in zip(found, specs_by_size, strict=True):
            _require_batch_axis(name, spec, runner.batch_axis, size)
        batch = runner.batch_axis % found[0].rank
        forms = {with_size(spec.shape, batch, None) for spec in found}
        if len(forms) > 1:
            raise UnsupportedError(
                f"output {name!r} cannot be split: its other axes follow the size of the batch, as "
                f"in {format_shape(found[0].shape)} and {format_shape(found[-1].shape)}"
            )
        yield Spec(forms.pop(), found[0].dtype)
