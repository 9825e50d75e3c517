"""ONNX's own node cases, through its own runner."""

import copy
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test import BackendTest

import sdops
from sdops.core import dtypes
from sdops.core.errors import SdopsError
from sdops.importers import onnx as backend
from sdops.importers.onnx.definitions import op_name, with_nested
from sdops.importers.onnx.table import MAPPINGS
from sdops.importers.onnx.tensors import dtype_name
from tests.onnx_import.ml_samples import ML_SAMPLES
from tests.onnx_import.runtime_formulas import WITHOUT_KERNELS
from tests.onnx_import.runtime_samples import RUNTIME_SAMPLES
from tests.onnx_import.samples import SAMPLES
from tests.onnx_import.support import assert_close, node_cases, run_here, session_of

CASES = node_cases()
# By the pattern of a case's name: why it fails, and how.
FAILURES = {
    r"bernoulli|training_dropout(_default)?(_mask)?$": ("it expects NumPy's draws", AssertionError),
    r"attention_4d_causal_fp16": (
        "it expects softmax rounded to float16 at every step, and we round once",
        AssertionError,
    ),
    r"if_opt|optional_has_element_empty_optional_input": ("an optional is empty", SdopsError),
    r"loop16_seq_none": ("the runner cannot compare a sequence that holds a scalar", TypeError),
    r"adagrad|adam|(nesterov_)?momentum": ("it is of another domain", SdopsError),
}


def types(case):
    return [each.type for each in (*case.model.graph.input, *case.model.graph.output)]


def is_plain(case):
    """Whether it is of the default domain, and on tensors of plain numbers."""
    return not any(node.domain for node in case.model.graph.node) and all(
        dtype_name(each.tensor_type.elem_type) in dtypes.ALL for each in types(case)
    )


def failure(case):
    for pattern, known in FAILURES.items():
        if re.match(f"test_({pattern})", case.name):
            return known
    codes = [each.tensor_type.elem_type for each in types(case) if each.HasField("tensor_type")]
    for name in map(dtype_name, codes):
        if name not in dtypes.SUPPORTED:
            return f"sdops has no dtype {name}", SdopsError
    return None


def failure_as_written(case):
    if re.match(r"test_logsoftmax_small_log_probability.*expanded(_ver18)?$", case.name):
        return "its own nodes round the answer to 0, unless a pass replaces them", AssertionError
    return failure(case)


def marked(case, failure=failure):
    known = failure(case)
    marks = [pytest.mark.xfail(reason=known[0], raises=known[1])] if known else []
    return pytest.param(case.name, marks=marks)


@pytest.fixture(scope="module")
def runner():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return BackendTest(backend, __name__).test_cases["OnnxBackendNodeModelTest"]


@pytest.mark.parametrize("name", [marked(case) for case in CASES.values()])
def test_a_case(runner, name):
    getattr(runner(), f"{name}_cpu")()


@pytest.mark.slow
@pytest.mark.parametrize("name", [marked(case, failure_as_written) for case in CASES.values()])
def test_a_case_without_optimisation(runner, name, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "all")
    getattr(runner(), f"{name}_cpu")()


def test_nearly_all_plain_cases_pass():
    plain = list(filter(is_plain, CASES.values()))
    assert sum(failure(case) is None for case in plain) > 0.98 * len(plain) > 1900


def test_every_mapping_is_exercised():
    graphs = [case.model.graph for case in CASES.values() if failure(case) is None]
    seen = {op_name(node) for graph in graphs for node in with_nested(graph.node)}
    # These have tests of their own.
    apart = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
    apart |= {"com.microsoft.MurmurHash3", "com.microsoft.Tokenizer"}
    apart |= {"RandomUniformLike", "ConcatFromSequence", "SequenceErase", "Optional"}
    apart |= {"com.microsoft.QLinearReduceMean"}
    apart |= {"ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer", "com.microsoft.SparseAttention"}
    apart |= {f"com.microsoft.{x}" for x in ("GatherBlockQuantized", "MatMulBnb4", "MatMulNBits")}
    samples = [*SAMPLES, *RUNTIME_SAMPLES, *ML_SAMPLES, *(each for each, _ in WITHOUT_KERNELS)]
    assert MAPPINGS.keys() - seen - {each.op for each in samples} - apart == set()


