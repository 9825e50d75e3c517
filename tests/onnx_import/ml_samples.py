"""Single nodes of the domain ai.onnx.ml. A sample's opset is that domain's."""

import numpy as np
from onnx.numpy_helper import from_array

from tests.onnx_import.runtime_samples import sample
from tests.onnx_import.samples import each_of

RNG = np.random.default_rng(2)
ML_SAMPLES = []
f32 = np.float32
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = [f"BRANCH_{each}" for each in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]


def add(op, *inputs, opset=1, **attributes):
    outputs = 2 if op.endswith("Classifier") else 1
    ML_SAMPLES.append(
        sample(f"ai.onnx.ml.{op}", *inputs, opset=opset, outputs=outputs, **attributes)
    )


def uniform(count, low=-1.0, high=1.0):
    return RNG.uniform(low, high, count).astype(f32).tolist()


def texts(*items):
    return np.array(items, object)


def labels(count, numbers="classlabels_int64s"):
    """Integers for an even count, and otherwise strings."""
    return (
        {"classlabels_strings": list("cab")[:count]}
        if count % 2
        else {numbers: [7, 3, 9, 1][:count]}
    )


def trees(prefix, columns, weights=(-1, 1), modes=MODES, per_leaf=None, count=3):
    """The attributes of full trees of depth 3, with ids that are in no order below the root."""
    nodes, votes = [], []
    for tree in range(count):
        ids = [0, *(RNG.permutation(14) + 1).tolist()]
        for at in np.argsort(ids):
            if at < 7:
                test = RNG.choice(modes), RNG.integers(3), f32(RNG.integers(-1, 2)), RNG.integers(2)
                nodes.append((tree, ids[at], *test, ids[2 * at + 1], ids[2 * at + 2]))
                continue
            nodes.append((tree, ids[at], "LEAF", 0, f32(0), 0, 0, 0))
            chosen = RNG.choice(columns, per_leaf, replace=False) if per_leaf else columns
            votes += [(tree, ids[at], each, f32(RNG.uniform(*weights))) for each in chosen]
    names = (
        "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    )
    names = [f"nodes_{x}" for x in names.split()]
    names += [f"{prefix}_{x}" for x in ("treeids", "nodeids", "ids", "weights")]
    lists = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: np.array(each).tolist() for name, each in zip(names, lists, strict=True)}


def as_tensors(attributes):
    """The attributes with each list of floats as a float64 tensor."""
    lists = [x for x in attributes if x.endswith(("_values", "_weights"))]
    tensors = {f"{x}_as_tensor": from_array(np.float64(attributes[x]) * 1.1) for x in lists}
    return {name: x for name, x in attributes.items() if name not in lists} | tensors


# Whole numbers meet the thresholds exactly.
POINTS = RNG.choice(f32([-np.inf, -1, -0.5, 0, 0.5, 1, np.inf, np.nan]), (40, 3))
WHOLE = RNG.integers(-2, 3, (9, 3))
SHARES = 0.01, 0.3

for mode in MODES:
    add("TreeEnsembleRegressor", POINTS, n_targets=1, **trees("target", [0], modes=[mode]))
for attributes in each_of(aggregate_function=["SUM", "AVERAGE", "MIN", "MAX"], per_leaf=[1, 2, 3]):
    described = trees("target", range(3), per_leaf=attributes.pop("per_leaf"))
    if len(described["target_ids"]) == 3 * 3 * 8:  # ONNX Runtime drops the base of a missed target.
        described["base_values"] = uniform(3)
    add(
        "TreeEnsembleRegressor",
        POINTS,
        n_targets=3,
        **attributes,
        **described,
    )
for name in TRANSFORMS[1:]:
    for count in (1, 3):
        described = trees("target", range(count), SHARES, per_leaf=1)
        add("TreeEnsembleRegressor", POINTS, n_targets=count, post_transform=name, **described)
add("TreeEnsembleRegressor", POINTS, n_targets=1, base_values=[0.5], **trees("target", [0]))
described = as_tensors(trees("target", [0, 1]) | {"base_values": uniform(2)})
add("TreeEnsembleRegressor", POINTS * np.float64(1.1), opset=3, n_targets=2, **described)

