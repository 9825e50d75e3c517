"""Draw and average samples on a local cluster, with sdops.dask and with dask.array.random."""

import argparse
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask.array as da
from distributed import Client, LocalCluster

import sdops

_ALPHA = 2.5
_SEED = 7
# Each takes the numbers of samples in all and in a chunk, and gives a lazy float32 array.
_DRAWS: dict[tuple[str, str], Callable[[int, int], Any]] = {
    ("Normal", "sdops.dask"): lambda size, chunk: sdops.dask.execute(
        "random_normal", [size], seed=_SEED, chunks=chunk
    ),
    ("Normal", "dask.array.random"): lambda size, chunk: da.random.default_rng(
        _SEED
    ).standard_normal(size, chunks=chunk, dtype="float32"),
    (f"Gamma({_ALPHA})", "sdops.dask"): lambda size, chunk: sdops.dask.execute(
        "random_gamma", [size], _ALPHA, seed=_SEED, chunks=chunk
    ),
    (f"Gamma({_ALPHA})", "dask.array.random"): lambda size, chunk: da.random.default_rng(
        _SEED
    ).standard_gamma(_ALPHA, size, chunks=chunk, dtype="float32"),
}


@contextmanager
def local_client(workers: int, memory_limit: str = "1GB") -> Iterator[Any]:
    """A client of worker processes with a thread each, which listen only on the loopback."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # Dask serves its health checks even without a dashboard, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        yield client


def _peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _measure(draw: Callable[[int, int], Any], size: int, chunk: int, workers: int) -> str:
    """On a cluster of its own, so that the peak is this row's."""
    with local_client(workers) as client:
        processes = set(client.nthreads())
        # Imports and compiling are not timed. The sizes differ, or workers would share the result.
        for count, worker in enumerate(processes, 2):
            client.compute(draw(count, 1).mean(), workers=[worker]).result()
        start = time.perf_counter()
        mean = draw(size, chunk).mean().compute()
        seconds = time.perf_counter() - start
        peaks = client.run(_peak_bytes)
    if set(peaks) != processes:
        raise SystemExit(
            "a worker was restarted, so its peak memory is lost; try a smaller --chunk"
        )
    rate, peak = size / seconds / 1e6, max(peaks.values()) / 1e6
    return f"{seconds:.1f} | {rate:,.0f} | {peak:.0f} | {mean:.5f}"


def _count(text: str) -> int:
    if not 1 <= float(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be 1 or more, got {text}")
    return int(float(text))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--size", type=_count, default=10**10, help="samples; by default 1e10")
    parser.add_argument("--chunk", type=_count, default=2**24, help="samples in a chunk")
    parser.add_argument("--workers", type=_count, default=2, help="processes, of one thread each")
    options = parser.parse_args(arguments)
    print(
        f"The mean of {options.size:,} float32 samples, in chunks of {options.chunk:,}, "
        f"on {options.workers} workers.\n\n"
        "| Samples | Library | Seconds | Millions a second | Peak MB of a worker | Mean |\n"
        "|---|---|--:|--:|--:|--:|"
    )
    for (samples, library), draw in _DRAWS.items():
        figures = _measure(draw, options.size, options.chunk, options.workers)
        print(f"| {samples} | {library} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
