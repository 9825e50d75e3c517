"""The graph optimisation passes, in the order in which they run."""

import os
from collections.abc import Callable, Iterable
from functools import partial

from sdops.compiler.ir import IRGraph
from sdops.compiler.options import Options
from sdops.compiler.passes import (
    backward,
    decomposition,
    group_norm,
    narrow_weights,
    quantization,
    recognition,
    scheduling,
    simplification,
)
from sdops.compiler.passes.fusion import fuse
from sdops.core.errors import unknown_name

REWRITES: tuple[Callable[[IRGraph], None], ...] = (
    simplification.skip_identities,
    simplification.merge_duplicates,
    recognition.recognise_layer_norm,
    recognition.recognise_gelu,
    recognition.recognise_softmax,
    decomposition.fold_batch_norm,
    simplification.fold_padding,
    quantization.move_quantized_values,
    quantization.find_integer_products,
    narrow_weights.pack_narrow_weights,
)
# These run only if the graph will be compiled, since they help nothing else.
REWRITES_BEFORE_COMPILING: tuple[Callable[[IRGraph], None], ...] = (
    scheduling.order_results,
    backward.unfold_gradients,
    backward.reuse_activations,
    decomposition.unfold_arithmetic,
    decomposition.unfold_einsum,
    group_norm.unflatten_group_norm,
)
NAMES = (
    # These apply as the IR is built.
    "symbolic_sizes",
    "fold_constants",
    "widen_16_bit_floats",
    "expand_composites",
    "inline_branches",
    "compile_loops",
    *(each.__name__ for each in (*REWRITES, *REWRITES_BEFORE_COMPILING)),
    "fuse",
    "compile",
)
_VARIABLE = "SDOPS_SKIP_PASSES"
# Returns the variable's raw value, for a cache key. `os.environ.get` would take a tenth of a small
# graph's run.
skip_setting = partial(os.environ._data.get, os.environ.encodekey(_VARIABLE))  # type: ignore[attr-defined]


def enabled_passes(optimize: bool) -> frozenset[str]:
    """Returns the names of the passes to run, without those that SDOPS_SKIP_PASSES lists."""
    skipped = os.environ.get(_VARIABLE, "").replace(",", " ").split()
    for name in skipped:
        if name not in (*NAMES, "all"):
            raise unknown_name("pass", name, NAMES).within(_VARIABLE)
    return frozenset(NAMES if optimize and "all" not in skipped else ()).difference(skipped)


def _apply(rewrites: Iterable[Callable[[IRGraph], None]], ir: IRGraph, options: Options) -> None:
    for rewrite in rewrites:
        if options.enables(rewrite.__name__):
            rewrite(ir)


def simplify(ir: IRGraph, options: Options) -> None:
    """Runs the enabled passes that help however the operations are run."""
    _apply(REWRITES, ir, options)
    quantization.fold_remaining_tables(ir)


def prepare_to_compile(ir: IRGraph, options: Options) -> None:
    """Runs the enabled passes that shape the operations for the backend's kernels."""
    assert options.backend is not None
    _apply(REWRITES_BEFORE_COMPILING, ir, options)
    if "fuse" in options.passes:
        fuse(ir, options.backend)
