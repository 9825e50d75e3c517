"""The process that measures one library on one stream, and prints the result as JSON.

`python -m benchmarks.graphs.stream_worker FUNCTION LIBRARY STREAM FOLDER SCRATCH`
"""

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.graphs.stream_table import STREAMS, Feeds

# How many of the timed requests have their outputs compared, after the first of the warm-up.
_COMPARED = 3


@dataclass(frozen=True)
class Job:
    """A library and a stream. `folder` has the models, and `scratch` is shared between jobs."""

    library: str
    stream: str
    folder: Path
    scratch: Path

    def load(self) -> Callable[[Feeds], Any]:
        """Loads the model, and returns the function that answers a request."""
        path = STREAMS[self.stream].path(self.folder)
        if self.library == "sdops":
            import sdops

            return sdops.load(path).run
        import onnxruntime

        return partial(onnxruntime.InferenceSession(path).run, None)

    def file(self, suffix: str) -> Path:
        return self.scratch / f"{self.library}-{self.stream}{suffix}"


def record(job: Job) -> None:
    """Saves the outputs of a few requests, and the names of the modules that were imported."""
    warm_up, timed = STREAMS[job.stream].requests()
    outputs: list[Any] = []
    for answer in map(job.load(), [warm_up[0], *timed[:_COMPARED]]):
        outputs += answer.values() if job.library == "sdops" else answer
    np.savez(job.file(".npz"), *outputs)
    job.file(".modules").write_text("\n".join(sys.modules))


def request_time(job: Job) -> float:
    """Returns the mean milliseconds of a timed request."""
    warm_up, timed = STREAMS[job.stream].requests()
    run = job.load()
    for feeds in warm_up:
        run(feeds)
    began = time.perf_counter()
    for feeds in timed:
        run(feeds)
    return 1e3 * (time.perf_counter() - began) / len(timed)


def peak_memory(job: Job) -> float:
    """Returns the peak resident megabytes of a load and the whole stream, less the feeds."""
    requests = [feeds for part in STREAMS[job.stream].requests() for feeds in part]
    run = job.load()
    for feeds in requests:
        run(feeds)
    held: int = sum(array.nbytes for feeds in requests for array in feeds.values())
    unit = 1 if sys.platform == "darwin" else 1024
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - held) / 1e6


def first_answer_time(job: Job) -> float:
    """Returns the milliseconds to load and answer once, with the modules of `record` imported."""
    for name in job.file(".modules").read_text().splitlines():
        with suppress(ImportError):  # Some modules are made by others, and have no file.
            importlib.import_module(name)
    feeds = STREAMS[job.stream].requests()[1][0]
    began = time.perf_counter()
    run = job.load()
    run(feeds)
    return 1e3 * (time.perf_counter() - began)


if __name__ == "__main__":
    function, library, stream, folder, scratch = sys.argv[1:]
    print(json.dumps(globals()[function](Job(library, stream, Path(folder), Path(scratch)))))
