"""What `run` and `exec` share: their options, and printing or saving what they compute."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdops.cli.array_files import write_arrays
from sdops.cli.terminal import plain, report
from sdops.core.arrays import Array
from sdops.core.gpu import to_host
from sdops.core.spec import Spec


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save", metavar="FILE.npz", type=Path, help="save the results instead of printing them"
    )
    parser.add_argument("--seed", type=int, help="fix the random numbers")
    parser.add_argument("--device", help="cpu (the default) or cuda")
    parser.add_argument("--threads", metavar="N", type=int, help="default: one for each core")


def _flattened(results: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """A list comes out as the entries that are set, each under its index."""
    for name, value in results.items():
        if isinstance(value, list):
            yield from ((f"{name}[{at}]", x) for at, x in enumerate(value) if x is not None)
        else:
            yield name, value


def deliver(results: Mapping[str, Any], path: Path | None) -> None:
    results = {name: to_host(array) for name, array in _flattened(results)}
    narrow = [name for name, array in results.items() if array.dtype.name == "bfloat16"]
    held = {**results, **{name: results[name].astype(np.float32) for name in narrow}}
    if path is None:
        for name, array in results.items():
            print(f"{plain(name)}: {Spec.of(array)}")
            print(np.array2string(held[name], separator=", ", floatmode="unique"))
        return
    write_arrays(path, held)
    if narrow:
        names = ", ".join(map(repr, narrow))
        report("note", f".npz has no bfloat16, so float32 holds the exact values of {names}")