for name in TRANSFORMS:
    add(
        "TreeEnsembleClassifier",
        POINTS,
        post_transform=name,
        **labels(3),
        **trees("class", range(3), SHARES),
    )
add("TreeEnsembleClassifier", POINTS, **labels(4), **trees("class", range(4), (-1, 0), per_leaf=1))
add(
    "TreeEnsembleClassifier",
    WHOLE,
    opset=3,
    base_values=uniform(4),
    **labels(4),
    **trees("class", range(4), per_leaf=1),
)
for attributes in each_of(
    columns=[[0], [1], [0, 1]], weights=[SHARES, (-1, 1)], base_values=[None, [0.1], [0.1, -0.2]],
    post_transform=["NONE", "LOGISTIC", "SOFTMAX"],
):  # fmt: skip
    described = trees("class", attributes.pop("columns"), attributes.pop("weights"))
    add("TreeEnsembleClassifier", POINTS, classlabels_int64s=[0, 1], **attributes, **described)
add(
    "TreeEnsembleClassifier",
    POINTS,
    classlabels_strings=["no", "yes"],
    **trees("class", [0], SHARES),
)


def newer_trees(dtype, targets):
    """Two trees of depth 3 for TreeEnsemble, with every test, and children before their parents."""
    children = np.arange(1, 15).reshape(7, 2)[::-1]
    ids = np.concatenate(
        [np.where(children < 7, 6 - children + 7 * x, children - 7 + 8 * x) for x in (0, 1)]
    )
    is_leaf = np.tile(children >= 7, (2, 1)).astype(int)
    return {
        "n_targets": targets,
        "tree_roots": [6, 13],
        "nodes_modes": from_array(np.uint8([*range(7), *RNG.permutation(7)])),
        "nodes_splits": from_array(RNG.integers(-1, 2, 14).astype(dtype)),
        "membership_values": from_array(np.array([1, -1, 5, np.nan, 0, np.nan], dtype)),
        "nodes_featureids": RNG.integers(3, size=14).tolist(),
        "nodes_missing_value_tracks_true": RNG.integers(2, size=14).tolist(),
        "nodes_truenodeids": ids[:, 0].tolist(),
        "nodes_falsenodeids": ids[:, 1].tolist(),
        "nodes_trueleafs": is_leaf[:, 0].tolist(),
        "nodes_falseleafs": is_leaf[:, 1].tolist(),
        "leaf_targetids": RNG.integers(targets, size=16).tolist(),
        "leaf_weights": from_array(RNG.uniform(*SHARES, 16).astype(dtype)),
    }


# ONNX Runtime confuses the transforms that are numbered 1 and 2.
for number in range(5):
    dtype = np.float64 if number % 2 else f32
    attributes = {"aggregate_function": number % 4, "post_transform": number * (number > 2)}
    add("TreeEnsemble", POINTS.astype(dtype), opset=5, **attributes, **newer_trees(dtype, 2))
add("TreeEnsemble", POINTS, opset=5, post_transform=2, **newer_trees(f32, 1))

X = RNG.uniform(-1, 1, (7, 3)).astype(f32)
for name in TRANSFORMS:
    for count in (1, 3):
        weights = {
            "coefficients": uniform(3 * count, -0.1, 0.1),
            "intercepts": uniform(count, 0.3, 0.7),
        }
        add("LinearRegressor", X, targets=count, post_transform=name, **weights)
        if name != "PROBIT" or count > 1:  # ONNX Runtime leaves half of that result unwritten.
            add(
                "LinearClassifier",
                X,
                post_transform=name,
                **weights,
                **labels(max(count, 2), "classlabels_ints"),
            )
add("LinearRegressor", X[0], coefficients=uniform(3))
add(
    "LinearClassifier",
    WHOLE,
    coefficients=uniform(6),
    intercepts=uniform(2),
    multi_class=1,
    classlabels_ints=[4, 2],
)


