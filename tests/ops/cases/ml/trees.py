import numpy as np

from tests.ops.case import Call, Case


def tree_ensemble(
    x,
    roots,
    features,
    thresholds,
    nan_goes_left,
    children,
    leaves,
    offsets,
    *,
    columns,
    combine="sum",
):
    initial, merge = {"sum": (0, np.add), "min": (np.inf, np.fmin), "max": (-np.inf, np.fmax)}[
        combine
    ]
    y = np.full((len(x), columns), initial, x.dtype)
    for row, result in zip(x, y, strict=True):
        for node in roots:
            while node >= 0:
                value = row[features[node]]
                is_left = nan_goes_left[node] if np.isnan(value) else value <= thresholds[node]
                node = children[node, 0 if is_left else 1]
            part = result[offsets[-1 - node] :][: leaves.shape[1]]
            merge(part, leaves[-1 - node], out=part)
    return y


def forest(make, trees, nodes, width, columns):
    """The inputs after x, for rows of 4 features. The trees share nodes, and one is only a leaf."""
    rng, count = make.rng, nodes + 1
    later = np.arange(nodes)[:, None] + rng.integers(1, 5, (nodes, 2))
    is_leaf = (later >= nodes) | (rng.random((nodes, 2)) < 0.2)
    children = np.where(is_leaf, ~rng.integers(count, size=(nodes, 2)), later)
    return (
        np.int32([-1, *rng.integers(-1, nodes, trees)][:trees]),
        rng.integers(4, size=nodes, dtype=np.int32),
        make(nodes).round(),
        rng.random(nodes) < 0.5,
        children.astype(np.int32),
        make(count, width),
        rng.integers(columns - width + 1, size=count, dtype=np.int32),
    )


def points(make, rows):
    return make.array(make.rng.choice([-np.inf, -2, -1, 0, 0.5, 1, 2, np.nan], (rows, 4)))


def samples(make):
    yield Call(points(make, 6), *forest(make, 5, 12, 1, 1), columns=1)
    for combine in ("sum", "min", "max"):
        yield Call(points(make, 5), *forest(make, 3, 9, 2, 5), columns=5, combine=combine)
    yield Call(points(make, 0), *forest(make, 2, 3, 2, 2), columns=2)
    yield Call(points(make, 2), *forest(make, 0, 3, 1, 2), columns=2)
    yield Call(points(make, 2), *forest(make, 2, 0, 1, 2), columns=2)


def stump(**changed):
    inputs = {
        "x": np.float32([[1]]),
        "roots": np.int32([0]),
        "features": np.int32([0]),
        "thresholds": np.float32([0]),
        "nan_goes_left": np.array([False]),
        "children": np.int32([[-1, -2]]),
        "leaves": np.float32([[1], [2]]),
        "offsets": np.int32([0, 0]),
    }
    columns = changed.pop("columns", 1)
    return Call(*(np.array(changed.get(k, x), x.dtype) for k, x in inputs.items()), columns=columns)


MALFORMED = [
    (stump(children=[[-1, 0]]), "children must come after their parent"),
    (stump(children=[[-1, 1]]), "children must be from -2 to 0, got 1"),
    (stump(children=[[-3, -1]]), "children must be from -2 to 0, got -3"),
    (stump(roots=[1]), "roots must be from"),
    (stump(features=[1]), "features must be from 0 to 0, got 1"),
    (stump(features=[-1]), "features must be from 0 to 0, got -1"),
    (stump(offsets=[0, 1]), "offsets must be from 0 to 0, got 1"),
    (stump(leaves=[[1, 2], [3, 4]]), "offsets must be"),
    (stump(thresholds=[0, 1]), "shape of thresholds"),
    (stump(offsets=[0]), "shape of offsets"),
    (stump(x=[1]), "shape of x"),
    (stump(columns=-1), "columns must not be negative"),
]
CASES = [Case("tree_ensemble", tree_ensemble, samples, errors=MALFORMED)]
