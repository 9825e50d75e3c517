"""Packing the right matrices of a product into panels, each a few vectors wide."""

import math
from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.views import View, merged_axes
from sdops.core.arrays import Array
from sdops.core.constant import Constant
from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.common.staged.stages import Stages, copy
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, ceil_div, maximum, minimum, transpose
from sdops.helpers.cpu.staged.pointwise import UNIT, offset_of, unravel
from sdops.helpers.cpu.staged.stages import Stage

# A matrix of at most this size is read in place.
_UNPACKED_BYTES = 2**15
# So is one whose number of rows varies, if they are at most this far apart.
_UNPACKED_ROW_BYTES = 2**11
_BLOCK = 8


def _pack_panels(
    first: Vector, stop: Vector, out: Memory, x: Memory, batch: Any, sizes: Any, **fixed: Any
) -> None:
    """Packs matrices whose rows or columns are contiguous. A unit of work is a few panels.

    `stride` is that of the other axis. A panel's spare columns get zeros or copies.
    """
    (depth, columns, stride, panels, unit_panels), span = sizes, fixed["span"]
    count = ceil_div(columns, span)
    for number in loop(first * unit_panels, minimum(stop * unit_panels, panels)):
        member, panel = unravel(number, [count])
        start, left, to = offset_of(member, *batch), panel * span, number * depth * span
        if not fixed["transposes"]:
            for k in loop(0, depth):
                for lane in range(0, span, _BLOCK):
                    filled = maximum(minimum(columns - left - lane, _BLOCK), 0)
                    at = start + k * stride + minimum(left + lane, columns)
                    out[to + k * span + lane] = x.load_first(at, filled, _BLOCK)
            continue
        for j in loop(0, span, _BLOCK):
            starts = [start + minimum(left + j + i, columns - 1) * stride for i in range(_BLOCK)]
            for k in loop(0, depth - (_BLOCK - 1), _BLOCK):
                for i, row in enumerate(transpose([x.load(at + k, _BLOCK) for at in starts])):
                    out[to + (k + i) * span + j] = row
            for k in loop(depth - depth % _BLOCK, depth):
                for i, at in enumerate(starts):
                    out[to + k * span + j + i] = x[at + k]


def as_stored(view: View) -> View:
    """Returns the 16-bit floats that a constant was widened from, and any other view unchanged."""
    owner = view.buffer.contents
    if not (isinstance(owner, Constant) and owner.source is not None and view.is_constant):
        return view
    return View.constant(owner.source).restrided(view.shape, view.strides, view.offset)


def pack(stages: Stages, matrices: View, span: int, split: int = -2) -> View:
    """Returns matrices [..., depth, columns] as panels [..., panels, depth, span].

    The axes from `split` up to the last form the depth. Constants are packed at once.
    """
    *batch, columns = matrices.shape
    batch, depth = batch[: len(batch) + split + 1], math.prod(matrices.shape[split:-1])
    shape = (*batch, ceil_div(columns, span), depth, span)
    if matrices.is_constant:
        return View.constant(_pack_constant(matrices, shape))
    matrices = matrices.reshaped((*batch, depth, columns)) or _merged(
        stages, matrices, (*batch, depth, columns)
    )
    *outer, down, across = matrices.strides
    transposes = not (same(across, 1) or same(columns, 1))
    if (
        not transposes
        and same(columns % span, 0)
        and _is_compact(depth, down * matrices.dtype.itemsize)
    ):
        return matrices.restrided(shape, (*outer, span, down, 1))
    if transposes and not (same(down, 1) or same(depth, 1)):
        return pack(stages, copy(stages, matrices), span)
    panels, count = View.new(shape, matrices.dtype), math.prod(shape[:-2])
    unit_panels = 1 if is_symbolic(depth) else ceil_div(UNIT, depth * span)
    sizes = depth, columns, across if transposes else down, count, unit_panels
    arguments = panels, matrices, merged_axes(batch, outer), sizes
    fixed = {"span": span, "transposes": transposes}
    stages.append(Stage(_pack_panels, ceil_div(count, unit_panels), arguments, fixed))
    return panels


def _merged(stages: Stages, view: View, shape: Any) -> View:
    merged = copy(stages, view).reshaped(shape)
    assert merged is not None
    return merged


def _is_compact(depth: int, row_bytes: int) -> bool:
    if is_symbolic(row_bytes):
        return False
    return abs(row_bytes) <= (
        _UNPACKED_ROW_BYTES if is_symbolic(depth) else _UNPACKED_BYTES // depth
    )


def _pack_constant(matrices: View, shape: tuple[int, ...]) -> Array:
    """Returns constant matrices as panels. A large constant's panels replace its array."""
    owner = matrices.buffer.contents
    shape = tuple(map(int, shape))
    key = (
        shape,
        *(tuple(map(int, x)) for x in (matrices.shape, matrices.strides, [matrices.offset])),
    )
    if isinstance(owner, Constant) and key in owner.layouts:
        kept: Array = owner.layouts[key]
        return kept
    panels, value = aligned_empty(shape, matrices.dtype), matrices.value
    assert value is not None
    panels[..., -1, :, :] = 0
    for part, panel in _panel_pairs(value, panels):
        panel[...] = part
    if isinstance(owner, Constant):
        owner.layouts[key] = panels
        size = math.prod(owner.shape) * owner.dtype.itemsize // matrices.dtype.itemsize
        if is_dense(key[1], key[2], size) and not key[3][0]:
            # The View is made anew, since one that led back to the Constant would keep it alive.
            geometry = View(None, matrices.dtype, *key[1:3])  # type: ignore[arg-type]
            owner.release(
                partial(_unpack, panels, geometry, owner.dtype, owner.shape, owner.strides)
            )
    return panels


def is_dense(shape: Any, strides: Any, size: int) -> bool:
    """True if the axes, in some order, step through exactly `size` consecutive elements."""
    reach = 1
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length > 1 and stride != reach:
            return False
        reach *= length
    return reach == size


def _panel_pairs(matrices: Array, panels: Array) -> Any:
    """Yields each panel's columns of the matrices, and its own part in the same shape."""
    span, columns = panels.shape[-1], matrices.shape[-1]
    for number, start in enumerate(range(0, columns, span)):
        part = matrices[..., start : start + span]
        yield (
            part,
            panels[..., number, :, :].reshape(*part.shape[:-1], span)[..., : columns - start],
        )


def _unpack(panels: Array, geometry: View, dtype: DType, shape: Any, strides: Any) -> Array:
    """Returns the array, of this dtype, shape and strides, that a view of was packed."""
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    array: Array = np.ndarray(shape, dtype, memory, strides=strides)
    for part, panel in _panel_pairs(geometry.within(array), panels):
        part[...] = panel
    return array
