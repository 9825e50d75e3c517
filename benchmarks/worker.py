"""The process that times one library: `python -m benchmarks.worker LIBRARY SECONDS ROW...`.

It writes lines of JSON: the library's version, then a Measurement for each row.
"""

import faulthandler
import importlib
import json
import math
import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict
from time import perf_counter
from typing import Any

from benchmarks import checks, device
from benchmarks.libraries import Idioms
from benchmarks.results import Measurement
from benchmarks.rows import ROWS, Row

_WANTED_REPEATS = 5
# A slow call may overrun its budget this many times over to get the wanted repeats.
_OVERRUN = 3
# An idiom that is this many times slower than an earlier one is not repeated.
_HOPELESS = 2
_HUNG_SECONDS = 180


def _median_ms(call: Callable[[], Any], budget: float, best_ms: float) -> float:
    times: list[float] = []
    began = perf_counter()
    while True:
        times.append(device.milliseconds(call))
        end = perf_counter()
        allowed = budget * (_OVERRUN if len(times) < _WANTED_REPEATS else 1)
        # Cheap idioms get a fair trial, as their first calls can be far from typical.
        hopeless = end - began > budget / 10 and min(times) > _HOPELESS * best_ms
        if hopeless or end - began >= allowed:
            return statistics.median(times)


def _describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def measure(
    entry: Callable[..., Idioms], row: Row, budget: float, *, checked: bool = True
) -> Measurement:
    """Warm up, check and time each idiom that `entry` offers for `row`."""
    measurement = Measurement()
    inputs = row.build()
    check = getattr(checks, row.kind)(**inputs) if checked else None
    try:
        idioms = entry(**inputs)
    except Exception as error:
        return Measurement(failures={"set-up": _describe(error)})
    for name, call in idioms.items():
        try:
            result = call()
            if check is not None:
                check(device.to_host(result[0] if isinstance(result, tuple) else result))
            del result
            measurement.times[name] = _median_ms(call, budget, measurement.best or math.inf)
        except Exception as error:
            measurement.failures[name] = _describe(error)
    return measurement


def _main(library: str, budget: str, *names: str) -> None:
    # Whatever a library prints must stay out of the results.
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    module = importlib.import_module(f"benchmarks.libraries.{library}")
    print(json.dumps(module.VERSION), file=channel)
    for name in names:
        faulthandler.dump_traceback_later(_HUNG_SECONDS + 20 * float(budget), exit=True)
        row, measurement = ROWS[name], Measurement()
        if entry := getattr(module, row.kind, None):
            measurement = measure(entry, row, float(budget), checked=library != "floor")
        print(json.dumps(asdict(measurement)), file=channel)


if __name__ == "__main__":
    _main(*sys.argv[1:])
