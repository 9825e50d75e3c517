"""The op that decodes image files, through Pillow."""

import io
from typing import Any, Literal

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.critical import critical_section, lazy_import
from sdops.core.dtypes import DType
from sdops.core.errors import (
    InvalidValueError,
    MissingExtraError,
    SdopsError,
    UnsupportedError,
    shown,
)
from sdops.core.limits import require_array_limit
from sdops.core.spec import Spec
from sdops.declarable.image._jpeg import decode_jpeg
from sdops.declarable.text._strings import Text
from sdops.registry.catalog import declare

# Pillow has further formats, of which some start other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "JPEG2000", "PPM")
_UINT8: DType = np.dtype("uint8")
# libpng's weights of red, green and blue in gray, in units of 2**-15.
_GRAY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)
# Where a PNG file has its bits per sample and its colour type.
_PNG_DEPTH, _PNG_COLOR_TYPE = 24, 25


@declare(data_dependent=True)
def decode_image(
    contents: Text,
    *,
    channels: int = 0,
    dtype: DType = _UINT8,
    frames: Literal["first", "of_gif", "all"] = "first",
    shrink: int = 1,
    fast_dct: bool = False,
    smooth_chroma: bool = True,
) -> Spec:
    """The pixels, as [height, width, channels], of the image file whose bytes are in `contents`.

    It is a JPEG, PNG, GIF, BMP, WebP, TIFF, JPEG 2000 or PNM file, and needs `sdops[image]`.
    `channels` is 1 for gray, 3 for RGB, 4 for RGBA, or 0 for what the file has. `dtype` is uint8,
    uint16, or float32 from 0 to 1. With `frames` "all", the output has a first axis of frames, and
    with "of_gif" only for a GIF. An EXIF orientation is ignored.

    The rest apply to JPEG. `shrink` divides its sizes by 1, 2, 4 or 8. `fast_dct` chooses libjpeg's
    less exact transform, and `smooth_chroma` interpolates colours that are stored more coarsely.
    """
    shapes.with_rank("contents", contents, 0)
    dtypes.require("dtype", dtype, ("uint8", "uint16", "float32"))
    if channels not in (0, 1, 3, 4):
        raise InvalidValueError(f"channels must be 0, 1, 3 or 4, got {channels}")
    if shrink not in (1, 2, 4, 8):
        raise InvalidValueError(f"shrink must be 1, 2, 4 or 8, got {shrink}")
    rank = 4 if frames == "all" else 3
    return Spec(None if frames == "of_gif" else (*[None] * (rank - 1), channels or None), dtype)


def _opened(data: bytes) -> Any:
    """Returns Pillow's image for a file, of which only the header has been read."""
    try:
        pillow = lazy_import("PIL.Image")
    except ImportError:
        raise MissingExtraError(
            "decoding images needs Pillow: pip install 'sdops[image]'"
        ) from None
    try:
        with critical_section():  # Pillow imports a format's module when it first needs it.
            return pillow.open(io.BytesIO(data), formats=_FORMATS)
    except pillow.UnidentifiedImageError:
        raise InvalidValueError(
            f"contents must be the bytes of an image file, such as JPEG or PNG, got {shown(data)}"
        ) from None


def _pixels(image: Any, channels: int) -> Array:
    """Returns a frame of a file that is not JPEG, in 8 or 16 bits, with any alpha channel."""
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.uint16)
    is_keyed = "transparency" in image.info and image.format != "GIF"
    has_alpha = "A" in image.mode or (is_keyed and (image.mode == "P" or channels == 4))
    return np.asarray(image.convert(("L" if image.mode[0] in "1L" else "RGB") + "A" * has_alpha))


def _with_channels(pixels: Array, channels: int) -> Any:
    pixels = np.atleast_3d(pixels)
    if channels in (0, pixels.shape[-1]):
        return pixels
    color, alpha = np.split(pixels, [3 if pixels.shape[-1] > 2 else 1], -1)
    if channels == 1 and color.shape[-1] == 3:
        return (color @ _GRAY_WEIGHTS >> 15).astype(pixels.dtype)[..., None]
    converted = np.full((*pixels.shape[:2], channels), np.iinfo(pixels.dtype).max, pixels.dtype)
    converted[..., :3] = color
    if alpha.size:
        converted[..., 3:] = alpha
    return converted


def _in_dtype(pixels: Array, dtype: DType, is_png: bool) -> Array:
    """Scales pixels to the range of `dtype`, with TensorFlow's rounding."""
    if is_png and pixels.dtype == _UINT8 != dtype:
        pixels = pixels * np.uint16(257)
    if dtype.kind == "f":
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    if pixels.dtype == dtype:
        return pixels
    return (pixels >> 8).astype(dtype) if dtype == _UINT8 else pixels * np.uint16(256)


@decode_image.body
def _decode_image(
    contents: Array, *, channels: int, dtype: DType, frames: str, shrink: int, **jpeg: bool
) -> Array:
    data, decoded = contents.item(), []
    try:
        image = _opened(data)
        is_png = image.format == "PNG"
        if is_png and dtype != _UINT8 and data[_PNG_DEPTH] == 16 and data[_PNG_COLOR_TYPE]:
            raise UnsupportedError("a PNG with 16-bit colour or alpha can be decoded only as uint8")
        has_frames = frames == "all" or (frames == "of_gif" and image.format == "GIF")
        count = getattr(image, "n_frames", 1) if has_frames else 1
        for frame in range(count):
            image.seek(frame)
            # Pillow holds 4 bytes for each pixel.
            require_array_limit((count, image.height, image.width, 4), dtype)
            if image.format in ("JPEG", "MPO"):
                fast, smooth = jpeg["fast_dct"], jpeg["smooth_chroma"]
                pixels = decode_jpeg(
                    image, gray=channels == 1, shrink=shrink, fast=fast, smooth=smooth
                )
            else:
                pixels = _pixels(image, channels)
            wanted = channels or 3 * (image.format == "GIF")
            decoded.append(_in_dtype(_with_channels(pixels, wanted), dtype, is_png))
        return np.stack(decoded) if has_frames else decoded[0]
    except (SdopsError, MemoryError):
        raise
    except Exception as error:  # Pillow reports a damaged file by errors of many types.
        raise InvalidValueError(f"the image cannot be decoded: {error}") from error
