"""The numbered forms of the resizes."""

from typing import Any

from sdops.core import dtypes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable._numbered import constant_values, flattened
from sdops.declarable.image import resizing
from sdops.registry.catalog import numbered_form
from sdops.registry.op import Op

# The methods, in the order of libnd4j's codes.
_METHODS = ("linear", "nearest", "cubic", "area", "gaussian", "lanczos3", "lanczos5", "mitchell")
_FIXED_METHOD_OPS = {
    "linear": resizing.resize_bilinear,
    "nearest": resizing.resize_nearest_neighbor,
    "cubic": resizing.resize_bicubic,
    "area": resizing.resize_area,
}


def _size(op: Emit, size: Tensor, numbers: tuple[int, ...]) -> Any:
    """Returns the input `size` as a vector or, if there is none, the first two `numbers`."""
    if size is None and len(numbers) < 2:
        raise InvalidTypeError("give the size as an input, or in i_args")
    return list(numbers[:2]) if size is None else flattened(op, size)


def _declare_size_by_number(declared: Op) -> None:
    @numbered_form(declared, i_args=["*height_and_width"], b_args=declared.numbered["b_args"])
    def translation(
        op: Emit, x: Tensor, size: Tensor = None, *, height_and_width: tuple[int, ...] = ()
    ) -> Tensor:
        """The size is an input, or else two numbers."""
        return op(declared.name, x, _size(op, size, height_and_width))


for _op in _FIXED_METHOD_OPS.values():
    _declare_size_by_number(_op)


def _method(code: int | None, name: str | None, allowed: tuple[str, ...]) -> str:
    """Returns the method that a call gives by code or by name, which is "linear" by default."""
    if code is not None and name is not None:
        raise InvalidTypeError("'method' is given both by name and by number")
    if code is not None and not 0 <= code < len(allowed):
        raise InvalidValueError(f"the method's code must be 0 to {len(allowed) - 1}, got {code}")
    if name is not None and name not in allowed:
        raise InvalidValueError(f"method must be one of {list(allowed)}, got {name!r}")
    return name or allowed[code or 0]


def _with_aspect_ratio(op: Emit, x: Tensor, size: Any) -> Tensor:
    """Returns the height in `size`, and the width, rounded up, that keeps x's proportions."""
    height = op("cast", size, dtype=dtypes.INT64)[0]
    old_height = op("maximum", size_along(op, x, -3), 1)
    return op("stack", height, (height * size_along(op, x, -2) + old_height - 1) // old_height)


@numbered_form(
    resizing.resize, i_args=["method_code"], b_args=["preserve_aspect_ratio", "antialias"]
)
def _image_resize(
    op: Emit,
    x: Tensor,
    size: Tensor = None,
    *,
    method_code: int | None = None,
    preserve_aspect_ratio: bool | None = None,
    method: str | None = None,
    antialias: bool = False,
) -> Tensor:
    """The codes 0 to 7 are linear, nearest, cubic, area, gaussian, lanczos3, lanczos5 and mitchell.
    Filters leave out what is beyond `x`, and all but nearest give float32. `preserve_aspect_ratio`
    sets the width from the height.
    """
    size = flattened(op, size)
    if method_code is None and preserve_aspect_ratio is None:
        return op("resize", x, size, method=method or "linear", antialias=antialias)
    method = _method(method_code, method, _METHODS)
    if preserve_aspect_ratio:
        size = _with_aspect_ratio(op, x, size)
    if method == "nearest":
        return op("resize_nearest_neighbor", x, size, half_pixel_centers=True)
    if method == "area":
        return op("resize_area", x, size, dtype=dtypes.FLOAT32)
    if method == "cubic" and not antialias:
        return op("resize_bicubic", x, size, half_pixel_centers=True, dtype=dtypes.FLOAT32)
    filtering = {"method": method, "antialias": antialias, "exclude_outside": True}
    return op("resize", x, size, dtype=dtypes.FLOAT32, **filtering)


@numbered_form(
    resizing.resize,
    "resize_images",
    i_args=["*size_and_code"],
    b_args=["align_corners", "preserve_aspect_ratio"],
)
def _resize_images(
    op: Emit,
    x: Tensor,
    size: Tensor = None,
    method_code: Tensor = None,
    *,
    size_and_code: tuple[int, ...] = (),
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    method: str | None = None,
) -> Tensor:
    """The codes 0 to 3 choose `resize_bilinear`, `resize_nearest_neighbor`, `resize_bicubic` or
    `resize_area`, and the result is float32. The numbers are the height, the width and the code,
    less those that are inputs.
    """
    codes = size_and_code[2:] if size is None else size_and_code
    if method_code is not None:
        codes = tuple(map(int, constant_values("method_code", method_code)))
    if len(codes) > 1:
        raise InvalidValueError(f"there must be one code for the method, got {list(codes)}")
    method = _method(codes[0] if codes else None, method, tuple(_FIXED_METHOD_OPS))
    size = _size(op, size, size_and_code)
    if preserve_aspect_ratio:
        size = _with_aspect_ratio(op, x, size)
    y = op(_FIXED_METHOD_OPS[method].name, x, size, align_corners=align_corners)
    return y if y.dtype == dtypes.FLOAT32 else op("cast", y, dtype=dtypes.FLOAT32)
