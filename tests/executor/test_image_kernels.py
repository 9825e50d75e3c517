"""Transposed convolutions, resizes and normalisations, each planned once for many shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import sdops
from tests.executor.support import (
    Sketch,
    assert_all_compiled,
    assert_close,
    compiled_ops,
    plans_of,
    run_portable,
)

pytestmark = pytest.mark.usefixtures("compiling")


def check(graph: Any, shapes: Sequence[Any], offset: float = 0) -> Any:
    """Checks that one compiled plan serves these shapes of "x", and returns the last records."""
    rng = np.random.default_rng(1)
    feeds = [{"x": (rng.normal(size=shape) + offset).astype("float32")} for shape in shapes]
    profiles = list(map(graph.profile, feeds))
    assert len(plans_of(graph)) == 1
    for fed, profile in zip(feeds, profiles, strict=True):
        assert_all_compiled(profile.records)
        for name, want in run_portable(graph, fed).items():
            assert_close(profile.results[name], want)
    return profiles[-1].records


def images(channels: int, rank: int = 2) -> list[tuple[int, ...]]:
    """Returns shapes with channels last, whose sizes coincide at first and then differ."""
    sizes = (3, 3, 3, 3), (2, 7, 5, 4), (4, 4, 19, 3)
    return [(*each[: rank + 1], channels) for each in sizes]


def image_input(s: Sketch, channels: int, rank: int = 2) -> Any:
    return s.builder.input("x", (*[None] * (rank + 1), channels), "float32")


def onnx_graph(nodes: Sequence[Any], opset: int = 21, **constants: Any) -> Any:
    """Imports nodes from "image" to "y". The image has 12 channels, which are last in memory."""
    first = helper.make_node("Transpose", ["x"], ["image"], perm=[0, 3, 1, 2])
    graph = helper.make_graph(
        [first, *nodes],
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", "h", "w", 12])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return sdops.load(model)


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        ((8,), {"strides": (4,), "pads": (2,)}),
        ((5,), {"strides": (3,), "dilations": (2,), "pads": (3, 1), "output_padding": (2,)}),
        ((3,), {"strides": (4,), "dilations": (2,), "groups": 2}),
        ((2, 2), {"strides": (2,)}),
        ((3, 4), {"strides": (2, 3), "padding": "same"}),
        ((2, 3, 1), {"strides": (2, 2, 1), "pads": (0, 1, 0), "output_padding": (1, 1, 0)}),
    ],
)
def test_conv_transpose(kernel: tuple[int, ...], arguments: dict[str, Any]) -> None:
    s, groups = Sketch(), arguments.get("groups", 1)
    x, weights, bias = (
        image_input(s, 6, len(kernel)),
        s.random(*kernel, 11, 6),
        s.random(11 * groups),
    )
    y = s.relu(s.conv_transpose(x, weights, bias, **arguments))
    (record,) = check(s.builder.build(y), images(6, len(kernel)))
    assert record.ops == ("conv_transpose", "relu")


def test_depthwise_conv_transpose() -> None:
    s = Sketch()
    arguments = {"strides": (2, 3), "dilations": (1, 2), "pads": (1,), "groups": 19}
    y = s.conv_transpose(image_input(s, 19), s.random(4, 4, 1, 19), s.random(19), **arguments)
    (record,) = check(s.builder.build(y), images(19))
    assert "windows" in record.helper


def test_conv_transpose_multiplies_no_padding_by_an_infinite_weight() -> None:
    s = Sketch()
    weights = s.random(3, 2, 2)
    weights[0, 0, 0] = np.inf
    with np.errstate(all="ignore"):
        s.checked(s.conv_transpose(s.input(1, 5, 2), weights))


def test_plans_share_the_packed_weights_of_conv_transpose() -> None:
    s = Sketch()
    y = s.conv_transpose(image_input(s, 64, 1), s.random(8, 48, 64), strides=(4,))
    graph = s.builder.build(y)
    for batch in (1, 2):
        graph.run({"x": s.random(batch, 5, 64)})
    first, second = (
        {id(x) for x in plan.steps[0].source.program._constants.values() if x.size > 1}
        for plan in plans_of(graph)
    )
    assert len(first) == 1
    assert first == second


@pytest.mark.parametrize(
    ("scales", "arguments"),
    [
        ((2, 3), {"method": "nearest", "coordinates": "asymmetric", "rounding": "floor"}),
        ((1.1, 2.5), {"method": "nearest", "rounding": "half_down"}),
        ((2, 0.75), {"method": "linear", "coordinates": "half_pixel_symmetric"}),
        ((2, 2), {"method": "linear", "coordinates": "align_corners", "axes": (2, 3)}),
        ((1, 1.5), {"method": "cubic", "coordinates": "half_pixel_or_first"}),
    ],
)
def test_resize(scales: tuple[float, ...], arguments: dict[str, Any]) -> None:
    s = Sketch()
    y = s.relu(s.resize(image_input(s, 19), scales=np.array(scales, "float32"), **arguments))
    (record,) = check(s.builder.build(y), images(19))
    assert record.ops == ("resize", "relu")


@pytest.mark.parametrize("op", ["resize_bilinear", "resize_nearest_neighbor"])
def test_resize_to_a_fixed_size(op: str) -> None:
    s = Sketch()
    y = s.builder.op(op, image_input(s, 3), [7, 10], half_pixel_centers=True)
    check(s.builder.build(y), images(3))


def test_resize_keeps_infinities_where_a_size_happens_not_to_change() -> None:
    s = Sketch()
    y = s.resize(image_input(s, 19), [4, 5])
    graph, x = s.builder.build(y), s.random(2, 4, 5, 19)
    x[0, 1, 2, 3], x[1, 2, 3, 4] = np.inf, np.nan
    profile = graph.profile({"x": x})
    assert compiled_ops(profile.records) == ["resize"]
    np.testing.assert_array_equal(profile.results[y.name], x)


def test_onnx_resize_with_aligned_corners_needs_no_second_plan() -> None:
    mode = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    node = helper.make_node("Resize", ["image", "", "scales"], ["y"], **mode)
    check(onnx_graph([node], scales=np.array([1, 1, 2, 1.5], "float32")), images(12))


def test_onnx_conv_transpose_with_same_padding_is_one_op() -> None:
    window = {"auto_pad": "SAME_LOWER", "strides": [2, 2]}
    node = helper.make_node("ConvTranspose", ["image", "weights"], ["y"], **window)
    records = check(onnx_graph([node], weights=Sketch().random(12, 11, 3, 4)), images(12))
    assert compiled_ops(records) == ["transpose", "conv_transpose"]


_NORMS = {
    "instance": [("InstanceNormalization", ["image", "scale", "offset"], {})],
    "group": [("GroupNormalization", ["image", "scale", "offset"], {"num_groups": 4})],
    "torch": [
        ("Shape", ["image"], {}),
        ("Reshape", ["image", "grouped"], {}),
        ("InstanceNormalization", ["1", "group_scale", "group_offset"], {}),
        ("Reshape", ["2", "0"], {}),
        ("Mul", ["3", "column"], {}),
    ],
}


@pytest.mark.parametrize("spelling", _NORMS)
def test_a_norm_of_channels_last_copies_nothing_and_takes_an_epilogue(spelling: str) -> None:
    s, steps = Sketch(), _NORMS[spelling]
    nodes = [helper.make_node(op, x, [str(at)], **more) for at, (op, x, more) in enumerate(steps)]
    nodes.append(helper.make_node("Relu", [str(len(steps) - 1)], ["positive"]))
    nodes.append(helper.make_node("Transpose", ["positive"], ["y"], perm=[0, 2, 3, 1]))
    shapes = {"scale": [12], "offset": [12], "group_scale": [4], "group_offset": [4]}
    constants = {name: s.random(*shape) for name, shape in shapes.items()}
    graph = onnx_graph(nodes, grouped=np.array([0, 4, -1]), column=s.random(12, 1, 1), **constants)
    records = check(graph, [*images(12), (2, 17, 23, 12)], offset=3)
    (record,) = (each for each in records if each.helper != "view")
    assert (record.ops[0], record.ops[-1]) == ("layer_norm", "relu")
    assert "normalization" in record.helper


def test_layer_norm_of_columns_with_special_values() -> None:
    s = Sketch()
    x = s.random(2, 300, 140)
    x[0, :, 0], x[0, 5, 1], x[1, 200, 139] = 1000.1, np.inf, np.nan
    x[1, :, 2] += 1e4
    with np.errstate(all="ignore"):
        (record,) = s.checked(s.layer_norm(s.feed(x), axes=(1,)))
    assert "normalization" in record.helper


def test_batchnorm_with_statistics_that_are_not_constant() -> None:
    s = Sketch()
    x = image_input(s, 19)
    mean, variance, scale = (
        s.strided_slice(x, [0, 0, at], [1, 1, at + 1], shrink_axis_mask=7) for at in range(3)
    )
    y = s.relu(s.batchnorm(x, mean, s.exp(variance), scale, s.random(19)))
    assert check(s.builder.build(y), images(19))[-1].ops == ("batchnorm", "relu")
