"""Fine-tune an ONNX classifier with Adam, save it, and load it again.

`python examples/fine_tuning.py` makes a small convolutional network that was never trained, and
teaches it in which of four directions the stripes of an image run. It needs the `onnx` extra.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, parser

import sdops

SIDE, BATCH, STEPS, RATE = 12, 32, 60, 0.01
NETWORK = """
    <ir_version: 9, opset_import: ["": 18]>
    stripes (float[batch, 1, 12, 12] images) => (float[batch, 4] logits) {
        convolved = Conv <pads = [1, 1, 1, 1]> (images, filters, filter_bias)
        active = Relu(convolved)
        pooled = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (active)
        features = Flatten(pooled)
        logits = Gemm <transB = 1> (features, dense, dense_bias)
    }
"""
SHAPES = {"filters": (8, 1, 3, 3), "filter_bias": (8,), "dense": (4, 72), "dense_bias": (4,)}


def write_model(path: Path, rng: np.random.Generator) -> None:
    """Writes the ONNX file that stands in for a downloaded one."""
    model = parser.parse_model(NETWORK)
    for name, shape in SHAPES.items():
        values = rng.normal(0, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, path)


def stripes(rng: np.random.Generator, count: int) -> dict[str, Any]:
    """Returns noisy images of stripes, and for each the number of its direction."""
    labels = rng.integers(4, size=count)
    angles, phases = (labels * np.pi / 4)[:, None, None], rng.uniform(0, 7, (count, 1, 1))
    rows, columns = np.mgrid[:SIDE, :SIDE]
    waves = np.sin(1.5 * (rows * np.cos(angles) + columns * np.sin(angles)) + phases)
    images = waves + rng.normal(0, 0.5, waves.shape)
    return {"images": images[:, None].astype(np.float32), "labels": labels}


def with_loss(model: sdops.Graph) -> sdops.Graph:
    """Returns the graph from a batch to the model's mean cross entropy."""
    builder = sdops.GraphBuilder()
    images = builder.input("images", (None, 1, SIDE, SIDE))
    labels = builder.input("labels", (None,), "int64")
    logits = builder.call(model, {"images": images})["logits"]
    losses = builder.op("sparse_softmax_cross_entropy_loss_with_logits", labels, logits)
    return builder.build({"loss": builder.op("reduce_mean", losses)})


def with_adam(gradients: sdops.Graph, rate: float) -> tuple[sdops.Graph, dict[str, Any]]:
    """Returns the graph of a whole training step, and the first values of its state.

    The state is the weights and their two moments. The graph takes a batch, the state and the
    `iteration`, and gives the loss and "new/NAME" for each array of the state.
    """
    weights = gradients.weights
    state = weights | {
        f"{moment}/{name}": np.zeros_like(value)
        for name, value in weights.items()
        for moment in ("second", "first")
    }
    builder = sdops.GraphBuilder()
    batch = {name: builder.input(name, x.shape, x.dtype) for name, x in gradients.inputs.items()}
    old = {name: builder.input(name, x.shape, x.dtype) for name, x in state.items()}
    iteration = builder.input("iteration", (), "int64")
    results = builder.call(gradients, batch | {name: old[name] for name in weights})
    outputs = {"loss": results["loss"]}
    for name in weights:
        moments = old[f"second/{name}"], old[f"first/{name}"]
        update, outputs[f"new/second/{name}"], outputs[f"new/first/{name}"] = builder.op(
            "adam_updater", results[f"grad/{name}"], *moments, rate, iteration=iteration
        )
        outputs[f"new/{name}"] = old[name] - update
    return builder.build(outputs), state


def accuracy(model: sdops.Graph, batch: dict[str, Any]) -> float:
    logits = model.run({"images": batch["images"]})["logits"]
    return float(np.mean(logits.argmax(1) == batch["labels"]))


def fine_tune(folder: Path) -> tuple[float, float]:
    """Returns the accuracy on held-out images of the ONNX model, and of the saved, tuned one."""
    rng = np.random.default_rng(0)
    write_model(folder / "model.onnx", rng)
    model, held_out = sdops.load(folder / "model.onnx"), stripes(rng, 400)

    step, state = with_adam(sdops.grad(with_loss(model), "loss", model.weights), RATE)
    for iteration in range(STEPS):
        results = step.run(stripes(rng, BATCH) | state | {"iteration": iteration})
        state = {name: results[f"new/{name}"] for name in state}

    model.with_weights({name: state[name] for name in model.weights}).save(folder / "tuned.sdg")
    return accuracy(model, held_out), accuracy(sdops.load(folder / "tuned.sdg"), held_out)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        before, after = fine_tune(Path(folder))
    print(f"{before:.1%} of held-out images were right, and {after:.1%} are after fine-tuning")


if __name__ == "__main__":
    main()
