"""Time sdops beside NumPy, mkl_random, PyTorch, TensorFlow and JAX, and print Markdown tables."""

import argparse
import importlib.util
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import device, report, rows, runner
from benchmarks.libraries import LABELS, ON_CPU, ON_GPU
from benchmarks.results import Results
from sdops import SdopsError

_COMMAND = "python -m benchmarks"


def _libraries(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in LABELS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(LABELS)}")
    return [name for name in LABELS if name in names]


def _seconds(text: str) -> float:
    if not 0 <= float(text) <= 3600:
        raise argparse.ArgumentTypeError(f"must be from 0 to 3600, got {text}")
    return float(text)


def _destination(text: str) -> Path:
    """Checked now, so that a slip does not cost a whole run."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in an existing folder")
    return path


def _chart_destination(text: str) -> Path:
    if Path(text).suffix not in (".svg", ".png"):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .svg or .png")
    if importlib.util.find_spec("matplotlib") is None:
        raise argparse.ArgumentTypeError("a chart needs matplotlib, which is not installed")
    return _destination(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    add = parser.add_argument
    add("prefixes", nargs="*", metavar="PREFIX", help="only rows whose names start with these")
    add("--headline", action="store_true", help="only headline rows")
    add("--gpu", action="store_true", help="the GPU's tests, unless rows are chosen, then its rows")
    add("--list", action="store_true", help="name the rows and stop")
    add("--libraries", type=_libraries, metavar="A,B", help=f"some of {','.join(LABELS)}")
    add(
        "--seconds",
        type=_seconds,
        default=0.25,
        help="how long to repeat each call for (default %(default)s)",
    )
    add("--quick", action="store_const", dest="seconds", const=0, help="time each call once")
    add("--instructions", choices=["avx2"], help="hold every library to this instruction set")
    add("--json", type=_destination, metavar="FILE", help="keep the results")
    add("--from-json", type=Path, metavar="FILE", help="report on kept results, and time nothing")
    add("--chart", type=_chart_destination, metavar="FILE", help="draw an .svg or .png chart")
    return parser


def _kept_results(path: Path, chosen: Sequence[rows.Row], libraries: Sequence[str]) -> Results:
    try:
        results = Results.from_json(path.read_bytes())
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{str(path)!r} does not hold benchmark results: {error}") from error
    results.versions = {
        name: results.versions[name] for name in libraries if name in results.versions
    }
    results.rows = {
        row.name: {name: kept for name, kept in results.rows[row.name].items() if name in libraries}
        for row in chosen
        if row.name in results.rows
    }
    if not results.rows:
        raise ValueError(f"{str(path)!r} holds none of the chosen rows")
    return results


def main(arguments: Sequence[str]) -> int:
    """The exit status is 1 if sdops failed on a row, or in a test."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    libraries, passed = options.libraries or (ON_GPU if options.gpu else ON_CPU), True
    try:
        chosen = rows.select(options.prefixes, headline=options.headline, gpu=options.gpu)
        if options.list:
            print("\n".join(f"{row.name:35} {row.title}" for row in chosen))
            return 0
        if options.from_json:
            results = _kept_results(options.from_json, chosen, libraries)
        else:
            if options.gpu:
                device.gpu_name()  # Without one, the tests would all be skipped.
                passed = bool(options.prefixes) or runner.passes_gpu_tests()
            command = f"{_COMMAND} {shlex.join(arguments)}".strip()
            only_avx2 = options.instructions == "avx2"
            results = runner.run(chosen, libraries, options.seconds, command, only_avx2=only_avx2)
        print(report.markdown(results))
        if options.json:
            options.json.write_text(results.to_json())
        if options.chart:
            from benchmarks import chart

            chart.draw(results, options.chart)
    except (OSError, ValueError, SdopsError) as error:
        parser.exit(2, f"{_COMMAND}: error: {error}\n")
    failed = any("sdops" in row and row["sdops"].failures for row in results.rows.values())
    return int(failed or not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
