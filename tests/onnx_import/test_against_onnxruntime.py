"""Each op by the rules of its own opset, however little the model says of its inputs."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from sdops.importers.onnx.mappings.gguf import FORMATS
from tests.onnx_import.samples import SAMPLES
from tests.onnx_import.support import assert_close, model_of, run_here, session_of


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda each: f"{each.op}-{each.opset}-")
def test_a_node(sample):
    node, feeds = sample.node(), sample.feeds()
    model = model_of([node], feeds, node.output, sample.opset)
    want = (ReferenceEvaluator if sample.by_reference else session_of)(model).run(None, feeds)
    assert_close(run_here(model, feeds), want)

    first, *others = feeds
    data, stored = {first: feeds[first]}, {name: feeds[name] for name in others}
    for given, kept, shape in (
        (feeds, {}, "symbolic"),
        (feeds, {}, "unranked"),
        (data, stored, "symbolic"),
        (data, stored, "unranked"),
        ({}, feeds, "exact"),
    ):
        model = model_of([node], given, node.output, sample.opset, stored=kept, shape=shape)
        assert_close(run_here(model, given), want)


@pytest.mark.parametrize("name", FORMATS)
def test_a_packed_format(name):
    elements, size, _ = FORMATS[name]
    feeds = {"x": np.random.default_rng(0).integers(0, 256, 6 * size, np.uint8)}
    node = helper.make_node("DequantizePacked", ["x"], ["y"], format=name, shape=[3, 2 * elements])
    model = model_of([node], feeds, ["y"], 29)
    with np.errstate(all="ignore"):
        want = ReferenceEvaluator(model).run(None, feeds)
    assert_close(run_here(model, feeds), want, rtol=0, atol=0)