def arrays(case):
    def array(each):
        is_stored = isinstance(each, onnx.TensorProto)
        return numpy_helper.to_array(each) if is_stored else np.asarray(each)

    inputs, outputs = case.data_sets[0]
    names = [each.name for each in case.model.graph.input]
    return dict(zip(names, map(array, inputs), strict=False)), list(map(array, outputs))


def assert_as_expected(got, want, case):
    coarse = any(dtypes.name_of(each.dtype) == "bfloat16" for each in want)
    assert_close(got, want, max(case.rtol, 2**-6 * coarse), case.atol)


@pytest.mark.parametrize(
    "name", [x for x in CASES if x.startswith("test_attention_4d_causal_fp16")]
)
def test_the_float16_attention_that_fails_is_within_two_roundings(name):
    feeds, want = arrays(CASES[name])
    assert_close(run_here(CASES[name].model, feeds), want, rtol=2 * 2**-10, atol=0)


SINGLE_OPS = [
    name
    for name, case in CASES.items()
    if is_plain(case) and failure(case) is None and "_expanded" not in name
]


@pytest.mark.parametrize("name", SINGLE_OPS)
def test_a_case_as_exporters_write_it(name, tmp_path):
    """With symbolic sizes and the other inputs stored, and then from a saved graph."""
    case = CASES[name]
    model, (feeds, want) = copy.deepcopy(case.model), arrays(case)
    for each in model.graph.input[1:]:
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(each.name), each.name))
    del model.graph.input[1:]
    for each in model.graph.input:
        for axis, size in enumerate(each.type.tensor_type.shape.dim):
            size.dim_param = f"size {axis}"
    assert_as_expected(run_here(model, feeds), want, case)
    backend.prepare(model).graph.save(tmp_path / "saved.sdg")
    assert_as_expected(list(sdops.load(tmp_path / "saved.sdg").run(feeds).values()), want, case)


def older_forms(case):
    """The case in each earlier opset that changed its op, wherever it is still valid."""
    (node,) = case.model.graph.node
    version = onnx.defs.get_schema(node.op_type, case.model.opset_import[0].version).since_version
    while version > 7 and onnx.defs.has(node.op_type, version - 1):
        version = onnx.defs.get_schema(node.op_type, version - 1).since_version
        model = copy.deepcopy(case.model)
        model.ir_version, model.opset_import[0].version = 10, max(version, 7)
        for each in model.graph.output:
            each.type.tensor_type.ClearField("shape")
        yield model


def test_older_opsets_match_onnxruntime():
    compared, wrong = 0, []
    for case in (CASES[name] for name in SINGLE_OPS if len(CASES[name].model.graph.node) == 1):
        feeds, expected = arrays(case)
        # ONNX Runtime counts negative ones from the end even in opset 9, which says not to.
        for model in (
            ()
            if re.match("test_onehot.*(negative_ind|out_of_range)", case.name)
            else older_forms(case)
        ):
            try:
                want = session_of(model).run(None, feeds)
            except Exception:  # It is not valid there, or ONNX Runtime lacks the kernel.
                continue
            compared += 1
            try:
                got = run_here(model, feeds)
                # Where ONNX Runtime parts from ONNX's own answer, either will do.
                try:
                    assert_as_expected(got, expected, case)
                except AssertionError:
                    assert_close(got, want, rtol=1e-3)
            except (AssertionError, SdopsError) as error:
                wrong.append((case.name, model.opset_import[0].version, str(error)[:200]))
    assert wrong == []
    assert compared > 1000
