"""The streams of requests: for each, an ONNX model and the feeds that it is sent."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

Feeds = dict[str, Any]
Requests = tuple[list[Feeds], list[Feeds]]
_Size = TypeVar("_Size")

_DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


@dataclass(frozen=True)
class Stream:
    """A model, and a function that returns its warm-up requests and its timed requests."""

    title: str
    model: str
    requests: Callable[[], Requests]
    # The greatest difference between the libraries' outputs, relative to the largest element.
    tolerance: float = 2e-3
    # The module of `benchmarks.graphs` that writes the model, unless it is downloaded.
    exporter: str = "exports"

    def path(self, folder: Path | str) -> Path:
        """Returns the model's file in `folder`, downloading or exporting it the first time."""
        path = Path(folder, f"{self.model}.onnx").resolve()
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        if self.model in _DOWNLOADS:
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(*_DOWNLOADS[self.model]), unfinished)
        else:  # In another process, so that PyTorch's threads and memory stay out of this one.
            command = [sys.executable, "-m", f"benchmarks.graphs.{self.exporter}", self.model]
            root = Path(__file__).parents[2]
            subprocess.run([*command, unfinished], cwd=root, stdout=sys.stderr, check=True)
        return unfinished.replace(path)


def _requests(
    make: Callable[[np.random.Generator, _Size], Feeds],
    warm_up: Iterable[_Size],
    timed: Iterable[_Size],
    *,
    shuffle: bool = True,
) -> Requests:
    """Returns a request for each warm-up size, and one for each timed size."""
    random = np.random.default_rng(0)
    first, rest = ([make(random, size) for size in sizes] for sizes in (warm_up, timed))
    return first, [rest[index] for index in random.permutation(len(rest))] if shuffle else rest


def _floats(random: np.random.Generator, shape: Sequence[int]) -> Feeds:
    return {"x": random.standard_normal(shape, np.float32)}


