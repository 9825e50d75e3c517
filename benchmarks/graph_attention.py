"""Time a training step of a graph-attention layer in PyTorch and JAX, with and without sdops.

The layer is written once. Only its ops on edges differ. They are all the library's; or the gather,
the segment softmax and the segment sum are sdops's; or so is the product of the messages and their
attention. Each library runs in a process of its own, in which the three forms take turns.
"""

import argparse
import json
import operator
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import sdops
from benchmarks import runner

FEATURES, EDGES_PER_NODE, RATE = 64, 10, 0.1
# The number of heads, and the width of each.
LAYERS = ((1, 32), (4, 16), (8, 8))
# A step takes the weights, and returns the loss and the new weights.
Step = Callable[[Any], tuple[Any, Any]]


class EdgeOps(NamedTuple):
    """The ops on edges. `softmax` and `sum` take the data, the ids and the number of nodes."""

    gather: Callable[..., Any]
    softmax: Callable[..., Any]
    sum: Callable[..., Any]
    multiply: Callable[..., Any] = operator.mul


def bridged_ops(execute: Callable[..., Any]) -> list[EdgeOps]:
    """Returns sdops's ops, first with the library's own product and then with sdops's."""
    names = "gather", "unsorted_segment_softmax", "unsorted_segment_sum", "multiply"
    ops = [partial(execute, name) for name in names]
    return [EdgeOps(*ops[:-1]), EdgeOps(*ops)]


def loss_of(ops: EdgeOps, leaky_relu: Any, weights: Sequence[Any], data: Sequence[Any]) -> Any:
    """Returns the mean squared error of the layer's output."""
    (w, a_sender, a_receiver), (x, senders, receivers, target) = weights, data
    hidden = (x @ w).reshape(len(x), *a_sender.shape)
    by_sender, by_receiver = (hidden * a_sender).sum(-1), (hidden * a_receiver).sum(-1)
    scores = leaky_relu(ops.gather(by_sender, senders) + ops.gather(by_receiver, receivers), 0.2)
    attention = ops.softmax(scores, receivers, len(x))
    messages = ops.multiply(attention[..., None], ops.gather(hidden, senders))
    output = ops.sum(messages, receivers, len(x))
    return ((output - target) ** 2).mean()


def problem(edges: int, heads: int, width: int) -> tuple[list[Any], list[Any]]:
    """Returns the first weights and the data, for a random graph whose edges are in no order."""
    rng, nodes = np.random.default_rng(0), edges // EDGES_PER_NODE
    shapes = (FEATURES, heads * width), (heads, width), (heads, width)
    weights = [0.2 * rng.standard_normal(shape, np.float32) for shape in shapes]
    x = rng.standard_normal((nodes, FEATURES), np.float32)
    target = rng.standard_normal((nodes, heads, width), np.float32)
    return weights, [x, *rng.integers(0, nodes, (2, edges)), target]


def torch_steps(weights: list[Any], data: list[Any]) -> tuple[Any, list[Step]]:
    """Returns the weights as tensors, and the step in each form."""
    import torch

    tensors = list(map(torch.from_numpy, data))

    def gather(x: Any, ids: Any) -> Any:
        return x.index_select(0, ids)

    def segment_sum(x: Any, ids: Any, count: int) -> Any:
        return x.new_zeros(count, *x.shape[1:]).index_add_(0, ids, x)

    def softmax(x: Any, ids: Any, count: int) -> Any:
        peaks = x.new_full((count, *x.shape[1:]), -torch.inf)
        peaks.scatter_reduce_(0, ids[:, None].expand_as(x), x.detach(), "amax")
        powers = (x - gather(peaks, ids)).exp()
        return powers / gather(segment_sum(powers, ids, count), ids)

    def step(ops: EdgeOps, weights: Any) -> tuple[Any, Any]:
        weights = [each.detach().requires_grad_() for each in weights]
        loss = loss_of(ops, torch.nn.functional.leaky_relu, weights, tensors)
        grads = torch.autograd.grad(loss, weights)
        return loss.detach(), [w.detach() - RATE * g for w, g in zip(weights, grads, strict=True)]

    forms = [EdgeOps(gather, softmax, segment_sum), *bridged_ops(sdops.torch.execute)]
    return list(map(torch.from_numpy, weights)), [partial(step, ops) for ops in forms]


