"""The process that measures one thing: `python -m benchmarks.graphs.work FUNCTION FILE`.

It prints a figure, and for a model a checksum of its output, as JSON.
"""

import json
import statistics
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

_SECONDS = 3
_NODES, _EDGES, _WIDTH = 100_000, 1_000_000, 64
_CHAIN = 10_000
_TINY = np.ones(4, np.float32)


def _seconds(call: Callable[[], Any], number: int = 1) -> float:
    once = min(timeit.repeat(call, number=number, repeat=3))
    repeats = max(round(_SECONDS / once), 5)
    return statistics.median(timeit.repeat(call, number=number, repeat=repeats)) / number


def _model(run: Callable[[], Any]) -> tuple[float, float]:
    output = np.asarray(run(), np.float64).ravel()
    return 1e3 * _seconds(run), float(np.abs(output) @ np.linspace(1, 2, output.size))


def _image(shape: Any) -> Any:
    return np.random.default_rng(0).random((1, *shape[1:]), np.float32)


def _tokens() -> dict[str, Any]:
    ids = np.random.default_rng(0).integers(1000, 30_000, (8, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def _edges() -> dict[str, Any]:
    random = np.random.default_rng(0)
    senders, receivers = random.integers(_NODES, size=(2, _EDGES), dtype=np.int32)
    return {
        "features": random.random((_NODES, _WIDTH), np.float32),
        "weights": random.random((_EDGES, 1), np.float32),
        "senders": senders,
        "receivers": receivers,
    }


def _loaded(path: str) -> tuple[Any, dict[str, Any]]:
    import sdops

    graph: Any = sdops.load(path)
    is_text = path.endswith(".onnx")
    return graph, _tokens() if is_text else {"input": _image(graph.inputs["input"].shape)}


def sdops_model(path: str) -> Any:
    graph, feeds = _loaded(path)
    return _model(lambda: next(iter(graph.run(feeds).values())))


def tensorflow_model(path: str) -> Any:
    import tensorflow as tf

    tf.compat.v1.disable_eager_execution()
    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
    session = tf.compat.v1.Session()
    x = _image(session.graph.get_tensor_by_name("input:0").shape)
    return _model(partial(session.make_callable("Identity:0", ["input:0"]), x))


def onnxruntime_model(path: str) -> Any:
    import onnxruntime

    session, feeds = onnxruntime.InferenceSession(path), _tokens()
    return _model(lambda: session.run(None, feeds)[0])


def sdops_messages(_: str) -> Any:
    import sdops

    builder: Any = sdops.GraphBuilder()
    feeds = _edges()
    x, weights, senders, receivers = (builder.input(k, v.shape, v.dtype) for k, v in feeds.items())
    messages = builder.op("multiply", builder.op("gather", x, senders), weights)
    sums = builder.op("unsorted_segment_sum", messages, receivers, _NODES)
    graph = builder.build({"y": builder.op("dropout", sums, keep_prob=0.9)})
    return _model(lambda: graph.run(feeds)["y"])


def tensorflow_messages(_: str) -> Any:
    import tensorflow as tf

    tf.compat.v1.disable_eager_execution()
    arrays = list(_edges().values())
    x, weights, senders, receivers = fed = [
        tf.compat.v1.placeholder(v.dtype, v.shape) for v in arrays
    ]
    sums = tf.math.unsorted_segment_sum(tf.gather(x, senders) * weights, receivers, _NODES)
    run = tf.compat.v1.Session().make_callable(tf.nn.dropout(sums, rate=0.1), fed)
    return _model(partial(run, *arrays))


def sdops_chain(_: str) -> Any:
    import sdops

    builder = sdops.GraphBuilder()
    x: Any = builder.input("x", (4,))
    for _pair in range(_CHAIN // 2):
        x = builder.op("tanh", builder.op("add", x, _TINY))
    return 1e6 * _seconds(partial(builder.build(x).run, {"x": _TINY})) / _CHAIN, None


def numpy_chain(_: str) -> Any:
    def chain() -> None:
        x = _TINY
        for _pair in range(_CHAIN // 2):
            x = np.tanh(np.add(x, _TINY))

    return 1e6 * _seconds(chain) / _CHAIN, None


def sdops_peak(path: str) -> Any:
    """Of the first run, which prepares the weights. A twin has loaded the kernels."""
    twin, feeds = _loaded(path)
    twin.run(feeds)
    graph, _ = _loaded(path)
    tracemalloc.start()
    graph.run(feeds)
    return tracemalloc.get_traced_memory()[1] / 1e6, None


def allowed_peak(path: str) -> Any:
    graph, feeds = _loaded(path)
    live = graph.profile(feeds, optimize=False).peak_bytes
    return (Path(path).stat().st_size + 2 * live) / 1e6, None


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
