"""Time tree ensembles from scikit-learn beside ONNX Runtime, each in a process of its own.

The requests for one row go through 1,000 different rows, as a server's would. A figure is the
median of three rounds, in each of which both libraries start a new process.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import runner

_FEATURES, _TRAINING_ROWS = 20, 5000
# The rows in a request, and the number of different requests.
_BATCHES = ((1, 1000), (10_000, 1))
_REPEATS = 9


class _Model(NamedTuple):
    title: str
    estimator: str
    settings: dict[str, Any]
    # "numbers" for a regressor, and otherwise the kind of the labels: "integers" or "strings".
    targets: str
    gives_dicts: bool = False


_MODELS = {
    "forest": _Model("Random forest, 100 full trees", "RandomForestClassifier", {}, "integers"),
    "shallow_forest": _Model(
        "Random forest, depth 6, string labels and ZipMap",
        "RandomForestClassifier",
        {"max_depth": 6},
        "strings",
        gives_dicts=True,
    ),
    "boosting": _Model(
        "Gradient boosting, 300 trees of depth 3, ZipMap",
        "GradientBoostingClassifier",
        {"max_features": 4},
        "integers",
        gives_dicts=True,
    ),
    "deep_boosting": _Model(
        "Gradient boosting regressor, depth 10",
        "GradientBoostingRegressor",
        {"max_depth": 10, "max_features": 4},
        "numbers",
    ),
}


def _rows(count: int, seed: int) -> Any:
    return np.random.default_rng(seed).standard_normal((count, _FEATURES), np.float32)


def _train(model: _Model, path: Path) -> None:
    from skl2onnx import to_onnx
    from sklearn import ensemble

    x = _rows(_TRAINING_ROWS, 0)
    numbers = x[:, 0] * x[:, 1] + np.sin(x[:, 2:]).sum(1) / 3
    classes = np.digitize(numbers, [-0.5, 0.5])
    targets = {"numbers": numbers, "integers": classes, "strings": np.array([*"abc"])[classes]}
    estimator = getattr(ensemble, model.estimator)(random_state=0, **model.settings)
    estimator.fit(x, targets[model.targets])
    options = None if model.targets == "numbers" else {"zipmap": model.gives_dicts}
    path.write_bytes(to_onnx(estimator, x[:1], options=options).SerializeToString())


def _server(library: str, path: str) -> Callable[[Any], Any]:
    """Returns a function that gives the model's last output for some feeds."""
    if library == "sdops":
        import sdops

        graph = sdops.load(path)
        name = [*graph.outputs][-1]
        return lambda feeds: graph.run(feeds)[name]
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    return lambda feeds: session.run(None, feeds)[-1]


def _measure(library: str, path: str) -> Iterator[tuple[float, float]]:
    """Yields, for each batch size, the seconds for a request and a checksum of its output."""
    serve = _server(library, path)
    for size, count in _BATCHES:
        requests = [{"X": each} for each in np.split(_rows(size * count, 1), count)]
        rows = [[*x.values()] if isinstance(x, dict) else x for x in serve(requests[0])]
        scores = np.array(rows, np.float64).ravel()

        def serve_all(requests: list[Any] = requests) -> None:
            for each in requests:
                serve(each)

        seconds = statistics.median(timeit.repeat(serve_all, number=1, repeat=_REPEATS))
        yield seconds / count, float(np.abs(scores) @ np.linspace(1, 2, scores.size))


def _in_new_process(library: str, path: Path) -> Any:
    command = [sys.executable, "-m", "benchmarks.graphs.trees", str(path), "--measure", library]
    printed = subprocess.check_output(command, cwd=runner.ROOT, env=runner.child_environment())
    return json.loads(printed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.graphs.trees", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are made and kept")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(list(_measure(options.measure, str(options.folder)))))
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    print(
        "| Model | Rows | sdops | ONNX Runtime | sdops / ONNX Runtime |\n|---|---:|---:|---:|---:|"
    )
    for name, model in _MODELS.items():
        path = options.folder.resolve() / f"{name}.onnx"
        if not path.exists():
            _train(model, path)
        rounds = [[_in_new_process(x, path) for x in ("sdops", "onnxruntime")] for _ in range(3)]
        figures = np.median(rounds, axis=0)
        for (size, _), (ours, check), (theirs, wanted) in zip(_BATCHES, *figures, strict=True):
            if not math.isclose(check, wanted, rel_tol=1e-4):
                raise SystemExit(f"{name}: the outputs differ, with checksums {check} and {wanted}")
            factor, unit = (1e6, "us") if size == 1 else (1e3, "ms")
            times = " | ".join(f"{each * factor:.3g} {unit}" for each in (ours, theirs))
            print(f"| {model.title} | {size:,} | {times} | {ours / theirs:.2f} |")
    versions = ", ".join(f"{each} {version(each)}" for each in ("onnxruntime", "scikit-learn"))
    print(f"\n{runner.hardware()}; {versions}")


if __name__ == "__main__":
    main()
