"""Whole models: one from huggingface.co, and some that PyTorch exports."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sdops
from tests.onnx_import.support import assert_close, session_of

pytestmark = pytest.mark.peer

EXPORTS = [
    "resnet18-dynamo", "resnet18-9", "lstm-dynamo", "lstm-9", "lstm-17", "gru-14", "encoder-14",
    "encoder-20", "unet-11", "unet-dynamo",
]  # fmt: skip


def test_minilm_matches_onnxruntime():
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    graph, session, rng = sdops.load(path), session_of(path), np.random.default_rng(0)
    assert graph.outputs == {"last_hidden_state": sdops.Spec((None, None, 384), "float32")}
    for shape in [(1, 1), (1, 9), (4, 33), (2, 128), (7, 5), (1, 9)]:
        lengths = rng.integers(1, shape[1], (shape[0], 1), endpoint=True)
        feeds = {
            "input_ids": rng.integers(0, 30522, shape),
            "attention_mask": (np.arange(shape[1]) < lengths).astype(np.int64),
            "token_type_ids": rng.integers(0, 2, shape),
        }
        assert_close(list(graph.run(feeds).values()), session.run(None, feeds), rtol=0, atol=1e-4)


def test_the_example_ranks_by_meaning():
    from examples import sentence_similarity as example

    (first, closest), (second, runner_up), *_ = example.rank(example.QUERY, example.SENTENCES)
    assert "dough" in closest
    assert "soup" in runner_up
    assert 1 > first > second + 0.2


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    command = [sys.executable, Path(__file__).with_name("torch_models.py"), folder, *EXPORTS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_matches_pytorch(exported, name):
    graph = sdops.load(exported / f"{name}.onnx")
    for number in range(2):
        with np.load(exported / f"{name}-{number}.npz") as saved:
            x, *want = saved.values()
        assert_close(list(graph.run({"x": x}).values()), want, atol=1e-4)
