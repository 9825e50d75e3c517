"""The models that are trained, as PyTorch modules that map a batch to its logits."""

import re
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.nn import functional

_HEADS = 12


def cnn(channels: int, side: int, *, batch_norm: bool = False, dropout: bool = False) -> Any:
    """Two blocks of convolution, ReLU and max pooling, and two dense layers."""
    torch.manual_seed(0)
    layers = []
    for inputs, filters in ((channels, 32), (32, 64)):
        layers.append(nn.Conv2d(inputs, filters, 3, padding=1))
        layers += [nn.BatchNorm2d(filters)] * batch_norm
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Dropout(0.25)] * dropout
    layers += [nn.Flatten(), nn.Linear(64 * (side // 4) ** 2, 128), nn.ReLU()]
    layers += [nn.Dropout(0.5)] * dropout
    return nn.Sequential(*layers, nn.Linear(128, 10))


def export(model: Any, x: Any, path: Path) -> None:
    """Writes a CNN in training mode, so that it has batch statistics and dropout."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            (torch.from_numpy(x),),
            path,
            input_names=["x"],
            output_names=["logits"],
            dynamic_axes={"x": {0: "batch"}},
            training=torch.onnx.TrainingMode.TRAINING,
            do_constant_folding=False,
            dynamo=False,
        )


class MiniLM(nn.Module):  # type: ignore[misc]
    """The encoder as `transformers` computes it, with the weights of its ONNX file and a head."""

    def __init__(self, path: str, head: Any) -> None:
        super().__init__()
        stored = {x.name: numpy_helper.to_array(x) for x in onnx.load(path).graph.initializer}
        del stored["embeddings.position_ids"]
        # The exporter transposed the matrices, and numbered them in the order of their use.
        numbered = sorted((x for x in stored if "::" in x), key=lambda x: int(re.sub(r"\D", "", x)))
        biases = [x for x in stored if x.endswith(".bias") and "LayerNorm" not in x]
        for matrix, bias in zip(numbered, biases, strict=True):
            stored[bias.removesuffix("bias") + "weight"] = stored.pop(matrix).T
        stored["head"] = head
        self.named = {name: nn.Parameter(torch.tensor(x.copy())) for name, x in stored.items()}
        self.every = nn.ParameterList(self.named.values())

    def _linear(self, x: Any, name: str) -> Any:
        return functional.linear(x, self.named[f"{name}.weight"], self.named[f"{name}.bias"])

    def _norm(self, x: Any, name: str) -> Any:
        gain, bias = (self.named[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(x, x.shape[-1:], gain, bias, eps=1e-12)

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        positions = torch.arange(input_ids.shape[1])
        lookups = {"word": input_ids, "token_type": token_type_ids, "position": positions}
        word, kind, place = (
            functional.embedding(ids, self.named[f"embeddings.{name}_embeddings.weight"])
            for name, ids in lookups.items()
        )
        x, mask = self._norm(word + kind + place, "embeddings"), attention_mask[:, None, None] > 0
        for layer in (f"encoder.layer.{number}" for number in range(6)):
            projected = (
                self._linear(x, f"{layer}.attention.self.{name}").unflatten(-1, (_HEADS, -1))
                for name in ("query", "key", "value")
            )
            q, k, v = (each.transpose(1, 2) for each in projected)
            mixed = (
                functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
            )
            name = f"{layer}.attention.output"
            x = self._norm(x + self._linear(mixed, f"{name}.dense"), name)
            wide = functional.gelu(self._linear(x, f"{layer}.intermediate.dense"))
            x = self._norm(x + self._linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x.mean(1) @ self.named["head"]
