"""Building ONNX models, and running them here and in ONNX Runtime."""

import warnings
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import sdops
from sdops.core.spec import compatible
from sdops.importers import onnx as backend

ML = "ai.onnx.ml"
NEWEST = onnx.defs.onnx_opset_version()


@cache
def node_cases():
    """ONNX's own, by name."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in load_model_tests(kind="node")}


def declared(name, array, shape="exact"):
    """`shape` is "exact", "symbolic" or "unranked". A list of arrays is a sequence."""
    if isinstance(array, list):
        code = helper.np_dtype_to_tensor_dtype(array[0].dtype)
        return helper.make_tensor_sequence_value_info(name, code, None)
    sizes = {"exact": array.shape, "symbolic": [None] * array.ndim, "unranked": None}[shape]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), sizes)


def model_of(nodes, inputs, outputs, opset=21, *, stored=None, shape="exact", **options):
    """`inputs` and `stored` are arrays by name. With a node of ai.onnx.ml, `opset` is its."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [declared(name, array, shape) for name, array in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (stored or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    if any(node.domain == ML for node in nodes):
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(ML, opset)]
    return helper.make_model(graph, opset_imports=opsets, **{"ir_version": 10, **options})


def parsed(text, opset=18, functions=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(f"{header}\n{text}\n{functions}")


def session_of(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def assert_close(got, want, rtol=1e-4, atol=1e-5):
    assert len(got) == len(want)
    for ours, theirs in zip(got, want, strict=True):
        if isinstance(theirs, list):
            assert_close(ours, theirs, rtol, atol)
            continue
        if isinstance(theirs, dict):
            assert ours == pytest.approx(theirs, rel=rtol, abs=atol)
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind in "biuO":
            np.testing.assert_array_equal(ours, theirs)
        else:
            wide = np.complex128 if ours.dtype.kind == "c" else np.float64
            np.testing.assert_allclose(ours.astype(wide), theirs.astype(wide), rtol, atol)


def run_here(model, feeds):
    """The outputs, which must fit what was inferred of them."""
    graph = backend.prepare(model).graph
    results = graph.run(feeds)
    for name, spec in graph.outputs.items():
        if spec is not None and spec.kind == "array" and not isinstance(results[name], list):
            assert spec.dtype == results[name].dtype
            assert compatible(spec.shape, results[name].shape)
    return list(results.values())


def loaded(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return sdops.load(path)


def saved_again(model, folder):
    """The model's graph, after a trip through a .sdg file."""
    backend.prepare(model).graph.save(folder / "model.sdg")
    return sdops.load(folder / "model.sdg")
