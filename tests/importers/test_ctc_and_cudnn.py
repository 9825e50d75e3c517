"""TensorFlow's CTC ops against TensorFlow, and its CudnnRNN ops against Keras and PyTorch."""

import itertools

import numpy as np
import pytest

import sdops
from tests.importers.programs import BESIDE_TENSORFLOW, compare, export, ops_in

pytestmark = [*BESIDE_TENSORFLOW, pytest.mark.filterwarnings("ignore:::keras")]

RNG = np.random.default_rng(0)
LOGITS, LENGTHS = RNG.normal(size=(9, 5, 4)) * 1.5, np.int32([9, 4, 0, 3, 7])


def gen_ctc():
    """Returns the module of the raw CTC ops, whose functions take inputs by position."""
    from tensorflow.python.ops import gen_ctc_ops

    return gen_ctc_ops


def sparse(rows):
    indices = [(at, place) for at, row in enumerate(rows) for place in range(len(row))]
    return np.int64(indices).reshape(-1, 2), np.int32([*itertools.chain(*rows)])


def test_the_loss_with_each_option(tf, load):
    """Among the labels are too many, repeats that leave no alignment, and a bad class."""
    fitting = [[0, 0, 1, 2], [1], [2], [1, 1, 1], [2]]
    too_long, bad = [[1], [0, 1, 2, 2, 0], [1], [0], [2]], [[0], [3, 1], [0], [0], [0]]
    calls = [
        (LOGITS, *sparse(rows), lengths)
        for rows in (fitting, too_long, bad)
        for lengths in (LENGTHS, np.maximum(LENGTHS, 1))
    ]
    for collapse, merge, skip in itertools.product([False, True], repeat=3):

        def program(tf, *inputs, options=(collapse, merge, skip)):
            return gen_ctc().ctc_loss(*inputs, *options)

        compare(tf, load, "functions", program, calls)


