"""The options and checks shared by the commands that take a model: run, inspect and convert."""

import argparse
from pathlib import Path

from sdops.core.errors import InvalidValueError

_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".index", ".onnx")


def add(parser: argparse.ArgumentParser) -> None:
    """Adds the MODEL argument and the --signature option to a command's parser."""
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a TensorFlow GraphDef, SavedModel folder or .meta file, an ONNX model or a .sdg file",
    )
    parser.add_argument(
        "--signature", metavar="NAME", help="a SavedModel's signature, in place of its default one"
    )


def require_not_a_model(target: Path, purpose: str, *more_suffixes: str) -> None:
    """Raises if `target` has a TensorFlow or ONNX suffix, or one of `more_suffixes`.

    The user may have swapped two paths, and writing to `target` would destroy the model. `purpose`
    begins the error message.
    """
    if target.suffix.lower() in (*_MODEL_SUFFIXES, *more_suffixes):
        raise InvalidValueError(f"{purpose}, but {str(target)!r} is named as another format")
