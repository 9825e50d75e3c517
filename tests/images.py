"""Small image files."""

import io

import numpy as np
from PIL import Image


def pixels(height=19, width=26):
    """RGBA gradients with some noise, so that every step of a decoder matters."""
    rows, columns = np.indices((height, width))
    smooth = np.stack([9 * rows, 7 * columns, 5 * (rows + columns), 255 - 6 * rows], -1)
    return (smooth + np.random.default_rng(0).integers(0, 60, smooth.shape)).astype(np.uint8)


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def image_file(kind, mode="RGB", size=(19, 26), **options):
    if mode == "I;16":
        return encoded(Image.fromarray(pixels(*size)[..., 0] * np.uint16(251)), kind)
    return encoded(Image.fromarray(pixels(*size)).convert(mode), kind, **options)


def animation():
    first, second = (Image.fromarray(pixels()[::step, :, :3]) for step in (1, -1))
    return encoded(first, "GIF", save_all=True, append_images=[second])
