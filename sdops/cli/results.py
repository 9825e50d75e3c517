"""The options that `sdops run` and `sdops exec` share, and the output of their results."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdops.cli.array_files import write_arrays
from sdops.cli.terminal import escape_unprintable, report
from sdops.core import narrow, strings
from sdops.core.arrays import Array
from sdops.core.gpu import to_host
from sdops.core.spec import Spec

# `repr` escapes whatever a terminal would act on.
_TEXT: Any = {"object": lambda x: repr(strings.decode(x) if isinstance(x, bytes) else x)}


def add_options(parser: argparse.ArgumentParser) -> None:
    """Adds --save, --seed, --device and --threads to a command's parser."""
    parser.add_argument(
        "--save", metavar="FILE.npz", type=Path, help="save the results instead of printing them"
    )
    parser.add_argument("--seed", type=int, help="fix the random numbers")
    parser.add_argument("--device", help="cpu (the default) or cuda")
    parser.add_argument("--threads", metavar="N", type=int, help="default: one for each core")


def _flattened(results: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """Yields each result with its name. A list yields each entry that is set, as `name[index]`.

    A list of dicts yields a vector for each key, as `name[key]`.
    """
    for name, value in results.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield from ((f"{name}[{key}]", np.array([x[key] for x in value])) for key in value[0])
        elif isinstance(value, list):
            yield from ((f"{name}[{at}]", x) for at, x in enumerate(value) if x is not None)
        else:
            yield name, value


def print_or_save(results: Mapping[str, Any], path: Path | None) -> None:
    """Prints the results or, if there is a `path`, saves them there as a .npz file.

    bfloat16 and the narrow dtypes, which are not NumPy's own, are widened exactly.
    """
    results = {name: to_host(array) for name, array in _flattened(results)}
    widened = {
        name: x.astype(np.float32) if x.dtype.name == "bfloat16" else narrow.widened(x)
        for name, x in results.items()
    }
    if path is None:
        for name, array in results.items():
            print(f"{escape_unprintable(name)}: {Spec.of(array)}")
            print(
                np.array2string(widened[name], separator=", ", floatmode="unique", formatter=_TEXT)
            )
        return
    write_arrays(path, widened)
    changed: dict[tuple[str, str], list[str]] = {}
    for name, array in results.items():
        if widened[name] is not array:
            changed.setdefault((array.dtype.name, widened[name].dtype.name), []).append(repr(name))
    for (old, new), names in changed.items():
        report("note", f".npz has no {old}, so {new} holds the exact values of {', '.join(names)}")
