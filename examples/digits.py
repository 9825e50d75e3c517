"""Train a classifier with dropout on scikit-learn's images of digits."""

from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import sdops

HIDDEN, BATCH, EPOCHS, RATE = 128, 50, 20, 0.3
SHAPES = {"w1": (64, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, 10), "b2": (10,)}


def build(*, training: bool) -> sdops.Graph:
    builder = sdops.GraphBuilder()
    images, labels = builder.input("images", (None, 64)), builder.input("labels", (None,), "int64")
    w1, b1, w2, b2 = (builder.input(name, shape) for name, shape in SHAPES.items())
    hidden = builder.op("relu", builder.op("add", builder.op("matmul", images, w1), b1))
    hidden = builder.op("dropout", hidden, keep_prob=0.8, training=training)
    logits = builder.op("add", builder.op("matmul", hidden, w2), b2)
    losses, _, _, correct = builder.op("softmax_ce", logits, labels)
    return builder.build({"loss": builder.op("reduce_mean", losses), "correct": correct})


def train() -> tuple[list[float], float]:
    """The loss at each step, and the accuracy on held-out images."""
    rng = np.random.default_rng(0)
    images, labels = load_digits(return_X_y=True)
    held_out, seen = np.split(rng.permutation(len(images)), [400])

    def batch(rows: Any) -> dict[str, Any]:
        return {"images": images[rows] / 16, "labels": labels[rows]}

    weights = {name: rng.normal(0, 0.1, shape).astype("float32") for name, shape in SHAPES.items()}
    step = sdops.grad(build(training=True), "loss", weights)
    losses: list[float] = []
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(seen), len(seen) // BATCH):
            results = step.run(batch(rows) | weights, seed=len(losses))
            losses.append(float(results["loss"]))
            for name in weights:
                weights[name] -= RATE * results[f"grad/{name}"]
    correct = build(training=False).run(batch(held_out) | weights)["correct"]
    return losses, int(correct) / len(held_out)


def main() -> None:
    losses, accuracy = train()
    print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}; {accuracy:.1%} of held-out images are right")


if __name__ == "__main__":
    main()
