"""Imported graphs mix shape arithmetic with data, which must each stay where it belongs."""

import pytest

from sdops.importers import onnx as backend
from tests.cuda.conftest import cupy  # noqa: F401
from tests.cuda.missing_libraries import as_far_as_emulated
from tests.onnx_import.ml_samples import ML_SAMPLES
from tests.onnx_import.runtime_samples import RUNTIME_SAMPLES
from tests.onnx_import.samples import SAMPLES
from tests.onnx_import.support import assert_close, model_of

pytestmark = pytest.mark.filterwarnings("ignore:.*ran on the host")

BY_OP = {each.op: each for each in SAMPLES}
# Of the other domains: lengths that are data, string labels, and dicts.
OTHERS = (
    "com.microsoft.GroupQueryAttention",
    "ai.onnx.ml.TreeEnsembleClassifier",
    "ai.onnx.ml.ZipMap",
)
BY_OP |= {each.op: each for each in (*RUNTIME_SAMPLES, *ML_SAMPLES) if each.op in OTHERS}
# The ONNX ops that come down to an op that needs a library, and that op.
THROUGH_A_LIBRARY = {"DFT": "fft", "STFT": "rfft"}


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize(
    "op",
    [pytest.param(op, marks=pytest.mark.slow if at % 10 else ()) for at, op in enumerate(BY_OP)],
)
def test_each_op_gives_what_it_does_on_the_cpu(op, internal_errors):
    backend.supports_device.cache_clear()  # It may have been asked before the emulator was there.
    assert backend.supports_device("CUDA")
    node, feeds = BY_OP[op].node(), BY_OP[op].feeds()
    model = model_of([node], feeds, node.output, BY_OP[op].opset, shape="symbolic")
    with as_far_as_emulated(THROUGH_A_LIBRARY.get(op), internal_errors):
        assert_close(backend.run_model(model, feeds, "CUDA"), backend.run_model(model, feeds))
