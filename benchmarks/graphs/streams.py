"""Time streams of requests that change shape, beside ONNX Runtime, each in a process of its own.

A figure is the median over the rounds, in each of which both libraries start a new process. A
stream's figure in one round is the mean of its requests, after a warm-up on other shapes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import runner
from benchmarks.graphs import stream_worker
from benchmarks.graphs.stream_table import (
    EIGHT_BIT_STREAMS,
    MAIN_STREAMS,
    NARROW_STREAMS,
    OTHER_STREAMS,
    STREAMS,
)
from benchmarks.graphs.stream_worker import Job

_LIBRARIES = ("sdops", "onnxruntime")


class _Row(NamedTuple):
    title: str
    unit: str
    stream: str
    measure: Callable[[Job], float]


_ROWS = {
    **{name: _Row(x.title, "ms", name, stream_worker.request_time) for name, x in STREAMS.items()},
    "memory": _Row(
        "distilgpt2, peak resident memory", "MB", "distilgpt2", stream_worker.peak_memory
    ),
    "4bit-memory": _Row(
        "distilgpt2, 4-bit weights, peak resident memory",
        "MB",
        "distilgpt2-4bit-int8",
        stream_worker.peak_memory,
    ),
    "load": _Row("MiniLM, load and answer once", "ms", "minilm", stream_worker.first_answer_time),
}
_GROUPS = {
    "main": list(MAIN_STREAMS),
    "other": list(OTHER_STREAMS),
    "8-bit": list(EIGHT_BIT_STREAMS),
    "narrow": list(NARROW_STREAMS),
}


def _in_new_process(function: Callable[[Job], Any], job: Job) -> Any:
    words = function.__name__, job.library, job.stream, job.folder, job.scratch
    command = [sys.executable, "-m", stream_worker.__name__, *map(str, words)]
    printed = subprocess.check_output(command, cwd=runner.ROOT, env=runner.child_environment())
    return json.loads(printed)


def _compare_outputs(jobs: list[Job]) -> None:
    """Exits unless the libraries give the same outputs. This also fills the kernel cache."""
    for job in jobs:
        _in_new_process(stream_worker.record, job)
    with np.load(jobs[0].file(".npz")) as ours, np.load(jobs[1].file(".npz")) as theirs:
        for got, wanted in zip(ours.values(), theirs.values(), strict=True):
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
                problem = f"{got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
                raise SystemExit(f"{jobs[0].stream}: an output is {problem}")
            error = np.abs(got - wanted).max() / np.abs(wanted).max()
            if not error <= STREAMS[jobs[0].stream].tolerance:
                raise SystemExit(f"{jobs[0].stream}: an output has a relative error of {error:.2g}")


def _measure(row: _Row, folder: Path, rounds: int) -> tuple[float, float]:
    """Returns sdops's and ONNX Runtime's figures. They alternate, so noise hits both alike."""
    STREAMS[row.stream].path(folder)
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [Job(library, row.stream, folder, Path(scratch)) for library in _LIBRARIES]
        _compare_outputs(jobs)
        figures = [[_in_new_process(row.measure, job) for job in jobs] for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*figures, strict=True))
    return ours, theirs


def _figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _lines(names: Collection[str], folder: Path, rounds: int) -> Iterator[str]:
    """Yields the table's rows, with a geometric mean after each group that was run in full."""
    ratios = {}
    for name in (each for each in _ROWS if each in names):
        row = _ROWS[name]
        ours, theirs = _measure(row, folder, rounds)
        ratios[name] = ours / theirs
        cells = row.title, _figure(ours, row.unit), _figure(theirs, row.unit)
        yield f"| {' | '.join(cells)} | {ratios[name]:.2f} |"
        for group, members in _GROUPS.items():
            if name == members[-1] and ratios.keys() >= set(members):
                mean = statistics.geometric_mean(ratios[each] for each in members)
                yield f"| **Geometric mean of the {group} streams** | | | **{mean:.2f}** |"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.graphs.streams", description=__doc__
    )
    known = [*_GROUPS, *_ROWS]
    parser.add_argument("folder", type=Path, help="where the models are made and kept")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="by default, %(default)s")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"unknown name {unknown[0]!r}; choose from {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    names = {each for name in options.names or _ROWS for each in _GROUPS.get(name, [name])}
    print("| Work | sdops | ONNX Runtime | sdops / ONNX Runtime |\n|---|---:|---:|---:|")
    for line in _lines(names, options.folder.resolve(), options.rounds):
        print(line, flush=True)
    versions = (f"{each} {version(each)}" for each in ("numpy", "llvmlite", "onnxruntime"))
    print(f"\n{runner.hardware()}; {', '.join(versions)}")


if __name__ == "__main__":
    main()
