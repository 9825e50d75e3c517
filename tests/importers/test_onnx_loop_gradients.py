"""The gradients of ONNX's loops, sequences and recurrent layers."""

import numpy as np
import pytest
from onnx import parser
from onnx.reference import ReferenceEvaluator

import sdops

SCAN = """
    last, rows = Scan (h, x, x) <
        num_scan_inputs = 2,
        body = step (double[2] a, double[2] p, double[2] q) => (double[2] b, double[2] c) {
            product = MatMul (a, w)
            sum = Sum (product, p, q)
            b = Tanh (sum)
            c = Mul (b, p)
        }>
    y = Mul (rows, last)
"""
LOOP = """
    count = Constant <value_int = 3> ()
    yes = Constant <value = bool {1}> ()
    parts = SplitToSequence <axis = 0, keepdims = 0> (x)
    entries, last, rows = Loop (count, yes, parts, h) <
        body = step (int64 i, bool go, seq(double[2]) s, double[2] a)
                => (bool on, seq(double[2]) t, double[2] b, double[2] c) {
            on = Identity (go)
            row = SequenceAt (s, i)
            mixed = MatMul (a, w)
            sum = Mul (mixed, row)
            b = Sin (sum)
            t = SequenceInsert (s, b, i)
            c = Mul (b, a)
        }>
    fewer = SequenceErase (entries, count)
    joined = ConcatFromSequence <axis = 0, new_axis = 1> (fewer)
    both = Concat <axis = 0> (joined, rows)
    y = Mul (both, last)
"""
PLAIN = {"x": (4, 2), "w": (2, 2), "h": (2,)}


def layer(op, gates, directions=1, states="h", **attributes):
    shapes = {"x": (4, 3, 5), "w": (directions, gates * 2, 5), "r": (directions, gates * 2, 2)}
    shapes |= {"b": (directions, gates * 4), **dict.fromkeys(states, (directions, 3, 2))}
    shapes |= {"p": (directions, 6)} if op == "LSTM" else {}
    listed = ", ".join(f"{k} = {v}" for k, v in {"hidden_size": 2, **attributes}.items())
    inputs = ", ".join(shapes).replace("b,", "b, ,")
    return f"all, last = {op} <{listed}> ({inputs})  y = Mul (all, last)", shapes


def model_of(body, shapes):
    inputs = ", ".join(f"double{list(shape)} {name}" for name, shape in shapes.items())
    inputs = inputs.replace("double[4,", "double[T,")
    header = '<ir_version: 10, opset_import: ["": 21]>'
    return parser.parse_model(f"{header} model ({inputs}) => (double[] y) {{{body}}}")


@pytest.mark.parametrize("optimize", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        (SCAN, PLAIN),
        (LOOP, PLAIN),
        layer("RNN", 1),
        layer("GRU", 3, linear_before_reset=1),
        layer("LSTM", 4, states="hc"),
    ],
    ids=["Scan", "Loop", "RNN", "GRU", "LSTM"],
)
def test_against_finite_differences_of_onnx_s_evaluator(load, body, shapes, optimize):
    rng, model = np.random.default_rng(0), model_of(body, shapes)
    feeds = {name: rng.normal(0, 0.5, each) for name, each in shapes.items()}
    evaluator = ReferenceEvaluator(model)
    dy = rng.normal(size=evaluator.run(None, feeds)[0].shape)
    backward = sdops.grad(load(model.SerializeToString()), upstream="dy")
    found = backward.run({**feeds, "dy": dy}, optimize=optimize)
    for name, value in feeds.items():
        step = rng.normal(size=value.shape) * 1e-6
        above, below = (evaluator.run(None, feeds | {name: value + s})[0] for s in (step, -step))
        change = np.sum((above - below) / 2 * dy)
        assert np.sum(found[f"grad/{name}"] * step) == pytest.approx(change, rel=1e-6), name


@pytest.mark.parametrize(("op", "order"), [("LSTM", [0, 3, 1, 2]), ("GRU", [1, 0, 2])])
def test_padded_sequences_in_both_directions_against_pytorch(load, torch, op, order):
    """`order` has the position of each of ONNX's gates among PyTorch's."""
    torch.manual_seed(0)
    theirs, lengths = getattr(torch.nn, op)(5, 2, bidirectional=True).double(), [4, 1, 3]
    x = torch.randn(4, 3, 5, dtype=torch.float64, requires_grad=True)
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
    y = torch.nn.utils.rnn.pad_packed_sequence(theirs(packed)[0])[0]
    y.sin().sum().backward()

    def arrays(read):
        def stacked(name):
            both = [read(getattr(theirs, f"{name}_l0{end}")) for end in ("", "_reverse")]
            return np.stack(
                [np.concatenate([np.split(a, len(order))[g] for g in order]) for a in both]
            )

        b = np.concatenate([stacked("bias_ih"), stacked("bias_hh")], 1)
        return {"x": read(x), "w": stacked("weight_ih"), "r": stacked("weight_hh"), "b": b}

    feeds = arrays(lambda each: each.detach().numpy())
    reset = ", linear_before_reset = 1" * (op == "GRU")
    body = f"""
        lengths = Constant <value = int32[3] {{4, 1, 3}}> ()
        all = {op} <hidden_size = 2, direction = "bidirectional"{reset}> (x, w, r, b, lengths)
        y = Sin (all)
    """
    model = model_of(body, {name: each.shape for name, each in feeds.items()})
    found = sdops.grad(load(model.SerializeToString())).run(feeds, optimize=False)
    for name, want in arrays(lambda each: each.grad.numpy()).items():
        np.testing.assert_allclose(found[f"grad/{name}"], want, atol=1e-12, err_msg=name)
