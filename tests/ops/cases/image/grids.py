import numpy as np
from scipy import ndimage

from sdops.core import dtypes
from tests.ops.backward import by_unit_steps
from tests.ops.case import Call, Case

X = np.zeros((1, 3, 4, 2), np.float32)
GRID = np.zeros((1, 5, 2), np.float32)


def samples(make):
    x, grid = make(2, 4, 5, 3), make.rng.uniform(-2.5, 2.5, (2, 3, 4, 2))
    for border in ("zeros", "edge", "reflect"):
        for method in ("linear", "nearest", "cubic"):
            yield Call(x, grid, method=method, border=border, align_corners=method == "cubic")
        yield Call(x, grid, border=border, align_corners=True, channels_first=True)
    yield Call(make(1, 2, 3, 4, 1), make.rng.uniform(-1, 1, (1, 6, 3)))
    yield Call(make(1, 4, 2), np.array([[[np.nan], [0.25], [-np.inf], [1e30]]]), border="edge")
    yield Call(x, grid[:, :0])


def cubic(plane, points, mode):
    """Keys's kernel, over whole taps that SciPy looks up."""
    total = 0
    for steps in np.ndindex(*[4] * len(points)):
        taps = np.floor(points) + np.reshape(steps, (-1, 1)) - 1
        d = abs(points - taps)
        weights = np.where(d < 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
        total += weights.prod(0) * ndimage.map_coordinates(plane, taps, order=0, mode=mode)
    return total


def grid_sample(
    x, grid, method="linear", border="zeros", align_corners=False, channels_first=False
):
    planes = (x if channels_first else np.moveaxis(x, -1, 1)).astype(float)
    modes = {"zeros": "grid-constant", "edge": "nearest"}
    mode = modes.get(border, "mirror" if align_corners else "reflect")
    sizes = np.array(planes.shape[2:])
    fractions = (np.clip(np.nan_to_num(grid[..., ::-1]), -9, 9) + 1) / 2
    positions = fractions * (sizes - 1) if align_corners else fractions * sizes - 0.5
    y = np.zeros((*planes.shape[:2], *grid.shape[1:-1]))
    for member, channel in np.ndindex(y.shape[:2]):
        plane, points = planes[member, channel], positions[member].reshape(-1, len(sizes)).T
        if method == "cubic":
            found = cubic(plane, points, mode)
        else:
            found = ndimage.map_coordinates(plane, points, order=int(method == "linear"), mode=mode)
        y[member, channel] = found.reshape(y.shape[2:])
    y = np.where(np.isfinite(grid).all(-1)[:, None], y, np.nan)
    return (y if channels_first else np.moveaxis(y, 1, -1)).astype(x.dtype)


def backward_samples(make):
    """The points are clear of the kinks, at odd multiples of 1/32 of an element."""
    x, grad = make(2, 2, 4, 1), make(2, 2, 1)
    grid = (make.rng.integers(-16, 16, (2, 2, 2)) * 2 + 1) / 32
    yield Call(x, grid, grad)
    yield Call(x, grid * 3, grad, method="cubic", border="reflect")
    yield Call(x, grid[..., ::-1] * 3, make(2, 2, 2), border="edge", channels_first=True)
    yield Call(x, grid[:, :0], grad[:, :0])


def grid_sample_bp(x, grid, grad, **arguments):
    """Between kinks, the result is at most cubic in a coordinate, so five points give its slope."""
    by_grid, step = np.zeros_like(grid), 2.0**-8
    for at in np.ndindex(grid.shape):
        for steps, weight in ((-2, 1), (-1, -8), (1, 8), (2, -1)):
            moved = grid.copy()
            moved[at] += steps * step
            change = grid_sample(x.astype(float), moved, **arguments) * grad
            by_grid[at] += weight * change.sum() / (12 * step)
    return by_unit_steps(grid_sample)(x, grad, grid, **arguments), by_grid


CASES = [
    Case(
        "grid_sample_bp",
        reference=grid_sample_bp,
        samples=backward_samples,
        dtypes=("float64",),
        # The reference divides by its step.
        tolerance=256,
        gradient_of="grid_sample",
        errors=[(Call(X, GRID, X), "the forward result and of grad must match")],
    ),
    Case(
        "grid_sample",
        reference=grid_sample,
        samples=samples,
        dtypes=dtypes.FLOATS,
        tolerance=4,
        errors=[
            (Call(X, GRID[..., :1]), "grid must have a last size of 2"),
            (Call(X, GRID.repeat(2, 0)), "the batches of x and grid must match"),
            (Call(X[:, :0], GRID), "nothing to sample"),
            (Call(X[0, 0], GRID), "x must have rank 3 or more"),
        ],
    ),
]
