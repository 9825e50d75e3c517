"""Runs each library in a process of its own, one after the other."""

import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import device
from benchmarks.instructions import avx2_environment
from benchmarks.results import Measurement, Results
from benchmarks.rows import ON_GPU, ROWS, Row

ROOT = Path(__file__).parent.parent
# These hold OpenBLAS to an older processor's kernels.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_PACKAGES = {"floor": "numpy", "torch_deterministic": "torch"}
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3"}
_WITHOUT_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
_WITH_GPU = {device.VARIABLE: "1", "JAX_PLATFORMS": "cuda"}


def child_environment(*, gpu: bool = False) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _UNSET}
    return kept | _QUIET | (_WITH_GPU if gpu else _WITHOUT_GPU)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"^model name\s*: (.*)", text, re.MULTILINE)
    widest = next((flag for flag in ("avx512f", "avx2", "sve", "asimd") if flag in text), None)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parts = (model[1] if model else platform.processor(), platform.machine(), widest)
    return ", ".join([*filter(None, parts), f"{cores} logical cores", platform.system()])


def _run_library(results: Results, library: str, budget: float, switches: dict[str, str]) -> None:
    """A process that dies fails the row that it was on, and a new one takes the rest."""
    pending = list(results.rows)

    def record(measurement: Measurement) -> None:
        name = pending.pop(0)
        results.rows[name][library] = measurement
        outcomes = [f"{idiom} {time:.3f} ms" for idiom, time in measurement.times.items()]
        outcomes += [f"{idiom} FAILED" for idiom in measurement.failures]
        if outcomes:
            print(f"{library} {name}: {'; '.join(outcomes)}", file=sys.stderr)

    while pending:
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker", library, str(budget), *pending],
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=child_environment(gpu=ROWS[pending[0]] in ON_GPU) | switches,
        ) as worker:
            assert worker.stdout is not None
            version = worker.stdout.readline()
            for line in worker.stdout:
                record(Measurement(**json.loads(line)))
        results.versions[library] = json.loads(version) if version else "(failed to import)"
        fault = f"the process ended with status {worker.returncode}"
        if not version:
            while pending:
                record(Measurement(failures={"import": fault}))
        elif pending:
            record(Measurement(failures={"process": fault}))


def passes_gpu_tests() -> bool:
    """Run the tests that need a GPU on every core, since most of their time is NVRTC's."""
    command = [sys.executable, "-m", "pytest", "tests/cuda", "-q", "-m", "gpu", "-n", "auto"]
    return not subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode


def run(
    rows: Sequence[Row],
    libraries: Sequence[str],
    budget: float,
    command: str,
    *,
    only_avx2: bool = False,
) -> Results:
    """Time `rows` in each of `libraries`, for about `budget` seconds an idiom."""
    switches = avx2_environment() if only_avx2 else {}
    results = Results(command, hardware(), platform.python_version())
    if only_avx2:
        results.hardware += "; every library is held to AVX2 (MKL only on Intel's processors)"
    if any(row in ON_GPU for row in rows):
        results.hardware = f"{device.gpu_name()}; {results.hardware}"
    results.rows = {row.name: {} for row in rows}
    for library in libraries:
        if importlib.util.find_spec(_PACKAGES.get(library, library)) is None:
            results.versions[library] = None
        else:
            _run_library(results, library, budget, switches)
    return results
