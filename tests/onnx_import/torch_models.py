"""Exports PyTorch models, with what PyTorch gives for a few inputs, into a folder.

It runs in a process of its own, which keeps PyTorch's libraries apart from TensorFlow's.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def normalized(inputs, outputs, kernel, stride):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.main = nn.Sequential(
            normalized(inputs, outputs, 3, stride), nn.ReLU(), normalized(outputs, outputs, 3, 1)
        )
        self.skip = normalized(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return functional.relu(self.main(x) + self.skip(x))


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = normalized(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    return nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.layers = kind(6, 16, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(32, 5)

    def forward(self, x):
        outputs, state = self.layers(x)
        return self.head(outputs), *(state if isinstance(state, tuple) else [state])


def encoder():
    layer = nn.TransformerEncoderLayer(16, 4, 32, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.SiLU()
        )
        self.middle = nn.Sequential(
            nn.AvgPool2d(2, ceil_mode=True),
            nn.Conv2d(8, 16, 3, padding=2, dilation=2),
            nn.InstanceNorm2d(16, affine=True),
            nn.PReLU(16),
            nn.ConvTranspose2d(16, 8, 3, 2, 1, 1),
            nn.Upsample(scale_factor=1.5),
        )
        self.last = nn.Sequential(nn.Conv2d(16, 8, 1), nn.Hardswish(), nn.PixelShuffle(2))

    def forward(self, x):
        near = self.first(x)
        far = functional.interpolate(self.middle(near), x.shape[2:], mode="bilinear")
        return self.last(torch.cat([near, far], 1)).log_softmax(1)


# Each with the shapes of its inputs. The first is exported, and sizes that differ are symbolic.
MODELS = {
    "resnet18": (resnet18, [(2, 3, 64, 64), (1, 3, 224, 224)]),
    "lstm": (lambda: Recurrent(nn.LSTM), [(3, 7, 6), (1, 12, 6)]),
    "gru": (lambda: Recurrent(nn.GRU), [(3, 7, 6), (1, 12, 6)]),
    "encoder": (encoder, [(3, 7, 16), (2, 7, 16)]),
    "unet": (UNet, [(2, 3, 12, 16), (1, 3, 9, 21)]),
}


def export(name, exporter, folder):
    """`exporter` is "dynamo", or the opset for the older one."""
    make, shapes = MODELS[name]
    torch.manual_seed(0)
    model = make()
    model(torch.randn(shapes[0]))  # Moves the running statistics off their defaults.
    model.eval()
    inputs = list(map(torch.randn, shapes))
    axes = [axis for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]
    if exporter == "dynamo":
        options = {"dynamic_shapes": (dict.fromkeys(axes, torch.export.Dim.AUTO),)}
    else:
        options = {"dynamo": False, "opset_version": int(exporter), "dynamic_axes": {"x": axes}}
    stem = f"{name}-{exporter}"
    torch.onnx.export(model, (inputs[0],), folder / f"{stem}.onnx", input_names=["x"], **options)
    for number, x in enumerate(inputs):
        y = model(x)
        arrays = [each.detach().numpy() for each in (y if isinstance(y, tuple) else [y])]
        np.savez(folder / f"{stem}-{number}.npz", x.numpy(), *arrays)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for each in sys.argv[2:]:
        export(*each.split("-"), Path(sys.argv[1]))
