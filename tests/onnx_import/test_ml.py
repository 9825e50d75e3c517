"""The ops of ai.onnx.ml, alone and in the models that skl2onnx writes."""

import warnings

import numpy as np
import pytest
from onnx import TensorProto, helper
from scipy import special

import sdops
from sdops.cli import main
from sdops.importers import onnx as backend
from tests.onnx_import.ml_samples import ML_SAMPLES, POINTS, newer_trees, trees
from tests.onnx_import.oracles import model_for
from tests.onnx_import.runtime_samples import sample
from tests.onnx_import.support import ML, assert_close, model_of, run_here, saved_again, session_of

pytestmark = pytest.mark.usefixtures("uncompiled")


def ml(op, *inputs, opset=1, **attributes):
    return sample(f"{ML}.{op}", *inputs, opset=opset, **attributes)


def run(node):
    return run_here(model_for(node), node.feeds())


@pytest.mark.parametrize("node", ML_SAMPLES, ids=lambda each: each.op)
def test_a_node(node, tmp_path):
    feeds = node.feeds()
    want = session_of(model_for(node)).run(None, feeds)
    assert_close(run(node), want)
    graph = saved_again(model_for(node, "unranked"), tmp_path)
    assert_close(list(graph.run(feeds, optimize=False).values()), want)


def test_the_numbered_transforms_are_those_of_the_specification():
    described = newer_trees(np.float32, 2)
    (y,), softmax, logistic = (
        run(ml("TreeEnsemble", POINTS, opset=5, post_transform=x, **described)) for x in range(3)
    )
    assert_close([*softmax, *logistic], [special.softmax(y, 1), special.expit(y)])


def test_a_target_without_votes_keeps_its_base_value():
    node = ml(
        "TreeEnsembleRegressor", POINTS, n_targets=2, base_values=[0.0, 7.0], **trees("target", [0])
    )
    assert (run(node)[0][:, 1] == 7).all()


def test_a_value_that_is_no_category():
    with pytest.raises(sdops.SdopsError, match="none of the categories"):
        run(ml("OneHotEncoder", [1, 5], cats_int64s=[1, 2], zeros=0))


STRING, FLOAT, INT64 = TensorProto.STRING, TensorProto.FLOAT, TensorProto.INT64


SPARSE = {"map_form": "SPARSE", "max_map": 4}


@pytest.mark.parametrize(
    ("op", "types", "given", "attributes", "want"),
    [
        ("DictVectorizer", (STRING, FLOAT), {"é": 2.5, "z": 1.0, "a": 3.0},
         {"string_vocabulary": ["a", "b", "é"]}, None),
        ("CastMap", (INT64, FLOAT), {5: 1.5, 2: -2.5}, {}, None),
        ("CastMap", (INT64, FLOAT), {3: 1.5, 0: -2.5, 9: 1.0}, {"cast_to": "TO_INT64", **SPARSE},
         None),
        ("CastMap", (INT64, FLOAT), {1: 0.5}, {"cast_to": "TO_STRING", **SPARSE}, None),
        # ONNX Runtime cannot be fed these from Python.
        ("DictVectorizer", (STRING, INT64), {"b": 4}, {"string_vocabulary": ["a", "b"]},
         np.int64([[0, 4]])),
        ("DictVectorizer", (INT64, STRING), {7: "x"}, {"int64_vocabulary": [1, 7]},
         np.array([["", "x"]], object)),
        ("DictVectorizer", (STRING, FLOAT), {}, {"string_vocabulary": ["a"]}, np.float32([[0]])),
        ("CastMap", (INT64, STRING), {1: "2.5", 0: "-1"}, {}, np.float32([[-1, 2.5]])),
    ],
)  # fmt: skip
def test_a_map_as_an_input(op, types, given, attributes, want, tmp_path):
    model = model_of([helper.make_node(op, ["x"], ["y"], domain=ML, **attributes)], {}, ["y"], 1)
    entry = helper.make_tensor_type_proto(types[1], [])
    model.graph.input.append(
        helper.make_value_info("x", helper.make_map_type_proto(types[0], entry))
    )
    want = session_of(model).run(None, {"x": given}) if want is None else [want]
    graph = saved_again(model, tmp_path)
    assert list(graph.inputs) == ["x", "x/keys"]
    for feeds in ({"x": given}, {"x": list(given.values()), "x/keys": list(given)}):
        assert_close(list(graph.run(feeds).values()), want)


