"""The models of the request streams that are exported from PyTorch.

`python -m benchmarks.graphs.exports NAME FILE` writes one. Only distilgpt2 has trained weights.
"""

import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Axes = Mapping[str, Mapping[int, str]]

_IMAGE = {0: "batch", 2: "height", 3: "width"}
_SEQUENCE = {0: "batch", 1: "steps"}


def _export(model: Any, example: Sequence[Any], path: Path, inputs: Axes, outputs: Axes) -> None:
    """Exports by tracing, which is how most published ONNX models were made."""
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            tuple(example),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={**inputs, **outputs},
            opset_version=18,
            dynamo=False,
        )


class _WithPast(nn.Module):  # type: ignore[misc]
    """A decoder whose cache of keys and values goes in and out as plain tensors."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        from transformers import DynamicCache

        cache = DynamicCache()
        for index, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key[:, :, :0], value[:, :, :0], index)
            # Assigned, because `update` would put a copy of the whole past into the graph.
            cache.layers[index].keys, cache.layers[index].values = key, value
        logits = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def _export_decoder(model: Any, path: Path) -> None:
    """Exports a decoder with the inputs and outputs that Hugging Face's Optimum gives it."""
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = config.hidden_size // config.num_attention_heads
    names = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    tokens = torch.arange(5, 8).repeat(2, 1)
    past = [torch.randn(2, heads, 5, width) for _ in names]
    example = tokens, torch.ones(2, 8, dtype=torch.int64), tokens.clone(), *past
    inputs = {
        "input_ids": _SEQUENCE,
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": _SEQUENCE,
        **{f"past_key_values.{name}": {0: "batch", 2: "past"} for name in names},
    }
    outputs = {f"present.{name}": {0: "batch", 2: "total"} for name in names}
    _export(_WithPast(model), example, path, inputs, {"logits": _SEQUENCE, **outputs})


def distilgpt2(path: Path) -> None:
    from transformers import AutoModelForCausalLM

    name = "distilbert/distilgpt2"
    _export_decoder(AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager"), path)


def llama(path: Path) -> None:
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        vocab_size=8000,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=6,
        num_attention_heads=8,
        num_key_value_heads=2,
    )
    _export_decoder(AutoModelForCausalLM.from_config(config, attn_implementation="sdpa"), path)


def mlp(path: Path) -> None:
    hidden = nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    model = nn.Sequential(*hidden, nn.Linear(128, 10), nn.Softmax(-1))
    _export(model, [torch.randn(1, 64)], path, {"x": {0: "batch"}}, {"y": {0: "batch"}})


def lenet(path: Path) -> None:
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    _export(model, [torch.randn(1, 1, 28, 28)], path, {"x": {0: "batch"}}, {"y": {0: "batch"}})


class _Recurrent(nn.Module):  # type: ignore[misc]
    """Recurrent layers that return the output of every step, without the last state."""

    def __init__(self, layers: Any) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, x: Any) -> Any:
        return self.layers(x)[0]


def _export_recurrent(layers: Any, path: Path) -> None:
    example = [torch.randn(1, 9, layers.input_size)]
    _export(_Recurrent(layers), example, path, {"x": _SEQUENCE}, {"y": _SEQUENCE})


def lstm(path: Path) -> None:
    _export_recurrent(nn.LSTM(128, 256, 2, batch_first=True), path)


def gru(path: Path) -> None:
    _export_recurrent(nn.GRU(80, 192, 2, batch_first=True, bidirectional=True), path)


class _Residual(nn.Module):  # type: ignore[misc]
    """The sum of two branches on one input."""

    def __init__(self, shortcut: Any, *layers: Any) -> None:
        super().__init__()
        self.shortcut, self.layers = shortcut, nn.Sequential(*layers)

    def forward(self, x: Any) -> Any:
        return self.layers(x) + self.shortcut(x)


def _normalised_convolution(
    before: int, after: int, size: int, stride: int = 1, groups: int = 1
) -> Any:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


