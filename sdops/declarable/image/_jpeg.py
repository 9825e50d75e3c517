"""Decoding JPEG with libjpeg's fast inverse DCT and its smooth upsampling of colour together.

That is TensorFlow's default. Pillow offers the fast DCT only with blocky upsampling, so the smooth
kind, and the conversion to RGB that follows it, are done here with libjpeg's integer arithmetic.
"""

from typing import Any

import numpy as np

from sdops.core.arrays import Array


def decode_jpeg(image: Any, *, gray: bool, shrink: int, fast: bool, smooth: bool) -> Array:
    """Returns the pixels of a JPEG image that Pillow has opened, as gray or RGB."""
    steps = _chroma_steps(image) if fast and smooth and shrink == 1 and not gray else None
    sizes = [max(size // shrink, 1) for size in image.size]
    image.draft("L" if gray else "YCbCr" if steps else None, sizes if shrink > 1 else None)
    scale, _ = image.decoderconfig
    # A shrunken image comes from other DCTs, which have no fast form.
    image.decoderconfig = scale, int(not smooth or (fast and shrink == 1))
    if not steps:
        return np.asarray(image.convert("L" if gray or image.mode == "L" else "RGB"))
    luma, *chroma = (np.asarray(plane) for plane in image.split())
    height, width = luma.shape
    blue, red = (
        _upsampled(plane[:: steps[0], :: steps[1]], *steps)[:height, :width].astype(np.int32) - 128
        for plane in chroma
    )
    # The weights are those of ITU-R BT.601, in units of 2**-16.
    differences = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
    planes = [(luma + (each + 2**15 >> 16)).clip(0, 255).astype(np.uint8) for each in differences]
    return np.stack(planes, -1)


def _chroma_steps(image: Any) -> tuple[int, int] | None:
    """Returns how many rows and columns share a colour, if libjpeg would smooth between them."""
    if image.mode != "RGB" or image.info.get("adobe_transform") == 0 or len(image.layer) != 3:
        return None
    luma, *chroma = ((rows, columns) for _, columns, rows, _ in image.layer)
    is_common = luma in ((1, 2), (2, 1), (2, 2)) and chroma == [(1, 1)] * 2
    return luma if is_common and (luma[1] == 1 or image.width > 4) else None


def _blended(x: Array, axis: int, biases: tuple[int, int]) -> Array:
    """Doubles an axis. Each new sample is 3 times the nearest old one, plus the next nearest."""
    x = np.moveaxis(x, axis, 0)
    edged, nearest = np.concatenate([x[:1], x, x[-1:]]), 3 * x
    shape = (2 * len(x), x.shape[1])
    doubled = np.empty(shape, x.dtype, order="F" if axis else "C")
    doubled[0::2], doubled[1::2] = nearest + edged[:-2] + biases[0], nearest + edged[2:] + biases[1]
    return np.moveaxis(doubled, 0, axis)


def _upsampled(plane: Array, rows: int, columns: int) -> Array:
    wide = plane.astype(np.int16)
    if rows == columns:
        return _blended(_blended(wide, 0, (0, 0)), 1, (8, 7)) >> 4
    return _blended(wide, int(columns == 2), (1, 2)) >> 2
