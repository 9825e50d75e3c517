"""Functions that TensorFlow traces into its mathematical ops give what it gives."""

import numpy as np
import pytest

from tests.importers.programs import BESIDE_TENSORFLOW
from tests.ops.case import Maker
from tests.ops.cases.nn.recurrent import lstm_inputs

pytestmark = BESIDE_TENSORFLOW


def indefinite(tf, x):
    """Libraries test a matrix by looking for NaN in its factor."""
    factors = tf.linalg.cholesky(tf.eye(2) * np.float32([4, -1, 9])[:, None, None])
    return [tf.math.is_nan(tf.linalg.band_part(factors, -1, 0)), factors[2]]


def decompositions(tf, x):
    """Only what does not depend on the signs of vectors."""
    results = []
    for matrices in (x, tf.complex(x, x[::-1]), tf.linalg.matrix_transpose(x)):
        s, u, v = tf.linalg.svd(matrices)
        _, full_u, full_v = tf.linalg.svd(matrices, full_matrices=True)
        values, vectors = tf.linalg.eigh(matrices[:, :4, :4])
        results += [s, tf.matmul(u, v, adjoint_b=True), abs(u), abs(vectors), values]
        results += [tf.matmul(each, each, adjoint_b=True) for each in (full_u, full_v)]
        results += [
            tf.linalg.svd(matrices, compute_uv=False),
            tf.linalg.eigvalsh(matrices[:, :4, :4]),
        ]
    return results


def gaussian_process(tf, x):
    kernel = tf.exp(-(tf.einsum("bid,bjd->bij", x, x) ** 2) / 900) * 0.1 + np.eye(6, dtype="f")
    factor = tf.linalg.cholesky(kernel)
    return [
        tf.linalg.cholesky_solve(factor, x),
        tf.linalg.solve(kernel, x),
        tf.linalg.lstsq(x, kernel, fast=False),
        tf.linalg.lstsq(x, kernel, l2_regularizer=0.1),
        tf.linalg.logdet(kernel),
        *tf.linalg.slogdet(kernel),
    ]


def spectra(tf, x):
    spectrum = tf.signal.rfft(x, [8])
    return [abs(spectrum), tf.signal.irfft(spectrum), tf.signal.ifft2d(tf.cast(x, "complex64"))]


def training_step(tf, x):
    weights, bias = map(tf.constant, (Maker("float32")(4, 4) / 4, Maker("float32")(4)))
    with tf.GradientTape() as tape:
        tape.watch([x, weights, bias])
        h = x
        for activation in (tf.nn.relu, tf.tanh, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.sigmoid):
            h = h + activation(tf.nn.bias_add(tf.einsum("btd,de->bte", h, weights) / 2, bias))
        logits = tf.cumsum(h * tf.math.rsqrt(tf.sqrt(1 + h * h)), 1) + bias
        loss = tf.reduce_sum(
            tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(x, -1), logits)
            + tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x), logits)
        ) + tf.nn.l2_loss(weights)
    return [loss, *tape.gradient(loss, [x, weights, bias])]


def short_sequence(tf, x):
    """Past `seq_len_max`, TensorFlow defines only the cell and the output."""
    names = ("cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b")
    weights = dict(zip(names, lstm_inputs(Maker("float32"), 3, batch=6, width=4)[1:], strict=True))
    outputs = tf.raw_ops.BlockLSTM(seq_len_max=np.int64(2), x=x, **weights)
    return [outputs.cs, outputs.h]


def stateless_draws(tf, x):
    """Enough draws to span several of the chunks that they are made in."""
    seed, shape = tf.shape(x)[:2], [70_001]
    return [
        tf.nn.experimental.stateless_dropout(x, 0.5, seed),
        tf.random.stateless_uniform(shape, tf.random.split(seed)[1], -1, 1),
        tf.random.stateless_uniform(shape, seed, 0, 10, tf.int64),
        tf.random.stateless_normal(shape, tf.random.fold_in(seed, 3)),
        tf.random.stateless_truncated_normal(shape, seed),
        tf.random.stateless_truncated_normal(shape, seed, dtype=tf.float64),
    ]


@pytest.mark.parametrize(
    "model",
    [
        indefinite,
        decompositions,
        gaussian_process,
        spectra,
        training_step,
        short_sequence,
        stateless_draws,
    ],
)
def test_a_traced_function(tf, load, model):
    function = tf.function(lambda x: model(tf, x), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec([None, 6, 4]))
    graph = load(traced.graph.as_graph_def().SerializeToString())
    x = Maker("float32")(3, 6, 4)
    results = graph.run({"x": x}, [each.name for each in traced.outputs])
    for got, want in zip(results.values(), traced(tf.constant(x)), strict=True):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-4, strict=True)