def _sentence(random: np.random.Generator, length: int, batch: int = 1) -> Feeds:
    ids = random.integers(1000, 30_000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def _phonemes(random: np.random.Generator, length: int) -> Feeds:
    """Both noise scales are 0, so that every library gives the same sound at the same length."""
    return {
        "input": random.integers(1, 130, (1, length)),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def _token(layers: int, heads: int, random: np.random.Generator, past: int) -> Feeds:
    """The past is random and not the last answer, so that every library gets the same feeds."""
    names = (f"past_key_values.{i}.{kind}" for i in range(layers) for kind in ("key", "value"))
    return {
        "input_ids": random.integers(8000, size=(1, 1)),
        "attention_mask": np.ones((1, past + 1), np.int64),
        "position_ids": np.array([[past]]),
        **{name: random.standard_normal((1, heads, past, 64), np.float32) for name in names},
    }


def _decoding(layers: int, heads: int) -> Requests:
    return _requests(partial(_token, layers, heads), range(4, 8), range(8, 48), shuffle=False)


def _same_shape(*shape: int) -> Requests:
    return _requests(_floats, [shape] * 100, [shape] * 2000)


def _sequences(batch: int, width: int, timed: Iterable[int]) -> Requests:
    return _requests(_floats, *(product([batch], each, [width]) for each in ((50, 55, 110), timed)))


def _images(warm_up: Sequence[int], heights: Sequence[int], widths: Sequence[int]) -> Requests:
    squares = [(1, 3, size, size) for size in warm_up]
    return _requests(_floats, squares, product([1], [3], heights, widths))


def _signals(warm_up: Iterable[int], timed: Iterable[int]) -> Requests:
    return _requests(_floats, product([1], [1], warm_up), product([1], [1], timed))


MAIN_STREAMS = {
    "minilm": Stream(
        "MiniLM, batch 1, 7 to 63 tokens",
        "minilm",
        partial(_requests, _sentence, (5, 6, 64, 70), range(7, 64)),
    ),
    "distilgpt2": Stream(
        "distilgpt2, a token at a time, 8 to 47 past", "distilgpt2", partial(_decoding, 6, 12)
    ),
    "piper": Stream(
        "Piper, 30 to 85 phonemes",
        "piper",
        partial(_requests, _phonemes, (21, 52, 90), range(30, 90, 5)),
    ),
    "mlp": Stream("MLP of 64, 128, 128, 10, batch 1", "mlp", partial(_same_shape, 1, 64)),
    "lenet": Stream("LeNet, batch 1", "lenet", partial(_same_shape, 1, 1, 28, 28)),
    "lstm": Stream(
        "Two-layer LSTM, batch 1, 60 to 100 steps",
        "lstm",
        partial(_sequences, 1, 128, range(60, 101)),
    ),
}
OTHER_STREAMS = {
    "llama": Stream(
        "Small Llama, a token at a time, 8 to 47 past", "llama", partial(_decoding, 6, 2)
    ),
    "resnet": Stream(
        "ResNet-18, sides of 160 to 256",
        "resnet",
        partial(_images, (128, 210, 272), (160, 187, 224, 250), (168, 199, 224, 256)),
    ),
    "unet": Stream(
        "U-Net, sides of 96 to 176",
        "unet",
        partial(_images, (64, 136, 184), (96, 120, 144, 168), (104, 128, 152, 176)),
    ),
    "dilated": Stream(
        "Dilated 1-D convolutions, 2,000 to 8,000 samples",
        "dilated",
        partial(_signals, (1500, 5000, 8500), range(2000, 8000, 301)),
    ),
    "gru": Stream(
        "Two-layer bidirectional GRU, batch 1, 60 to 100 steps",
        "gru",
        partial(_sequences, 1, 80, range(60, 101)),
    ),
    "lstm16": Stream(
        "Two-layer LSTM, batch 16, 60 to 100 steps",
        "lstm",
        partial(_sequences, 16, 128, range(60, 101, 2)),
    ),
}
# A value that rounds to the next level changes all that follows it, so the outputs of ONNX Runtime
# differ this much between its own optimisation levels.
_8_BIT_TOLERANCE = 0.15
EIGHT_BIT_STREAMS = {
    "minilm-int8": Stream(
        "MiniLM, dynamically quantised, batch 1, 7 to 63 tokens",
        "minilm-int8",
        MAIN_STREAMS["minilm"].requests,
        _8_BIT_TOLERANCE,
    ),
    "minilm-int8-batch": Stream(
        "MiniLM, dynamically quantised, 8 x 128 tokens",
        "minilm-int8",
        partial(_requests, partial(_sentence, batch=8), [128] * 3, [128] * 20),
        _8_BIT_TOLERANCE,
    ),
} | {
    name: Stream(
        title, name, OTHER_STREAMS["resnet"].requests, _8_BIT_TOLERANCE, "quantized_exports"
    )
    for name, title in {
        "resnet-qdq-uint8-channel": "ResNet-18, QDQ, uint8, a scale for each filter",
        "resnet-qdq-int8-tensor": "ResNet-18, QDQ, int8, one scale",
        "mobilenet-qdq-uint8-channel": "MobileNetV2, QDQ, uint8, a scale for each filter",
        "mobilenet-qoperator-uint8-tensor": "MobileNetV2, QOperator, uint8, one scale",
    }.items()
}
NARROW_STREAMS = {
    f"{model}-{kind}{suffix}": Stream(
        f"{name}, {weights}, {work}", f"{model}-{kind}", requests, tolerance, "narrow_exports"
    )
    for kind, weights, tolerance in (
        ("float16", "float16", 2e-3),
        ("4bit", "4-bit weights", 2e-3),
        ("4bit-int8", "4-bit weights and int8 activations", _8_BIT_TOLERANCE),
    )
    for model, name, suffix, work, requests in (
        ("minilm", "MiniLM", "", "batch 1, 7 to 63 tokens", MAIN_STREAMS["minilm"].requests),
        ("minilm", "MiniLM", "-batch", "8 x 128", EIGHT_BIT_STREAMS["minilm-int8-batch"].requests),
        ("distilgpt2", "distilgpt2", "", "a token at a time", MAIN_STREAMS["distilgpt2"].requests),
    )
}
STREAMS = MAIN_STREAMS | OTHER_STREAMS | EIGHT_BIT_STREAMS | NARROW_STREAMS
