"""The process that times one row: `python -m benchmarks.training.work LIBRARY ROW FILE`.

It prints the milliseconds of a step and the losses of the first three steps, as JSON. For a CNN,
PyTorch's process also writes the ONNX file that sdops's then trains.
"""

import itertools
import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_SECONDS, _RATE, _ADAM_RATE = 3, 1e-3, 1e-5


class Row(NamedTuple):
    """A model and the shape of its batch, which has two sizes for MiniLM and four for a CNN."""

    title: str
    shape: tuple[int, ...]
    batch_norm: bool = False
    dropout: bool = False
    adam: bool = False

    @property
    def is_text(self) -> bool:
        return len(self.shape) == 2

    def batch(self) -> dict[str, Any]:
        random = np.random.default_rng(0)
        labels = {"labels": random.integers(10, size=self.shape[0])}
        if not self.is_text:
            return {"x": random.random(self.shape, np.float32), **labels}
        ids = random.integers(1000, 30_000, self.shape)
        mask = np.ones_like(ids)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids, **labels}


ROWS = {
    "cnn": Row("CNN, 64 images of 28 x 28", (64, 1, 28, 28)),
    "cnn_colour": Row("CNN, 64 colour images of 32 x 32", (64, 3, 32, 32)),
    "cnn_batch_norm": Row("CNN with batch norm, 28 x 28", (64, 1, 28, 28), batch_norm=True),
    "cnn_dropout": Row("CNN with dropout, 28 x 28", (64, 1, 28, 28), dropout=True),
    "minilm": Row("MiniLM, 8 x 128 tokens", (8, 128)),
    "cnn_adam": Row("CNN with Adam in its graph, 28 x 28", (64, 1, 28, 28), adam=True),
    "minilm_adam": Row("MiniLM with Adam in its graph, 8 x 128", (8, 128), adam=True),
    "minilm_short": Row("MiniLM, 4 x 32 tokens", (4, 32)),
}


def _head() -> Any:
    return np.random.default_rng(1).normal(0, 0.05, (384, 10)).astype(np.float32)


def torch_step(row: Row, path: str) -> Callable[[], float]:
    import torch

    from benchmarks.training import torch_models

    if row.is_text:
        model = torch_models.MiniLM(path, _head())
    else:
        model = torch_models.cnn(*row.shape[1:3], batch_norm=row.batch_norm, dropout=row.dropout)
        torch_models.export(model, row.batch()["x"], Path(path))
    *inputs, labels = map(torch.from_numpy, row.batch().values())
    kind, rate = (torch.optim.Adam, _ADAM_RATE) if row.adam else (torch.optim.SGD, _RATE)
    optimizer = kind(model.parameters(), rate)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(*inputs), labels)
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


def sdops_graph(row: Row, path: str) -> Any:
    """Returns the model with its loss."""
    import sdops

    model, builder = sdops.load(path), sdops.GraphBuilder()
    inputs = {name: builder.input(name, x.shape, x.dtype) for name, x in model.inputs.items()}
    y = next(iter(builder.call(model, inputs).values()))
    if row.is_text:
        y = builder.op("reduce_mean", y, 1) @ builder.constant(_head(), name="head")
    labels = builder.input("labels", (None,), "int64")
    losses = builder.op("sparse_softmax_cross_entropy_loss_with_logits", labels, y)
    return builder.build({"loss": builder.op("reduce_mean", losses)})


def sdops_step(row: Row, path: str) -> Callable[[], float]:
    import sdops

    graph, batch = sdops_graph(row, path), row.batch()
    weights = graph.weights
    gradients = sdops.grad(graph, "loss", weights)
    if row.adam:
        return _adam_step(gradients, batch)

    def step() -> float:
        results = gradients.run(batch | weights)
        for name in weights:
            weights[name] -= _RATE * results[f"grad/{name}"]
        return float(results["loss"])

    return step


def _adam_step(gradients: Any, batch: dict[str, Any]) -> Callable[[], float]:
    from examples.fine_tuning import with_adam

    graph, state = with_adam(gradients, _ADAM_RATE)
    iterations = itertools.count()

    def step() -> float:
        results = graph.run(batch | state | {"iteration": next(iterations)})
        state.update({name: results[f"new/{name}"] for name in state})
        return float(results["loss"])

    return step


def main(library: str, name: str, path: str) -> None:
    step = globals()[f"{library}_step"](ROWS[name], path)
    losses = [step() for _ in range(3)]
    repeats = max(round(_SECONDS / timeit.timeit(step, number=1)), 5)
    seconds = statistics.median(timeit.repeat(step, number=1, repeat=repeats))
    print(json.dumps([1e3 * seconds, losses]))


if __name__ == "__main__":
    main(*sys.argv[1:])