def jax_steps(weights: list[Any], data: list[Any]) -> tuple[Any, list[Step]]:
    """Returns the weights as JAX's arrays, and the step in each form, under `jit`."""
    import jax

    arrays = jax.device_put(data)

    def softmax(x: Any, ids: Any, count: int) -> Any:
        peaks = jax.ops.segment_max(jax.lax.stop_gradient(x), ids, count)
        powers = jax.numpy.exp(x - peaks[ids])
        return powers / jax.ops.segment_sum(powers, ids, count)[ids]

    def compiled(ops: EdgeOps) -> Step:
        def step(weights: Any, data: Any) -> tuple[Any, Any]:
            loss, grads = jax.value_and_grad(partial(loss_of, ops, jax.nn.leaky_relu))(
                weights, data
            )
            return loss, [w - RATE * g for w, g in zip(weights, grads, strict=True)]

        jitted = jax.jit(step)
        return lambda weights: jax.block_until_ready(jitted(weights, arrays))

    own = EdgeOps(lambda x, ids: x[ids], softmax, jax.ops.segment_sum)
    return jax.device_put(weights), list(map(compiled, [own, *bridged_ops(sdops.jax.execute)]))


LIBRARIES = {"PyTorch": torch_steps, "JAX, under jit": jax_steps}


def measure(library: str, edges: int, heads: int, width: int, rounds: int) -> list[float]:
    """Returns the median seconds of a step in each form, after checking that the forms agree."""
    weights, steps = LIBRARIES[library](*problem(edges, heads, width))
    (loss, moved), *others = (step(weights) for step in steps)
    for our_loss, our_moved in others:
        np.testing.assert_allclose(our_loss, loss, rtol=1e-4)
        for first, theirs, ours in zip(weights, moved, our_moved, strict=True):
            change = np.asarray(theirs - first)
            np.testing.assert_allclose(ours - first, change, atol=1e-2 * np.abs(change).max())
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, taken in zip(steps, times, strict=True):
            began = time.perf_counter()
            step(weights)
            taken.append(time.perf_counter() - began)
    return list(map(statistics.median, times))


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.graph_attention", description=__doc__)
    parser.add_argument("--edges", type=int, default=10**6, help="(default %(default)s)")
    parser.add_argument("--rounds", type=int, default=9, help="(default %(default)s)")
    parser.add_argument("--worker", choices=LIBRARIES, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.rounds < 1 or options.edges < EDGES_PER_NODE:
        parser.error(f"it takes at least 1 round and {EDGES_PER_NODE} edges")
    if options.worker:
        print(
            json.dumps([measure(options.worker, options.edges, *x, options.rounds) for x in LAYERS])
        )
        return
    print("| Library | Heads x width | Its own ops, ms | With sdops | With its product too |")
    print("|---|---|---:|---:|---:|")
    for library in LIBRARIES:
        command = [
            sys.executable,
            "-m",
            "benchmarks.graph_attention",
            *arguments,
            "--worker",
            library,
        ]
        printed = subprocess.check_output(command, cwd=runner.ROOT, env=runner.child_environment())
        for (heads, width), (own, *others) in zip(LAYERS, json.loads(printed), strict=True):
            cells = " | ".join(f"{1e3 * ours:.0f} ({own / ours:.2f}x)" for ours in others)
            print(f"| {library} | {heads} x {width} | {1e3 * own:.0f} | {cells} |")


if __name__ == "__main__":
    main(sys.argv[1:])
