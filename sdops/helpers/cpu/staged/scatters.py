"""Lowerings of the ops that overwrite the elements at indices, in order."""

from typing import Any

from sdops.compiler.views import View
from sdops.helpers.common.staged.indexing import picked_along, picked_slices
from sdops.helpers.common.staged.stages import Policy, Stages, copy
from sdops.helpers.cpu.staged.copies import copy_indexed
from sdops.helpers.cpu.staged.lowering import lowers


@lowers("scatter_nd_update")
def _scatter_nd_update(
    stages: Stages, ref: View, indices: View, updates: View, *, result: Any, **policy: bool
) -> View:
    out = copy(stages, ref)
    copy_indexed(stages, updates, *picked_slices(out, indices), Policy.of(**policy), scatters=True)
    return out


@lowers("scatter_elements")
def _scatter_elements(
    stages: Stages,
    ref: View,
    indices: View,
    updates: View,
    *,
    axis: int,
    combine: str,
    result: Any,
    **policy: bool,
) -> View | None:
    if combine != "update":
        return None
    out = copy(stages, ref)
    target, picks = picked_along(out, axis % len(ref.shape), indices, indices.shape)
    copy_indexed(stages, updates, target, picks, Policy.of(**policy), scatters=True)
    return out
