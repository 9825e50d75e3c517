"""Train a graph-attention layer, built on the segment ops, to find each node's community.

Most nodes' features are noise. A few show their community and say so, and the layer must learn to
attend to those neighbours.
"""

from typing import Any

import numpy as np

import sdops

NODES, NEIGHBOURS, COMMUNITIES, HIDDEN, STEPS, RATE = 400, 15, 4, 8, 150, 1.0
SHAPES = {
    "w": (COMMUNITIES + 1, HIDDEN),
    "a_sender": (HIDDEN, 1),
    "a_receiver": (HIDDEN, 1),
    "w_out": (HIDDEN, COMMUNITIES),
}


def build() -> sdops.Graph:
    builder = sdops.GraphBuilder()
    op = builder.op
    features = builder.input("features", (NODES, COMMUNITIES + 1))
    senders, receivers = (builder.input(x, (None,), "int64") for x in ("senders", "receivers"))
    labels, mask = builder.input("labels", (NODES,), "int64"), builder.input("mask", (NODES,), bool)
    w, a_sender, a_receiver, w_out = (builder.input(*each) for each in SHAPES.items())

    hidden = op("matmul", features, w)
    sent, own = op("gather", hidden, senders), op("gather", hidden, receivers)
    scores = op("add", op("matmul", sent, a_sender), op("matmul", own, a_receiver))
    attention = op("unsorted_segment_softmax", op("lrelu", scores, alpha=0.2), receivers, NODES)
    gathered = op("unsorted_segment_sum", op("multiply", attention, sent), receivers, NODES)

    logits = op("matmul", op("elu", gathered), w_out)
    _, total, frames, correct = op("softmax_ce", logits, labels, mask)
    loss = op("divide", total, op("to_float32", frames))
    return builder.build({"loss": loss, "frames": frames, "correct": correct})


def network(rng: np.random.Generator) -> dict[str, Any]:
    labels = np.arange(NODES) % COMMUNITIES
    telling = rng.random((NODES, 1)) < 0.25
    shown = np.where(telling, np.eye(COMMUNITIES)[labels], rng.normal(size=(NODES, COMMUNITIES)))
    receivers = rng.permutation(np.repeat(np.arange(NODES), NEIGHBOURS))
    senders = (receivers + COMMUNITIES * rng.integers(0, NODES, len(receivers))) % NODES
    features = np.hstack([shown, telling])
    return {"features": features, "senders": senders, "receivers": receivers, "labels": labels}


def train() -> tuple[list[float], float]:
    """The loss at each step, and the accuracy on the nodes whose labels were hidden."""
    rng = np.random.default_rng(0)
    data, labelled = network(rng), rng.random(NODES) < 0.5
    weights = {name: rng.normal(0, 0.3, shape).astype("float32") for name, shape in SHAPES.items()}
    graph = build()
    step = sdops.grad(graph, "loss", weights)
    losses = []
    for _ in range(STEPS):
        results = step.run(data | weights | {"mask": labelled})
        losses.append(float(results["loss"]))
        for name in weights:
            weights[name] -= RATE * results[f"grad/{name}"]
    counts = graph.run(data | weights | {"mask": ~labelled})
    return losses, float(counts["correct"] / counts["frames"])


def main() -> None:
    losses, accuracy = train()
    print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}; {accuracy:.1%} of hidden labels are right")


if __name__ == "__main__":
    main()
