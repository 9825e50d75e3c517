import itertools
import math
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from sdops.core import dtypes
from tests.ops.backward import backward_case, by_unit_steps
from tests.ops.case import Call, Case

X = np.arange(12, dtype=np.float32).reshape(1, 3, 4, 1)
DTYPES = (*dtypes.FLOATS, "uint8", "int32")
HALF = Fraction(1, 2)
ROUNDINGS = {
    "half_up": lambda at: math.floor(at + HALF),
    "half_down": lambda at: math.ceil(at - HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


def weight(method, d, a):
    if method == "cubic":
        far = a * (d**3 - 5 * d**2 + 8 * d - 4) * (d < 2)
        return (a + 2) * d**3 - (a + 3) * d**2 + 1 if d < 1 else far
    if method == "mitchell":
        far = (-7 / 3 * d**3 + 12 * d**2 - 20 * d + 32 / 3) / 6 * (d < 2)
        return (7 * d**3 - 12 * d**2 + 16 / 3) / 6 if d < 1 else far
    if method.startswith("lanczos"):
        lobes = int(method[-1])
        return np.sinc(d) * np.sinc(d / lobes) * (d < lobes)
    return {
        "linear": max(1 - d, 0),
        "gaussian": math.exp(-(d**2) / (2 * 0.5**2)) * (d < 1.5),
        "box": 1 if d < 0.5 else 0.5 if d == 0.5 else 0,
    }[method]


def filter_row(at, n, method, stretch=1, exclude_outside=False, cubic_coefficient=-0.5):
    row = np.zeros(n)
    for source in range(n) if exclude_outside else range(-30, n + 30):
        distance = float(abs(source - at) / stretch)
        row[min(max(source, 0), n - 1)] += weight(method, distance, cubic_coefficient)
    return row / row.sum()


def area_row(low, high, n):
    row = np.zeros(n)
    for source in range(n + 30):
        row[min(source, n - 1)] += max(min(high, source + 1) - max(low, source), 0)
    return row / row.sum()


def position(i, n, new, scale, coordinates):
    centred = (i + HALF) / scale - HALF
    return {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + n * HALF * (1 - new / (n * scale)),
        "half_pixel_or_first": centred if new > 1 else 0,
        "align_corners": i * (n - 1) / (n * scale - 1) if n * scale > 1 else 0,
        "asymmetric": i / scale,
    }[coordinates]


def by_rows(x, axis, rows):
    matrix = np.reshape(rows, (len(rows), x.shape[axis]))
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def blended(y, x, dtype):
    dtype = dtypes.as_dtype(dtype or (x.dtype if dtypes.is_float(x.dtype) else "float32"))
    if dtypes.is_integer(dtype):
        y = np.clip(np.rint(y), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return y.astype(dtype)


def resize(x, size=None, scales=None, region=None, axes=None, method="linear", **options):
    coordinates, dtype = options.pop("coordinates", "half_pixel"), options.pop("dtype", None)
    antialias, fill = options.pop("antialias", False), options.pop("fill_value", 0)
    count = len(scales if size is None else size)
    axes = axes or (range(count) if count == x.ndim else range(-1 - count, -1))
    y, inside = x.astype(float), np.ones(x.shape)
    for entry, axis in enumerate(axes):
        n = x.shape[axis]
        scale = Fraction(int(size[entry]), n) if scales is None else Fraction(float(scales[entry]))
        new, rows, within = math.floor(n * scale) if size is None else int(size[entry]), [], []
        for i in range(new):
            at = position(i, n, new, scale, coordinates)
            if region is not None:
                start, end = map(Fraction, region[entry::count].tolist())
                at = (n - 1) * (start + (end - start) * (Fraction(i, new - 1) if new > 1 else HALF))
            within.append(np.eye(n)[0] * (region is None or 0 <= at <= n - 1))
            if method == "nearest":
                nearest = ROUNDINGS[options.get("rounding", "half_up")](at)
                rows.append(np.eye(n)[min(max(nearest, 0), n - 1)])
            elif method == "area":
                rows.append(area_row(i / scale, (i + 1) / scale, n))
            else:
                stretch = max(1 / scale, 1) if antialias else 1
                rows.append(filter_row(at, n, method, stretch, **options))
        y, inside = by_rows(y, axis, rows), by_rows(inside, axis, within)
    y = np.where(inside, y, fill)
    return y.astype(x.dtype) if method == "nearest" else blended(y, x, dtype)


def resize_samples(make):
    x, size = make(2, 7, 4, 2), np.array([3, 10])
    for method in (
        "area",
        "linear",
        "cubic",
        "mitchell",
        "lanczos1",
        "lanczos5",
        "gaussian",
        "box",
    ):
        yield Call(x, size, method=method, antialias=True, exclude_outside=len(method) > 6)
    yield Call(x, size, method="cubic", cubic_coefficient=-0.75)
    for coordinates in ("half_pixel_symmetric", "align_corners", "asymmetric"):
        yield Call(x, scales=np.float32([1.625, 0.625]), axes=(-2, 1), coordinates=coordinates)
    yield Call(x, np.array([1, 3]), coordinates="half_pixel_or_first")
    yield Call(x, np.array([12, 3]), scales=np.float32([1.625, 0.625]))
    for rounding, coordinates in itertools.product(ROUNDINGS, ("half_pixel", "asymmetric")):
        yield Call(
            make(4, 3),
            np.array([2, 12]),
            method="nearest",
            rounding=rounding,
            coordinates=coordinates,
        )
    for region in ([0.25, -0.5, 0.75, 1], [1, 0.5, 0, 1.5]):
        cropping = {"region": np.float32(region), "coordinates": "align_corners", "fill_value": 9}
        yield Call(x, np.array([1, 5]), **cropping)
        yield Call(x, np.array([4, 3]), method="nearest", **cropping)
    yield Call(make.array([0, 0, 255, 255, 3]), np.array([11]), method="cubic", dtype="uint8")
    yield Call(make(2, 3, 20), np.array([5]))
    yield Call(x, np.array([0, 2]))
    yield Call(make(0, 2, 1), np.array([3]))


def scale_and_translate(x, size, scales, translation, method="lanczos3", antialias=True):
    y = x.astype(float)
    for axis, new, scale, shift in zip((1, 2), size, scales, translation, strict=True):
        n, stretch = x.shape[axis], max(1 / scale, 1) if antialias else 1
        centres = [(i + 0.5 - shift) / scale for i in range(new)]
        rows = [
            filter_row(at - 0.5, n, method, stretch, True) if 0 <= at <= n else np.zeros(n)
            for at in centres
        ]
        y = by_rows(y, axis, rows)
    return blended(y, x, None)


def scale_and_translate_samples(make):
    geometry = np.array([4, 9]), np.array([0.4, 1.7]), np.array([0.3, -1.2])
    yield Call(make(2, 7, 5, 2), *geometry)
    yield Call(make(2, 7, 5, 2), *geometry, method="linear", antialias=False)
    yield Call(make(0, 7, 5, 2), *geometry)


def classic(method, x, size, align_corners=False, half_pixel_centers=False):
    if method == "area" and align_corners:
        y = x.astype(float)
        for axis, new in zip((-3, -2), size, strict=True):
            n, step = x.shape[axis], (x.shape[axis] - 1) / (new - 1)
            y = by_rows(y, axis, [area_row(i * step, (i + 1) * step, n) for i in range(new)])
        return blended(y, x, None)
    unaligned = "half_pixel" if half_pixel_centers else "asymmetric"
    options = {"coordinates": "align_corners" if align_corners else unaligned}
    if method == "nearest" and not (align_corners or half_pixel_centers):
        options["rounding"] = "floor"
    if method == "cubic":
        options["exclude_outside"] = half_pixel_centers
        options["cubic_coefficient"] = -0.5 if half_pixel_centers else -0.75
    return resize(x, size, method=method, **options)


def classic_case(op, method, flags=("align_corners", "half_pixel_centers")):
    def samples(make):
        """The steps are exact in float32."""
        yield Call(make(2, 7, 3, 2), np.array([4, 8]))
        yield Call(make(7, 4, 2), np.array([5, 9]), align_corners=True)
        yield Call(make(0, 7, 3, 2), np.array([4, 8]))
        if len(flags) > 1:
            yield Call(make(2, 7, 3, 2), np.array([4, 8]), half_pixel_centers=True)

    errors = [
        (Call(X, [2, 2, 2]), r"size must be \[height, width\], got \[2, 2, 2\]"),
        (Call(X[0, 0], [2, 2]), "x must have rank 3 or more"),
        (Call(X[:, :0], [2, 2]), r"cannot resize axis 1 of shape \[1, 0, 4, 1\] to 2"),
    ]
    if len(flags) > 1:
        errors.append((Call(X, [2, 2], b_args=[1, 1]), "exclude each other"))
    numbered = [
        (Call(X, [5, 2], b_args=[True]), Call(X, [5, 2], align_corners=True)),
        (Call(X, i_args=[5, 2]), Call(X, [5, 2])),
    ]
    return Case(op, partial(classic, method), samples, errors, numbered, DTYPES, tolerance=1)


def numbered_resizes():
    x, size = np.arange(32, dtype=np.int32).reshape(1, 4, 8, 1) ** 2 % 7, np.array([2, 16])
    filters = {0: "linear", 2: "cubic", 4: "gaussian", 5: "lanczos3", 6: "lanczos5", 7: "mitchell"}
    for code, method in filters.items():
        named = Call(x, size, method=method, antialias=True, exclude_outside=True)
        yield Call(x, size, i_args=[code], b_args=[False, True]), named, "image_resize"
    for code, method in enumerate(("linear", "nearest", "cubic", "area")):
        yield Call(x, size, i_args=[code]), classic(method, x, size, False, True), "image_resize"
        expected = classic(method, x, size).astype("float32")
        yield Call(x, i_args=[*size, code]), expected, "resize_images"
    aligned = classic("area", x, np.array([3, 6]), align_corners=True)
    yield Call(x, [3, 99], 3, b_args=[True, True]), aligned, "resize_images"
    yield Call(x, size, i_args=[], method="cubic"), Call(x, size, method="cubic")


CASES = [
    Case(
        "resize",
        reference=resize,
        samples=resize_samples,
        numbered=list(numbered_resizes()),
        dtypes=DTYPES,
        tolerance=2,
        errors=[
            (Call(X), "give size or scales"),
            (Call(X, [2, 2], i_args=[8]), "code must be 0 to 7, got 8"),
            (Call(X, [2], scales=[2.0, 2.0]), "scales must have 1 entries, got 2"),
            (Call(X, [2, -1]), "size has a negative size"),
            (Call(X, [1] * 5), "cannot resize 5 axes of x, which has rank 4"),
            (Call(X, [2, 2], axes=[1]), "axes must have 2 entries"),
            (Call(X, [2, 2], axes=[1, -3]), "axes names an axis twice"),
            (Call(X, scales=[2, np.nan]), r"scales must be finite and positive, got \[2.0, nan\]"),
            (Call(X, [2], region=[0.0, 1]), "region needs coordinates 'align_corners'"),
            (Call(X, [2], region=[0.0], coordinates="align_corners"), "region must have 2 entries"),
            (Call(X, [2], cubic_coefficient=np.inf), "cubic_coefficient must be finite"),
            (Call(X > 0, [2]), "x must be an integer or a float, got bool"),
        ],
    ),
    Case(
        "scale_and_translate",
        reference=scale_and_translate,
        samples=scale_and_translate_samples,
        dtypes=DTYPES,
        tolerance=2,
        errors=[
            (Call(X, [2, 2], [1.0, 0], [0.0, 0]), "scales must be finite and positive"),
            (Call(X, [2, 2], [1.0, 1], [np.inf, 0]), "translation must be finite"),
            (Call(X, [2, 2], [1.0], [0.0, 0]), "scales must have 2 entries, got 1"),
            (Call(X, [2], [1.0], [0.0], dtype="int32"), "dtype must be a float"),
        ],
    ),
    classic_case("resize_bilinear", "linear"),
    classic_case("resize_bicubic", "cubic"),
    classic_case("resize_nearest_neighbor", "nearest"),
    classic_case("resize_area", "area", flags=("align_corners",)),
]


def resize_bp_case(forward):
    def samples(make):
        """The forward op's, on a corner of one channel, since the reference is slow."""
        for call in forward.samples(make):
            x, *rest = call.inputs
            if "dtype" not in call.arguments and x.size < 400:
                yield Call(x[:1, :4, :3, :1] if x.ndim == 4 else x, *rest, **call.arguments)

    # The `_bp` ops are not libnd4j's, and take only the flags by number.
    flags = [each for each in forward.numbered if len(each) == 2 and "b_args" in each[0].arguments]
    return backward_case(
        replace(forward, numbered=flags),
        by_unit_steps(forward.reference),
        samples=samples,
        dtypes=["float32", "float64"],
    )


CASES += list(map(resize_bp_case, CASES))
