"""Time calls by name beside NumPy, with new sizes, parameter values and seeds on every call."""

import argparse
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks import runner
from benchmarks.small_calls.work import Call, Work, all_work

# The fewest and most elements of each band, and the number of calls that are timed together.
BANDS = ((8, 16, 36), (1000, 2000, 24), (30_000, 60_000, 6))
_NEW_PROCESS = "import numpy, sdops; sdops.execute('random_gamma', [8], 2.5)"


def _microseconds(call: Call, batch: Sequence[tuple[Any, ...]]) -> float:
    """Returns the mean time of a call on each of the batch's values."""
    began = time.perf_counter()
    for values in batch:
        call(*values)
    return 1e6 * (time.perf_counter() - began) / len(batch)


def _batch(work: Work, rng: np.random.Generator, band: tuple[int, int, int]) -> list[Any]:
    """Returns new values for a batch of calls. Every batch has the same sizes, in a new order."""
    sizes = rng.permutation(np.linspace(*band).round().astype(int)).tolist()
    seeds = rng.integers(2**63, size=len(sizes)).tolist()
    return [
        (*work.draw(rng, size), seed if work.is_seeded else None)
        for size, seed in zip(sizes, seeds, strict=True)
    ]


def _band_table(band: tuple[int, int, int], rounds: int) -> Iterator[str]:
    """Yields a band's table. The calls take turns, and each time is the least of all rounds."""
    rng, works = np.random.default_rng(0), list(all_work())
    times = [[math.inf] * (1 + len(work.idioms)) for work in works]
    eight, unit = np.ones(8, np.float32), math.inf
    for _ in range(rounds):
        for work, least in zip(works, times, strict=True):
            unit = min(unit, _microseconds(np.add, [(eight, eight)] * 500))
            warm_up, batch = _batch(work, rng, band)[:2], _batch(work, rng, band)
            for at, call in enumerate((work.ours, *work.idioms)):
                _microseconds(call, warm_up)
                least[at] = min(least[at], _microseconds(call, batch))
    yield f"### {band[0]:,} to {band[1]:,} elements\n"
    yield f"| Op | sdops, us | NumPy, us | Ratio | Beyond NumPy, in units of {unit:.2f} us |"
    yield "|---|---:|---:|---:|---:|"
    ratios = []
    for work, (ours, *idioms) in zip(works, times, strict=True):
        best = min(idioms)
        ratios += [ours / best] * work.in_mean
        cells = f"{ours:.1f} | {best:.1f} | {ours / best:.2f} | {(ours - best) / unit:.1f}"
        yield f"| {work.title} | {cells} |"
    mean = statistics.geometric_mean(ratios)
    yield f"| Geometric mean of the headline ops | | | {mean:.2f} | |\n"


def _process_seconds(program: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-c", program]
    environment = runner.child_environment()
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    subprocess.run(command, check=True, cwd=runner.ROOT, env=environment)
    return time.perf_counter() - began


def _process_table(rounds: int) -> Iterator[str]:
    """Yields the table for a new process. The tables before it have warmed the kernel cache."""
    times = [list(map(_process_seconds, (_NEW_PROCESS, "import numpy"))) for _ in range(rounds)]
    ours, numpy = np.min(times, axis=0)
    yield "### A new process\n"
    yield "| Work | sdops, s | Importing NumPy, s | Beyond NumPy, s |\n|---|---:|---:|---:|"
    cells = f"{ours:.2f} | {numpy:.2f} | {ours - numpy:.2f}"
    yield f"| Import, and draw from random_gamma | {cells} |\n"


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.small_calls", description=__doc__)
    parser.add_argument(
        "--rounds", type=int, default=100, help="the batches of each call (default %(default)s)"
    )
    rounds = parser.parse_args(arguments).rounds
    if rounds < 1:
        parser.error(f"--rounds must be at least 1, got {rounds}")
    for band in BANDS:
        print("\n".join(_band_table(band, rounds)), flush=True)
    print("\n".join(_process_table(min(rounds, 5))))
    print(f"The unit is one `np.add` on 8 elements. {runner.hardware()}; NumPy {np.__version__}")


if __name__ == "__main__":
    main(sys.argv[1:])
