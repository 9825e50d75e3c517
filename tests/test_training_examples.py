"""The examples that train a graph do learn, and repeatably."""

import numpy as np
import pytest

import sdops
from examples import fine_tuning, graph_attention, padded_gru

pytestmark = pytest.mark.slow


@pytest.mark.peer
def test_digits_are_learned_alike_on_one_thread_and_two():
    from examples import digits  # Its data comes from scikit-learn.

    before, runs = sdops.get_num_threads(), []
    try:
        for threads in (1, 2):
            sdops.set_num_threads(threads)
            runs.append(digits.train())
    finally:
        sdops.set_num_threads(before)
    assert runs[0] == runs[1]
    assert runs[0][1] >= 0.95


def test_a_gru_learns_the_same_whatever_the_padding():
    losses, accuracy = padded_gru.train(padding=0)
    assert losses[-1] < losses[0] / 10
    assert accuracy >= 0.95
    assert padded_gru.train(padding=3) == (losses, accuracy)


def test_graph_attention_learns_which_neighbours_to_trust():
    losses, accuracy = graph_attention.train()
    assert losses[-1] < losses[0] / 5
    assert accuracy >= 0.9

    # A plain mean of the neighbours does far worse.
    data = graph_attention.network(np.random.default_rng(0))
    sums = np.zeros(data["features"].shape)
    np.add.at(sums, data["receivers"], data["features"][data["senders"]])
    assert np.mean(sums[:, :-1].argmax(1) == data["labels"]) < accuracy - 0.2


def test_an_onnx_model_keeps_its_better_accuracy_when_it_is_saved(tmp_path):
    before, after = fine_tuning.fine_tune(tmp_path)
    assert before < 0.5
    assert after >= 0.95
