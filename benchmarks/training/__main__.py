"""Time a training step (forward, backward and update) beside PyTorch, each in its own process."""

import argparse
import json
import subprocess
import sys
import tempfile
from importlib.metadata import version
from typing import Any

import numpy as np

from benchmarks import runner
from benchmarks.report import format_speed_up
from benchmarks.training.work import ROWS


def _measured(library: str, name: str, path: str) -> Any:
    command = [sys.executable, "-m", "benchmarks.training.work", library, name, path]
    printed = subprocess.check_output(command, cwd=runner.ROOT, env=runner.child_environment())
    return json.loads(printed.splitlines()[-1])


def _line(name: str, path: str) -> str:
    row = ROWS[name]
    (theirs, wanted), (ours, losses) = (_measured(x, name, path) for x in ("torch", "sdops"))
    # The libraries draw different dropout masks, and add Adam's epsilon at different points.
    if not np.allclose(losses, wanted, rtol=0.05 if row.dropout else 1e-2 if row.adam else 1e-4):
        raise SystemExit(f"{row.title}: the losses are {losses}, but PyTorch's are {wanted}")
    return f"| {row.title} | {ours:.1f} ms | {theirs:.1f} ms | {format_speed_up(theirs / ours)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(ROWS)}; by default all")
    parser.add_argument("--minilm", help="MiniLM's ONNX file, which is otherwise downloaded")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"unknown rows {sorted(unknown)}")
    print("| Training step | sdops | PyTorch | Speed-up |\n|---|---:|---:|---:|")
    for name in options.rows or ROWS:
        if ROWS[name].is_text and options.minilm is None:
            from huggingface_hub import hf_hub_download

            options.minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        with tempfile.TemporaryDirectory() as folder:
            path = options.minilm if ROWS[name].is_text else f"{folder}/model.onnx"
            print(_line(name, path), flush=True)
    print(f"\n{runner.hardware()}; torch {version('torch')}")


if __name__ == "__main__":
    main()
