"""Malformed trees are named, in an ONNX model and in a .sdg file."""

import numpy as np
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

import sdops
from sdops.importers import onnx as backend
from tests.graph.rewriting import edited
from tests.onnx_import.support import ML, model_of

X = np.float32([[0, 1], [1, 0]])
OLDER = {
    "n_targets": 1,
    "nodes_treeids": [0] * 5,
    "nodes_nodeids": [0, 1, 2, 3, 4],
    "nodes_modes": ["BRANCH_LEQ", "BRANCH_LT", "LEAF", "LEAF", "LEAF"],
    "nodes_featureids": [0, 1, 0, 0, 0],
    "nodes_values": [0.5] * 5,
    "nodes_truenodeids": [1, 3, 0, 0, 0],
    "nodes_falsenodeids": [2, 4, 0, 0, 0],
    "target_treeids": [0] * 3,
    "target_nodeids": [2, 3, 4],
    "target_ids": [0] * 3,
    "target_weights": [1.0, 2.0, 3.0],
}
NEWER = {
    "n_targets": 1,
    "tree_roots": [0],
    "nodes_modes": from_array(np.uint8([0, 1])),
    "nodes_featureids": [0, 1],
    "nodes_splits": from_array(np.float32([0.5, 0.5])),
    "nodes_truenodeids": [1, 1],
    "nodes_trueleafs": [0, 1],
    "nodes_falsenodeids": [0, 2],
    "nodes_falseleafs": [1, 1],
    "leaf_targetids": [0] * 3,
    "leaf_weights": from_array(np.float32([1, 2, 3])),
}


def graph_of(valid, **changed):
    op, opset = ("TreeEnsembleRegressor", 3) if valid is OLDER else ("TreeEnsemble", 5)
    node = helper.make_node(op, ["x"], ["y"], domain=ML, **valid | changed)
    return backend.prepare(model_of([node], {"x": X}, ["y"], opset)).graph


@pytest.mark.parametrize("valid", [OLDER, NEWER])
def test_the_trees_are_valid_before_they_are_damaged(valid):
    assert graph_of(valid).run({"x": X})["y"].tolist() == [[3], [1]]


@pytest.mark.parametrize(
    ("valid", "changed", "message"),
    [
        (OLDER, {"nodes_truenodeids": [1, 0, 0, 0, 0]}, "form a cycle"),
        (OLDER, {"nodes_truenodeids": [1, 1, 0, 0, 0]}, "form a cycle"),
        (OLDER, {"nodes_falsenodeids": [2**62, 4, 0, 0, 0]}, f"tree 0 has no node {2**62}"),
        (OLDER, {"nodes_nodeids": [0, 1, 2, 3, 3]}, "two nodes with the id 3"),
        (OLDER, {"target_treeids": [0, 0, 1]}, "tree 1 has no node 4"),
        (OLDER, {"target_ids": [0, 0, -1]}, "target_ids must be from 0 to 0, got -1"),
        (OLDER, {"nodes_featureids": [0, 2, 0, 0, 0]}, "features must be from 0 to 1, got 2"),
        (OLDER, {"nodes_featureids": [0, 2**32, 0, 0, 0]}, "nodes_featureids must be"),
        (OLDER, {"nodes_values": [0.5]}, "has 5 entries, but thresholds has 1"),
        (OLDER, {"nodes_modes": ["LEAF"]}, "nodes_modes has 1"),
        (OLDER, {"nodes_modes": ["TWIG"] * 5}, "nodes_modes 'TWIG'"),
        (OLDER, {"target_weights": [1.0]}, "weights has 1"),
        (OLDER, {"base_values": [1.0, 2.0]}, "base_values has 2 entries"),
        (OLDER, {"n_targets": 0}, "n_targets must be positive"),
        (OLDER, {"n_targets": 2**50}, "limit|memory"),
        (NEWER, {"nodes_trueleafs": [0, 0]}, "form a cycle"),
        (NEWER, {"nodes_truenodeids": [2, 1]}, "a child that is a node must be from 0 to 1"),
        (NEWER, {"nodes_falsenodeids": [0, 3]}, "a child that is a leaf must be from 0 to 2"),
        (NEWER, {"tree_roots": [-1]}, "tree_roots must be"),
        (NEWER, {"leaf_targetids": [0, 0]}, "leaf_targetids has 2 entries"),
        (NEWER, {"nodes_modes": from_array(np.uint8([0, 7]))}, "nodes_modes must be"),
        (NEWER, {"nodes_modes": from_array(np.uint8([0, 6]))}, "0 sets for 1 nodes"),
    ],
)
def test_a_malformed_model(valid, changed, message):
    with pytest.raises(sdops.SdopsError, match=message):
        graph_of(valid, **changed).run({"x": X})


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("position", "array", "message"),
    [
        (1, np.int32([2]), "roots must be"),
        (2, np.int32([0, 2**31 - 1]), "features must be"),
        (3, np.float32([0.5]), "shape of thresholds"),
        (5, np.int32([[1, -1], [0, -3]]), "children must come after their parent"),
        (5, np.int32([[1, -1], [-2, -(2**31)]]), "children must be"),
        (7, np.int32([0, 0, 1]), "offsets must be"),
    ],
)
def test_a_damaged_graph(position, array, message, optimize, tmp_path):
    path = tmp_path / "trees.sdg"
    graph_of(OLDER).save(path)
    with edited(path.read_bytes()) as (file, damaged):
        (node,) = file.graph.nodes
        node.inputs[position].node = "damaged"
        stored = file.graph.constants.add(name="damaged").value
        stored.dtype, stored.data = array.dtype.name, array.tobytes()
        stored.shape.extend(array.shape)
    path.write_bytes(damaged.getvalue())
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.load(path).run({"x": X}, optimize=optimize)
