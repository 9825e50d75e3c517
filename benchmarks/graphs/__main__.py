"""Time whole graphs beside TensorFlow and ONNX Runtime, each in a process of its own."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.metadata import packages_distributions, version
from pathlib import Path

from benchmarks import runner
from benchmarks.report import format_speed_up

_KERAS = ("MobileNetV2", "ResNet50", "EfficientNetB0", "InceptionV3", "DenseNet121")
_STARTS = {
    "sdops": "import sdops; sdops.load('graph.pb').run(feeds, outputs)",
    "TensorFlow": "import tensorflow.compat.v1 as tf; tf.disable_eager_execution(); "
    "tf.import_graph_def(tf.GraphDef.FromString(open('graph.pb', 'rb').read()), name=''); "
    "name = lambda x: x if ':' in x else x + ':0'; "
    "tf.Session().run(list(map(name, outputs)), {name(k): v for k, v in feeds.items()})",
}
_READ = "from numpy import load; feeds, outputs = {**load('inputs.npz')}, [*load('expected.npz')]"


def _python(*words: str | Path) -> bytes:
    command = [sys.executable, *map(str, words)]
    return subprocess.check_output(command, cwd=runner.ROOT, env=runner.child_environment())


def _row(title: str, unit: str, peer: str, ours: float, theirs: float) -> str:
    ratio = format_speed_up(theirs / ours)
    return f"| {title} | {ours:.3g} {unit} | {peer}, {theirs:.3g} {unit} | {ratio} |"


def _compared(
    title: str, unit: str, peer: str, ours: str, theirs: str, path: Path | str = ""
) -> str:
    (first, check), (second, wanted) = (
        json.loads(_python("-m", "benchmarks.graphs.work", each, path)) for each in (ours, theirs)
    )
    if check is not None and not math.isclose(check, wanted, rel_tol=1e-3):
        raise SystemExit(f"{title}: the outputs differ, with checksums {check} and {wanted}")
    return _row(title, unit, peer, first, second)


def _start(program: str, folder: Path) -> tuple[float, float]:
    """A new process's seconds and megabytes, with bytecode cached as it is after an install."""
    environment = runner.child_environment() | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    times = []
    for _ in range(4):
        began = time.perf_counter()
        command = [sys.executable, "-c", f"{_READ}; {program}"]
        with subprocess.Popen(command, cwd=folder, env=environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"this failed: {program}")
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:]), usage.ru_maxrss * 1024 / 1e6


def _rows(folder: Path, small: Path | None) -> Iterator[str]:
    from huggingface_hub import hf_hub_download

    if missing := [name for name in _KERAS if not (folder / f"{name}.pb").exists()]:
        _python("tests/importers/keras_models.py", "--frozen-only", folder, *missing)
    for name in _KERAS:
        path = folder / f"{name}.pb"
        yield _compared(
            f"{name}, frozen, batch 1", "ms", "TensorFlow", "sdops_model", "tensorflow_model", path
        )
    encoder = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    yield _compared(
        "MiniLM, 8 x 128 tokens", "ms", "ONNX Runtime", "sdops_model", "onnxruntime_model", encoder
    )
    yield _compared(
        "Message passing, 1M edges x 64",
        "ms",
        "TensorFlow",
        "sdops_messages",
        "tensorflow_messages",
    )
    yield _compared(
        "A node in a chain of 10,000", "us", "NumPy in a loop", "sdops_chain", "numpy_chain"
    )
    peak = "Memory that ResNet50's first run allocates", "MB", "weights + 2 x live set"
    yield _compared(*peak, "sdops_peak", "allowed_peak", folder / "ResNet50.pb")
    if small is not None:
        ours, theirs = (_start(program, small) for program in _STARTS.values())
        yield _row("New process: import, load and run", "s", "TensorFlow", ours[0], theirs[0])
        yield _row("The same, resident memory", "MB", "TensorFlow", ours[1], theirs[1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.graphs", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the Keras models are made and kept")
    parser.add_argument(
        "--small", type=Path, help="a folder of graph.pb, inputs.npz and expected.npz, to start on"
    )
    options = parser.parse_args()
    print("| Work | sdops | Peer | Ratio |\n|---|---:|---:|---:|")
    for row in _rows(options.folder.resolve(), options.small and options.small.resolve()):
        print(row, flush=True)
    known = packages_distributions()
    names = (known[each][0] for each in ("numpy", "llvmlite", "tensorflow", "onnxruntime"))
    print(f"\n{runner.hardware()}; {', '.join(f'{each} {version(each)}' for each in names)}")


if __name__ == "__main__":
    main()
