"""What the tests of kernels share."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import sdops
from sdops.registry.dispatch import record_helpers, unpack

ROOT = Path(__file__).parents[2]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def digest(results):
    return hashlib.sha256(b"".join(each.tobytes() for each in unpack(results))).hexdigest()


def on_any_threads(op, *inputs, **arguments):
    """Returns the result, which a kernel must give with the same bits on 1, 2 and 7 threads."""
    before, results = sdops.get_num_threads(), []
    for threads in (1, 2, 7):
        sdops.set_num_threads(threads)
        with record_helpers() as used:
            results.append(sdops.execute(op, *inputs, **arguments))
        assert used[-1][0].function.__module__.startswith("sdops.helpers."), f"no kernel ran {op}"
    sdops.set_num_threads(before)
    assert len(set(map(digest, results))) == 1, f"{op} depends on the thread count"
    return results[0]


def run_python(*arguments, cwd=ROOT, **environment):
    """What a new process prints. It must succeed."""
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
