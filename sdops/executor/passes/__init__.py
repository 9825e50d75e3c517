"""The rewrites that a plan goes through, in order."""

import os
from collections.abc import Callable

from sdops.core.errors import unknown_name
from sdops.executor.draft import Draft
from sdops.executor.passes import recognising, simplifying, unfolding
from sdops.executor.passes.expansion import expand_composites

REWRITES: tuple[Callable[[Draft], None], ...] = (
    expand_composites,
    simplifying.skip_identities,
    simplifying.merge_duplicates,
    recognising.recognise_layer_norm,
    recognising.recognise_gelu,
    recognising.recognise_softmax,
    unfolding.fold_batch_norm,
    simplifying.fold_padding,
)
# These only help the compiled kernels.
FOR_KERNELS: tuple[Callable[[Draft], None], ...] = (
    unfolding.unfold_arithmetic,
    unfolding.unfold_einsum,
)
NAMES = (
    "fold_constants",
    "widen_16_bit_floats",
    *(each.__name__ for each in (*REWRITES, *FOR_KERNELS)),
    "fuse",
    "compile",
)
_VARIABLE = "SDOPS_SKIP_PASSES"


def chosen(optimize: bool) -> frozenset[str]:
    """The passes to use, less any that the environment names."""
    skipped = os.environ.get(_VARIABLE, "").replace(",", " ").split()
    for name in skipped:
        if name not in (*NAMES, "all"):
            raise unknown_name("pass", name, NAMES).within(_VARIABLE)
    return frozenset(NAMES if optimize and "all" not in skipped else ()).difference(skipped)
