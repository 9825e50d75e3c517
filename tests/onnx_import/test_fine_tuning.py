"""The weights of ONNX models keep the file's names and shapes, and get PyTorch's gradients."""

import io
import warnings

import numpy as np
import pytest
from onnx import numpy_helper, parser

import sdops

HEADER = '<ir_version: 9, opset_import: ["": 18]>'


def test_weights_in_nodes_branches_and_loop_bodies():
    model = parser.parse_model(f"""{HEADER}
        g (float[1, 2] x, bool flag) => (float[1, 2] y)
        <float[1] slope = {{0.5}}, float[1] scale = {{2}}, int64 count = {{2}}> {{
            shift = Constant <value = float[2] {{1, -4}}> ()
            a = Add(x, shift)
            b = PRelu(a, slope)
            c = Mul(b, scale)
            y = Loop(count, flag, c) <body = step (int64 i, bool go, float[1, 2] h)
                => (bool again, float[1, 2] next) <float[2] gain = {{2, 3}}> {{
                again = Identity(go)
                scaled = Mul(h, gain)
                next = If(go) <
                    then_branch = yes () => (float[1, 2] p) <float[2] w = {{1, 1}}> {{
                        p = Add(scaled, w)
                    }},
                    else_branch = no () => (float[1, 2] q) <float[2] w = {{5, 5}}> {{
                        q = Add(scaled, w)
                    }}>
            }}>
        }}""")
    graph, feeds = sdops.load(model), {"x": [[0, 0]], "flag": True}
    assert sorted(graph.weights) == ["gain", "shift", "slope", "w", "w_1"]
    assert graph.run(feeds)["y"].tolist() == [[11, -32]]
    assert graph.with_weights({"gain": [1, 1]}).run(feeds)["y"].tolist() == [[4, -2]]
    results = sdops.grad(graph, wrt=graph.weights).run(feeds)
    assert results["grad/gain"].tolist() == [9, -23]
    assert results["grad/slope"].tolist() == [-72]


def convolutional(torch):
    nn = torch.nn
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.PReLU(), nn.MaxPool2d(2),
        nn.ConvTranspose2d(4, 4, 2, groups=2), nn.GroupNorm(2, 4), nn.AvgPool2d(2), nn.Flatten(),
        nn.Linear(16, 1),
    ), torch.randn(3, 2, 6, 6)  # fmt: skip


def transformer(torch):
    class Tied(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.norm = torch.nn.Embedding(11, 8), torch.nn.LayerNorm(8)
            self.mix = torch.nn.Linear(8, 24)
            self.register_buffer("mask", torch.full((5, 5), -1e9).triu(1))

        def forward(self, ids):
            q, k, v = self.mix(self.norm(self.table(ids))).chunk(3, -1)
            x = (q @ k.transpose(1, 2) / 8**0.5 + self.mask).softmax(-1) @ v
            return torch.nn.functional.gelu(x) @ self.table.weight.T

    return Tied(), torch.randint(11, (2, 5))


def recurrent(torch):
    class Layers(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.gru = torch.nn.LSTM(3, 4, bidirectional=True), torch.nn.GRU(8, 2)

        def forward(self, x):
            return self.gru(self.lstm(x)[0])[0]

    return Layers(), torch.randn(5, 2, 3)


def exported(torch, module, x, **options):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, (x,), file := io.BytesIO(), input_names=["x"], output_names=["y"],
            opset_version=16, dynamo=False, **options,
        )  # fmt: skip
    return file.getvalue()


def squared_error(model, x):
    builder = sdops.GraphBuilder()
    y = builder.call(model, {"x": builder.input("x", x.shape, x.dtype)})["y"]
    return builder.build({"loss": builder.op("reduce_mean", (y - 1) ** 2)})


@pytest.mark.peer
@pytest.mark.parametrize("make", [convolutional, transformer, recurrent])
def test_the_weights_are_the_parameters_and_have_their_gradients(make):
    import torch

    torch.manual_seed(0)
    module, x = make(torch)
    for parameter in module.eval().parameters():  # The exporter would merge equal arrays.
        torch.nn.init.normal_(parameter, 0, 0.5)
    model = sdops.load(exported(torch, module, x, do_constant_folding=False))
    parameters = dict(module.named_parameters())
    assert model.weights.keys() == parameters.keys()

    ((module(x) - 1) ** 2).mean().backward()
    step = sdops.grad(squared_error(model, x.numpy()), wrt=model.weights)
    results = step.run({"x": x.numpy()} | model.weights)
    for name, parameter in parameters.items():
        np.testing.assert_allclose(results[f"grad/{name}"], parameter.grad, rtol=1e-4, atol=1e-5)


@pytest.mark.peer
def test_recurrent_weights_that_the_exporter_rearranged_are_as_in_the_file():
    import onnx
    import torch

    torch.manual_seed(0)
    module, x = recurrent(torch)
    data = exported(torch, module, x)
    stored = {
        x.name: numpy_helper.to_array(x) for x in onnx.load_from_string(data).graph.initializer
    }
    model = sdops.load(data)
    assert len(stored) == 6
    np.testing.assert_equal(model.weights, stored)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter *= 2
        doubled = model.with_weights({name: 2 * each for name, each in stored.items()})
        np.testing.assert_allclose(doubled.run({"x": x.numpy()})["y"], module(x), atol=1e-6)
