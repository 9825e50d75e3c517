"""The graph optimisation passes, in the order in which they run."""

import os
from collections.abc import Callable

from sdops.core.errors import unknown_name
from sdops.executor.ir import IRGraph
from sdops.executor.passes import decomposition, recognition, simplification
from sdops.executor.passes.expansion import expand_composites

REWRITES: tuple[Callable[[IRGraph], None], ...] = (
    expand_composites,
    simplification.skip_identities,
    simplification.merge_duplicates,
    recognition.recognise_layer_norm,
    recognition.recognise_gelu,
    recognition.recognise_softmax,
    decomposition.fold_batch_norm,
    simplification.fold_padding,
)
# These run only if the graph will be compiled, since they help nothing else.
REWRITES_BEFORE_COMPILING: tuple[Callable[[IRGraph], None], ...] = (
    decomposition.unfold_arithmetic,
    decomposition.unfold_einsum,
)
NAMES = (
    "fold_constants",
    "widen_16_bit_floats",
    *(each.__name__ for each in (*REWRITES, *REWRITES_BEFORE_COMPILING)),
    "fuse",
    "compile",
)
_VARIABLE = "SDOPS_SKIP_PASSES"


def enabled_passes(optimize: bool) -> frozenset[str]:
    """Returns the names of the passes to run, without those that SDOPS_SKIP_PASSES lists."""
    skipped = os.environ.get(_VARIABLE, "").replace(",", " ").split()
    for name in skipped:
        if name not in (*NAMES, "all"):
            raise unknown_name("pass", name, NAMES).within(_VARIABLE)
    return frozenset(NAMES if optimize and "all" not in skipped else ()).difference(skipped)