def resnet(path: Path) -> None:
    layers = [_normalised_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    before = 64
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = after // before
        shortcut = _normalised_convolution(before, after, 1, 2) if stride > 1 else nn.Identity()
        first = _normalised_convolution(before, after, 3, stride)
        second = _normalised_convolution(after, after, 3)
        layers += [_Residual(shortcut, first, nn.ReLU(), second), nn.ReLU()]
        before = after
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
    example = torch.randn(2, 3, 64, 64)
    model(example)  # This moves the running statistics, so that the folded biases are not zero.
    _export(model, [example], path, {"x": _IMAGE}, {"y": {0: "batch"}})


def mobilenet(path: Path) -> None:
    """Exports MobileNetV2."""
    layers, before = [_normalised_convolution(3, 32, 3, 2), nn.ReLU6()], 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for after, count, first_stride in stages:
        for stride in (first_stride, *[1] * (count - 1)):
            wide = before if after == 16 else 6 * before
            block = [_normalised_convolution(before, wide, 1), nn.ReLU6()] if wide > before else []
            block += [_normalised_convolution(wide, wide, 3, stride, wide), nn.ReLU6()]
            block += [_normalised_convolution(wide, after, 1)]
            layers += [_Residual(nn.Identity(), *block)] if before == after else block
            before = after
    layers += [_normalised_convolution(320, 1280, 1), nn.ReLU6(), nn.AdaptiveAvgPool2d(1)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1280, 1000))
    for each in model.modules():
        if isinstance(each, nn.BatchNorm2d):
            each.momentum = 1.0  # Otherwise the signal would die out in so many layers.
    example = torch.randn(2, 3, 224, 224)
    model(example)
    _export(model, [example], path, {"x": _IMAGE}, {"y": {0: "batch"}})


def _unet_block(before: int, after: int) -> Any:
    return nn.Sequential(
        *(nn.Conv2d(before, after, 3, padding=1), nn.GroupNorm(8, after), nn.SiLU()),
        *(nn.Conv2d(after, after, 3, padding=1), nn.InstanceNorm2d(after, affine=True), nn.ReLU()),
    )


class _UNet(nn.Module):  # type: ignore[misc]
    """A U-Net that scales up in a different way on each of its three levels."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_unet_block, (3, 16, 32), (16, 32, 64)))
        self.middle = _unet_block(64, 128)
        self.scale_up = nn.ModuleList(
            [
                nn.ConvTranspose2d(128, 64, 2, 2),
                nn.Upsample(scale_factor=2, mode="bilinear"),
                nn.Upsample(scale_factor=2, mode="nearest"),
            ]
        )
        self.up = nn.ModuleList(map(_unet_block, (128, 96, 48), (64, 32, 16)))
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x: Any) -> Any:
        skipped = []
        for block in self.down:
            skipped.append(block(x))
            x = functional.max_pool2d(skipped[-1], 2)
        x = self.middle(x)
        for scale_up, block in zip(self.scale_up, self.up, strict=True):
            x = block(torch.cat([scale_up(x), skipped.pop()], 1))
        return self.head(x).sigmoid()


def unet(path: Path) -> None:
    _export(_UNet(), [torch.randn(1, 3, 32, 48)], path, {"x": _IMAGE}, {"y": _IMAGE})


def dilated(path: Path) -> None:
    blocks = [
        _Residual(
            nn.Identity(),
            nn.ConstantPad1d((2 * dilation, 0), 0.0),
            nn.Conv1d(64, 64, 3, dilation=dilation),
            nn.LeakyReLU(0.1),
            nn.Conv1d(64, 64, 1),
        )
        for dilation in (1, 2, 4, 8, 16, 32, 64, 128)
    ]
    model = nn.Sequential(nn.Conv1d(1, 64, 7, padding=3), *blocks, nn.Conv1d(64, 1, 1), nn.Tanh())
    signal = {0: "batch", 2: "samples"}
    _export(model, [torch.randn(1, 1, 300)], path, {"x": signal}, {"y": signal})


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]](Path(sys.argv[2]))