def machines(count, has_probabilities):
    pairs = count * (count - 1) // 2
    chances = (
        {"prob_a": uniform(pairs, -3, -1), "prob_b": uniform(pairs)} if has_probabilities else {}
    )
    vectors = [2, 3, 1, 2][:count]
    return chances | {
        "vectors_per_class": vectors,
        "support_vectors": uniform(3 * sum(vectors)),
        "coefficients": uniform((count - 1) * sum(vectors)),
        "rho": uniform(pairs, -0.2, 0.2),
        "kernel_params": [0.7, 0.2, 3.0],
        **labels(count, "classlabels_ints"),
    }


for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
    add("SVMClassifier", X, kernel_type=kernel, **machines(4, False))
    add(
        "SVMRegressor", X, kernel_type=kernel, kernel_params=[0.7, 0.2, 2.0], n_supports=4,
        support_vectors=uniform(12), coefficients=uniform(4), rho=[0.1],
        one_class=int(kernel == "POLY"),
    )  # fmt: skip
for attributes in each_of(count=[2, 3], has_probabilities=[False, True]):
    for name in ("NONE", "LOGISTIC"):
        add("SVMClassifier", X, kernel_type="RBF", post_transform=name, **machines(**attributes))
LINEAR = {"rho": [0.1], "kernel_params": [0.0] * 3}
for count in (2, 3):
    add(
        "SVMClassifier",
        X,
        coefficients=uniform(3 * count),
        **LINEAR,
        **labels(count, "classlabels_ints"),
    )
for name in ("NONE", "LOGISTIC"):
    add("SVMRegressor", X, coefficients=uniform(3, -0.03, 0.03), post_transform=name, **LINEAR)

for x in (X, WHOLE, X[0].astype(np.float64)):
    add("Scaler", x, offset=uniform(3), scale=uniform(3))
    add("ArrayFeatureExtractor", x, [[2], [0]])
add("Scaler", X, offset=[0.5], scale=[2.0])
add("ArrayFeatureExtractor", texts("a", "b"), [1, 1, 0])
for norm in ("MAX", "L1", "L2"):
    add("Normalizer", np.vstack([WHOLE, [[0, 0, 0], [-1, -2, -1]]]), norm=norm)
add("Normalizer", X[0], norm="L2")
add("Imputer", POINTS, replaced_value_float=np.nan, imputed_value_floats=uniform(3))
add("Imputer", POINTS, replaced_value_float=0.5, imputed_value_floats=[9.0])
add("Imputer", WHOLE, replaced_value_int64=-1, imputed_value_int64s=[7, 8, 9])
add("Binarizer", X, threshold=0.25)
add("FeatureVectorizer", X, X[:, 0:1], X[:, :2], inputdimensions=[2, 3, 2])
add("FeatureVectorizer", WHOLE[0], WHOLE[1], inputdimensions=[3, 4])
add("OneHotEncoder", WHOLE, cats_int64s=[1, -2, 0])
add("OneHotEncoder", X * 1.9, cats_int64s=[1, -1, 0], zeros=0)
WORDS = texts(["b", "é"], ["z", "a"])
add("OneHotEncoder", WORDS, cats_strings=["a", "é", "b"])
for x in (WORDS, WHOLE):
    add("CategoryMapper", x, cats_strings=["a", "é", "b"], cats_int64s=[2, 0, -1])
    add("LabelEncoder", x, classes_strings=["a", "é"], default_int64=5, default_string="none")
KEYS = [
    ("strings", ["a", "é"], WORDS),
    ("int64s", [2, -1], WHOLE),
    ("floats", [np.nan, 0.5], POINTS),
]
for kind, keys, x in KEYS:
    for other, values, _ in KEYS:
        add(
            "LabelEncoder",
            x,
            opset=4 if kind == "floats" else 2,
            **{f"keys_{kind}": keys, f"values_{other}": values[::-1]},
        )
add(
    "LabelEncoder", WORDS, opset=4, keys_tensor=from_array(texts("a", "z")),
    values_tensor=from_array(np.int16([3, 4])), default_tensor=from_array(np.int16([-7])),
)  # fmt: skip
add("ZipMap", X, classlabels_int64s=[5, 1, 2])
add("ZipMap", X[0], classlabels_strings=["é", "a", "b"])
