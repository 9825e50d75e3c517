"""Teach a GRU to repeat the token before last, from padded sequences under a masked loss."""

from typing import Any

import numpy as np

import sdops

TOKENS, WIDTH, UNITS, LONGEST, BATCH, STEPS, RATE = 4, 8, 24, 8, 32, 200, 2.0
SHAPES = {
    "embedding": (TOKENS, WIDTH),
    "w_ru": (WIDTH + UNITS, 2 * UNITS),
    "w_c": (WIDTH + UNITS, UNITS),
    "b_ru": (2 * UNITS,),
    "b_c": (UNITS,),
    "w_out": (UNITS, TOKENS),
}


def build() -> sdops.Graph:
    builder = sdops.GraphBuilder()
    tokens, labels = (builder.input(x, (LONGEST, BATCH), "int64") for x in ("tokens", "labels"))
    lengths = builder.input("lengths", (BATCH,), "int64")
    embedding, *cell, w_out = (builder.input(name, shape) for name, shape in SHAPES.items())

    states = [builder.constant(np.zeros((BATCH, UNITS), "float32"))]
    for x in builder.op("unstack", builder.op("gather", embedding, tokens)):
        states.append(builder.op("gruCell", x, states[-1], *cell)[-1])
    logits = builder.op("matmul", builder.op("concat", *states[1:]), w_out)

    mask = builder.op("transpose", builder.op("sequence_mask", lengths, LONGEST))
    rows = (builder.op("reshape", each, [-1]) for each in (labels, mask))
    _, total, frames, correct = builder.op("softmax_ce", logits, *rows)
    loss = builder.op("divide", total, builder.op("to_float32", frames))
    return builder.build({"loss": loss, "frames": frames, "correct": correct})


def batch(rng: np.random.Generator, padding: int) -> dict[str, Any]:
    tokens = rng.integers(0, TOKENS, (LONGEST, BATCH))
    labels = np.pad(tokens, ((2, 0), (0, 0)))[:-2]
    lengths = rng.integers(3, LONGEST + 1, BATCH)
    past_the_end = np.arange(LONGEST)[:, None] >= lengths
    tokens[past_the_end] = labels[past_the_end] = padding
    return {"tokens": tokens, "labels": labels, "lengths": lengths}


def train(padding: int) -> tuple[list[float], float]:
    """The loss at each step, and the accuracy on new sequences."""
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.3, shape).astype("float32") for name, shape in SHAPES.items()}
    graph = build()
    step = sdops.grad(graph, "loss")
    losses = []
    for _ in range(STEPS):
        results = step.run(batch(rng, padding) | weights)
        losses.append(float(results["loss"]))
        for name in weights:
            weights[name] -= RATE * results[f"grad/{name}"]
    counts = graph.run(batch(rng, padding) | weights)
    return losses, float(counts["correct"] / counts["frames"])


def main() -> None:
    losses, accuracy = train(padding=0)
    print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}; {accuracy:.1%} of new tokens are right")
    print("the same with other padding:", train(padding=TOKENS - 1) == (losses, accuracy))


if __name__ == "__main__":
    main()