def test_dicts_that_do_not_fit_their_keys():
    with pytest.raises(sdops.SdopsError, match=r"zip_map.*2 columns"):
        run(ml("ZipMap", POINTS, classlabels_int64s=[1, 2]))


def test_the_command_line_gives_a_column_for_each_key(tmp_path):
    node = ml("ZipMap", np.float32([[1, 2], [3, 4]]), classlabels_strings=["no", "yes"])
    backend.prepare(model_for(node)).graph.save(tmp_path / "model.sdg")
    np.savez(tmp_path / "in.npz", **node.feeds())
    model, given, results = (str(tmp_path / x) for x in ("model.sdg", "in.npz", "out.npz"))
    main(["run", model, "-i", given, "--save", results])
    with np.load(tmp_path / "out.npz") as saved:
        assert {k: x.tolist() for k, x in saved.items()} == {
            "out:0[no]": [1, 3],
            "out:0[yes]": [2, 4],
        }


def estimators():
    """By name: an estimator, and the kind of its targets."""
    from sklearn import compose, ensemble, impute, linear_model, neighbors, svm
    from sklearn import preprocessing as steps
    from sklearn.pipeline import make_pipeline

    few = {"n_estimators": 5, "random_state": 0}
    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), steps.StandardScaler()), [0, 1]),
        (steps.KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense"), [2]),
        (make_pipeline(steps.Normalizer(), steps.Binarizer(threshold=0.3)), [1, 3]),
    )
    return {
        "forest": (ensemble.RandomForestClassifier(**few), "names"),
        "binary forest": (ensemble.ExtraTreesClassifier(**few), "flags"),
        "forest regressor": (ensemble.RandomForestRegressor(**few), "numbers"),
        "boosting": (ensemble.GradientBoostingClassifier(**few), "names"),
        "binary boosting": (ensemble.GradientBoostingClassifier(**few), "flags"),
        "isolation forest": (ensemble.IsolationForest(n_estimators=2, random_state=0), "flags"),
        "pipeline": (make_pipeline(columns, linear_model.LogisticRegression()), "names"),
        "ridge": (linear_model.Ridge(), "numbers"),
        "svc": (svm.SVC(probability=True, random_state=0), "names"),
        "binary svc": (svm.SVC(kernel="poly"), "flags"),
        "svr": (svm.SVR(), "numbers"),
        "neighbours": (neighbors.KNeighborsClassifier(3), "flags"),
    }


@pytest.mark.peer
def test_models_from_scikit_learn(tmp_path):
    from skl2onnx import to_onnx

    x, new = np.random.default_rng(0).standard_normal((2, 60, 4), np.float32)
    score = x[:, 0] * x[:, 1] + x[:, 2]
    names = np.array(["low", "middle", "high"])[np.digitize(score, [-0.5, 0.5])]
    targets = {"numbers": score, "flags": (score > 0) * 5, "names": names}
    for name, (estimator, kind) in estimators().items():
        with warnings.catch_warnings(action="ignore"):
            model = to_onnx(estimator.fit(x, targets[kind]), x[:1], target_opset={"": 18, ML: 3})
        got = list(saved_again(model, tmp_path).run({"X": new}).values())
        assert_close(got, session_of(model).run(None, {"X": new}))
        want = estimator.predict(new).tolist()
        assert got[0].ravel().tolist() == pytest.approx(want, abs=1e-4), name
