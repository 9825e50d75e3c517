"""The compiler's entry point: from a region's nodes to the operations and programs to run."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from sdops.compiler import passes
from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.ir_builder import IRBuilder
from sdops.compiler.options import Options
from sdops.compiler.partition import CompiledProgram, partition
from sdops.compiler.region import Region
from sdops.compiler.size_code import SizeTable
from sdops.core.errors import raise_within
from sdops.core.spec import Spec
from sdops.graph.dataflow import Ref


class Compiled(NamedTuple):
    """What to run for a region, or for its part up to a size that depends on data."""

    steps: Sequence[CompiledProgram | Operation]
    # The tensors for the region's inputs.
    given: list[Tensor]
    # The fetched tensors or, if there is a `rest`, its inputs.
    results: list[Tensor]
    rest: Region | None
    sizes: SizeTable


def compile_region(
    region: Region,
    inputs: Mapping[Ref, Spec],
    options: Options,
    constant_cache: MutableMapping[Any, Any],
    *,
    may_stop: bool,
) -> Compiled:
    """Compiles a region for inputs with these Specs, whose sizes and values may be symbolic.

    With `may_stop`, it leaves for later the nodes whose sizes depend on data.
    """
    ir = IRGraph(folds="fold_constants" in options.passes)
    given = {
        ref: ir.known(spec.value, spec.dtype)
        if spec.kind == "array" and spec.value is not None
        else Tensor(ir, spec)
        for ref, spec in inputs.items()
    }
    builder = IRBuilder(ir, region, given, options, constant_cache)
    ir.results, rest = (
        builder.add_while_sizes_are_known() if may_stop else (builder.add_all(), None)
    )
    ir.remove_dead_operations()
    ir.context, sizes, backend = "", SizeTable(), options.compiler
    try:
        passes.simplify(ir, options)
        steps: Sequence[CompiledProgram | Operation] = ir.operations
        if backend is not None and backend.is_worth_compiling(ir.operations):
            passes.prepare_to_compile(ir, options)
            steps = partition(ir, backend, sizes)
    except Exception as error:
        raise_within("optimising the graph", error)
    return Compiled(steps, list(given.values()), ir.results, rest, sizes)