def test_the_second_version_of_the_loss_has_the_blank_first(tf, load):
    """TensorFlow runs it only on a GPU, so the classes are rotated for the first version."""
    indices, labels = sparse([[0, 0, 1], [2], [0], [1], [2, 0]])
    lengths = np.maximum(LENGTHS, 1)
    inputs = np.roll(LOGITS, 1, 2).astype("f"), indices, labels + 1, lengths
    graph_def, names, outputs = export(
        tf, "v1", lambda tf, *inputs: gen_ctc().ctc_loss_v2(*inputs), inputs
    )
    graph = load(graph_def.SerializeToString())
    found = sdops.grad(graph, outputs[0], names[0]).run(dict(zip(names, inputs, strict=True)))
    loss, gradient = gen_ctc().ctc_loss(LOGITS, indices, labels, lengths)
    for got, want in zip(found.values(), (loss, np.roll(gradient, 1, 2)), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_the_decoders(tf, load, tmp_path):
    """Narrow beams make the result depend on the order in which prefixes are pruned."""

    def program(tf, logits, lengths):
        greedy, search = tf.raw_ops.CTCGreedyDecoder, tf.raw_ops.CTCBeamSearchDecoder
        some = {"inputs": logits, "sequence_length": tf.maximum(lengths, 2)}
        return [
            greedy(inputs=logits, sequence_length=lengths),
            greedy(inputs=logits, sequence_length=lengths, merge_repeated=True, blank_index=1),
            search(inputs=logits, sequence_length=lengths, beam_width=1, top_paths=1),
            search(**some, beam_width=3, top_paths=2, merge_repeated=False),
            search(**some, beam_width=8, top_paths=3),
        ]

    wide = RNG.normal(size=(12, 40, 5)), RNG.integers(0, 13, 40, np.int32)
    calls = [(LOGITS, LENGTHS), wide, (LOGITS, LENGTHS + 1)]
    compare(tf, load, "functions", program, calls, tmp_path)


def test_keras_layers_that_were_traced_for_a_gpu(tf, load, monkeypatch):
    import keras
    from keras.src.backend.tensorflow import rnn

    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Masking(),
        keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True)),
        keras.layers.GRU(2, go_backwards=True, bias_initializer="normal"),
    ]
    model = keras.Sequential([keras.Input((None, 4)), *layers])
    x = RNG.normal(size=(3, 5, 4)).astype("f")
    x[1, 2:] = 0
    with tf.GradientTape() as tape:
        tape.watch(watched := tf.constant(x))
        y = model(watched)
    wanted = y, tape.gradient(y, watched) * x.any(2, keepdims=True)

    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
    build = {"is_cuda_build": True, "is_rocm_build": False}
    monkeypatch.setattr(tf.sysconfig, "get_build_info", lambda: build)
    graph_def, (name,), (output,) = export(
        tf, "lowered", lambda tf, x: model(tf.ensure_shape(x, [None, None, 4])), [x]
    )
    assert "CudnnRNNV3" in ops_in(graph_def)
    found = sdops.grad(load(graph_def.SerializeToString()), output, name).run({name: x})
    for got, want in zip(found.values(), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    ("version", "mode", "options"),
    [
        ("", "rnn_relu", {"nonlinearity": "relu"}),
        ("V2", "gru", {"bidirectional": True}),
        ("V3", "lstm", {"bidirectional": True, "proj_size": 2}),
    ],
)
def test_stacked_layers_and_their_packing_against_pytorch(tf, torch, load, version, mode, options):
    """PyTorch's layers are cuDNN's, with the same order of gates."""
    torch.manual_seed(0)
    theirs = getattr(torch.nn, mode.partition("_")[0].upper())(4, 3, 3, **options).double()
    gates, count = {"lstm": 4, "gru": 3}.get(mode, 1), 3 * (1 + theirs.bidirectional)
    weights, biases = [], []
    for name, each in theirs.named_parameters():
        parts = np.split(each.detach().numpy(), 1 if "_hr_" in name else gates)
        (biases if "bias" in name else weights).extend(parts)
    x, c = RNG.normal(size=(5, 2, 4)), RNG.normal(size=(count, 2, 3))
    h = RNG.normal(size=(count, 2, theirs.proj_size or 3))
    state = (torch.tensor(h), torch.tensor(c)) if mode == "lstm" else torch.tensor(h)
    wanted = [each.detach() for each in tf.nest.flatten(theirs(torch.tensor(x), state))]

    def program(tf, x, h, c):
        ops, new = tf.raw_ops, {"num_proj": 2} if version == "V3" else {}
        direction = "bidirectional" if theirs.bidirectional else "unidirectional"
        layers = {"rnn_mode": mode, "direction": direction, **new}
        sizes = {"num_layers": 3, "num_units": 3, "input_size": 4, **layers}
        counts = {"num_params_weights": len(weights), "num_params_biases": len(biases)}
        pack, unpack = (
            getattr(ops, f"CudnnRNN{name}" + "V2" * bool(new))
            for name in ("CanonicalToParams", "ParamsToCanonical")
        )
        params = pack(**sizes, weights=weights, biases=biases)
        again = unpack(**sizes, params=params, **(counts if new else {"num_params": len(biases)}))
        layers |= {"sequence_lengths": [5, 5]} if new else {}
        y = getattr(ops, f"CudnnRNN{version}")(
            input=x, input_h=h, input_c=c, params=params, **layers
        )
        return y[: len(wanted)], again, ops.CudnnRNNParamsSize(**sizes, T=x.dtype, S=tf.int32)

    graph_def, names, outputs = export(tf, "functions", program, [x, h, c])
    feeds = dict(zip(names, (x, h, c), strict=True))
    found = load(graph_def.SerializeToString()).run(feeds, outputs, optimize=False)
    size = [sum(each.size for each in weights + biases)]
    for got, want in zip(found.values(), [*wanted, *weights, *biases, size], strict=True):
        assert got.shape == np.shape(want)
        np.testing.assert_allclose(got, want, atol=1e-12)
