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

import sdops
from tests.kernels.support import ROOT
from tests.robustness.internal_errors import recorded_internal_errors

LIMITS = {"array_bytes": 2**24, "list_length": 10_000, "loop_iterations": 200}
_DATA_BYTES = 2 * 2**30
# Of processor time, so a busy machine does not matter. It must allow for compiling a kernel.
_SECONDS = float(os.environ.get("FUZZ_SECONDS", 120))


def _described(error):
    """The innermost place in this project that `error` came through, and its message."""
    root = error.__cause__ or error
    frames = traceback.extract_tb(root.__traceback__)
    frame = next((x for x in frames[::-1] if str(ROOT) in x.filename), None)
    place = f"{os.path.relpath(frame.filename, ROOT)}:{frame.lineno}" if frame else "unknown"
    return f"{place} {type(root).__name__}: {error!s:.300}"


def _ending(trial):
    """How a trial ended and, if it met a bug, where. A bug counts even if it was caught."""
    with recorded_internal_errors() as bugs:
        try:
            next(trial, None)
            ending = "result", ""
        except sdops.SdopsError:
            ending = "refused", ""
        except Exception as error:
            ending = "escaped", _described(error)
    return ("internal", _described(bugs[0])) if bugs else ending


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
