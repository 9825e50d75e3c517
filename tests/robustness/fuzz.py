"""Runs numbered trials in a process whose memory and processor time are capped.

    python -m tests.robustness.fuzz FOLDER KIND START STOP

FOLDER keeps the corpus between uses. With one trial, what it tries is shown too.
"""

import faulthandler
import json
import os
import pickle
import random
import resource
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from google.protobuf.message import DecodeError

import sdops
from tests.kernels.support import ROOT

LIMITS = {"array_bytes": 2**24, "list_length": 10_000, "loop_iterations": 200}
_DATA_BYTES = 2 * 2**30
# Of processor time, so a busy machine does not matter. It must allow for compiling a kernel.
_SECONDS = float(os.environ.get("FUZZ_SECONDS", 120))
_EXPLAINED = (sdops.SdopsError, OSError, DecodeError)
# An SdopsError that only passes one of these on does not name the cause.
_SLIPS = (AssertionError, AttributeError, LookupError, NameError, StopIteration, ZeroDivisionError)


def _ending(trial):
    """How it ended, and for an exception from outside sdops, where."""
    try:
        next(trial, None)
    except Exception as error:
        is_ours, cause = isinstance(error, sdops.SdopsError), error.__cause__
        if "AssertionError" in str(error):  # From a program, whose errors keep no cause.
            return "slip", f"program {error!s:.300}"
        if is_ours and (cause is None or isinstance(cause, _EXPLAINED)):
            return "refused", ""
        root = cause if is_ours else error
        frames = traceback.extract_tb(root.__traceback__)
        frame = next((x for x in frames[::-1] if str(ROOT) in x.filename), frames[-1])
        kind = "escaped" if not is_ours else "slip" if isinstance(root, _SLIPS) else "passed on"
        place = f"{os.path.relpath(frame.filename, ROOT)}:{frame.lineno}"
        return kind, f"{place} {type(root).__name__}: {error!s:.300}"
    return "result", ""


def _work(kind, start, stop):
    from tests.robustness.trials import TRIALS

    resource.setrlimit(resource.RLIMIT_DATA, (_DATA_BYTES, _DATA_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, all_threads=False, chain=True)
    sdops.set_limits(**LIMITS)
    sdops.set_num_threads(2)
    warnings.simplefilter("ignore")
    for number in range(start, stop):
        trial = TRIALS[kind](random.Random(f"{kind} {number}"))
        tried = next(trial)
        if stop == start + 1:
            print(tried, file=sys.stderr)
        signal.setitimer(signal.ITIMER_PROF, _SECONDS)
        print(json.dumps(_ending(trial)), flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)


def write_corpus(folder):
    from tests.robustness.corpus import make_corpus

    (folder / "corpus.pickle").write_bytes(pickle.dumps(make_corpus(folder)))


def fuzz(folder, kind, start, stop, **environment):
    """The ending of each trial, as a kind and a description. A crash or a hang is "died"."""
    endings = []
    paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]), "OPENBLAS_NUM_THREADS": "1"}
    while (first := start + len(endings)) < stop:
        program = f"from tests.robustness.fuzz import _work; _work({kind!r}, {first}, {stop})"
        with tempfile.TemporaryDirectory(dir=folder) as own:
            process = subprocess.run(
                [sys.executable, "-c", program],
                cwd=own,
                env=os.environ | paths | environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=1800,
            )
        assert process.returncode <= 0, process.stderr
        endings += [tuple(json.loads(line)) for line in process.stdout.splitlines()]
        if process.returncode:
            endings.append(("died", f"signal {-process.returncode} {process.stderr[:700]}"))
        if stop == start + 1:
            print(process.stderr)
    return endings


def main(folder, kind, start, stop):
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    if not (folder / "corpus.pickle").exists():
        write_corpus(folder)
    endings = fuzz(folder, kind, int(start), int(stop))
    print(kind, dict(Counter(ending for ending, _ in endings)))
    places = {}
    for number, (ending, detail) in enumerate(endings, int(start)):
        if detail:
            place = detail if ending == "died" else detail.split()[0]
            places.setdefault((ending, place), []).append(f"trial {number}: {detail}")
    for (ending, _), found in sorted(places.items()):
        print(f"{ending} x{len(found)}, {found[0]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
