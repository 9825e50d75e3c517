"""Imported graphs mix shape arithmetic with data, which must each stay where it belongs."""

import pytest

from sdops.importers import onnx as backend
from tests.cuda.conftest import cupy  # noqa: F401
from tests.onnx_import.samples import SAMPLES
from tests.onnx_import.support import assert_close, model_of

pytestmark = pytest.mark.filterwarnings("ignore:.*ran on the host")


@pytest.mark.usefixtures("cupy")
def test_each_op_gives_what_it_does_on_the_cpu():
    assert backend.supports_device("CUDA")
    for sample in {each.op: each for each in SAMPLES}.values():
        node, feeds = sample.node(), sample.feeds()
        model = model_of([node], feeds, node.output, sample.opset, shape="symbolic")
        assert_close(backend.run_model(model, feeds, "CUDA"), backend.run_model(model, feeds))
