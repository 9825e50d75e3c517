"""What a file declares of its outputs and intermediates, and nodes that follow refused ones."""

import numpy as np
import pytest
from onnx import helper

import sdops
from sdops.core.errors import InvalidTypeError, UnsupportedError
from sdops.importers import onnx as backend
from tests.onnx_import.samples import SAMPLES
from tests.onnx_import.support import assert_close, model_of, parsed

# As PyTorch exports `x.squeeze(1)`, having traced it where that axis had size 1.
SQUEEZED = """
    one = Constant <value = int64[1] {1}> ()
    zero = Constant <value = int64[1] {0}> ()
    last = Constant <value = int64[1] {-1}> ()
    shape = Shape (x)
    size = Gather (shape, one)
    is_one = Equal (size, one)
    s = If (is_one) <
        then_branch = yes () => (float[a, c] t) { t = Squeeze (x, one) },
        else_branch = no () => (float[a, c] e) { e = Identity (x) }
    >
"""


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("Slice (s, zero, one, last)", lambda s: s[..., :1]),
        ("Unsqueeze (s, last)", lambda s: s[..., None]),
        ("Shape <start = -1> (s)", lambda s: np.array(s.shape[-1:])),
        ("Transpose (s)", np.transpose),
        ("Flatten <axis = -1> (s)", lambda s: s.reshape(-1, s.shape[-1])),
        ("ReduceSum <keepdims = 0> (s, last)", lambda s: s.sum(-1)),
        ("Gather <axis = -1> (s, zero)", lambda s: s[..., :1]),
    ],
)
@pytest.mark.parametrize("declared", [", float[a, c] s)", ") <float[a, c] s>"])
def test_no_value_depends_on_a_declared_rank(node, expected, declared):
    text = f"g (float[a, b, c] x) => (float[] y{declared} {{ {SQUEEZED} y = {node} }}"
    graph = sdops.load(parsed(text))
    for shape, squeezed in (((2, 4, 3), (2, 4, 3)), ((2, 1, 3), (2, 3))):
        x = np.arange(np.prod(shape), dtype="f").reshape(shape)
        assert_close([graph.run({"x": x}, "y")["y"]], [expected(x.reshape(squeezed))])


@pytest.mark.parametrize("declares_dtypes", [False, True])
def test_a_supported_op_is_not_listed_for_following_an_unsupported_one(declares_dtypes):
    listed = {}
    for sample in {(each.op, each.opset): each for each in SAMPLES}.values():
        node, feeds = sample.node(), sample.feeds()
        sources = [
            helper.make_node("Mystery", [], [name], domain="com.microsoft") for name in feeds
        ]
        model = model_of([*sources, node], {}, node.output, sample.opset)
        if declares_dtypes:
            model.graph.value_info.extend(model_of([], feeds, [], shape="unranked").graph.input)
        with pytest.raises(UnsupportedError, match="Mystery") as caught:
            sdops.load(model).run()
        if str(caught.value).count("\n") > 1:
            listed[sample.op] = str(caught.value)
    assert listed == {}


def test_a_node_that_follows_a_mistake_shows_the_mistake():
    text = "g (float[2] x, int32[2] n) => (float[2] y) { bad = Add (x, n) y = HardSwish (bad) }"
    with pytest.raises(InvalidTypeError, match=r"node 'bad' .* one dtype"):
        backend.run_model(parsed(text), [[1, 2], [3, 4]])
    assert not backend.is_compatible(parsed(text))


def test_feeding_a_tensor_of_unknown_type_says_why_the_next_node_cannot_run(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = local.Mystery (x) y = HardSwish (a) }"
    graph = sdops.load(parsed(text))
    with pytest.raises(UnsupportedError, match=r"node 'y.*: the type of an input"):
        graph.run({"a": np.float32([1, 2])})
    with pytest.raises(UnsupportedError, match="needs 1 unsupported op:"):
        graph.save(tmp_path / "saved.sdg")
