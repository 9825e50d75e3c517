"""What the commands that take a model share."""

import argparse
from pathlib import Path

from sdops.core.errors import InvalidValueError

_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".index", ".onnx")


def add(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a TensorFlow GraphDef, SavedModel folder or .meta file, an ONNX model or a .sdg file",
    )
    parser.add_argument(
        "--signature", metavar="NAME", help="a SavedModel's signature, in place of its default one"
    )


def require_not_a_model(target: Path, purpose: str, *more_suffixes: str) -> None:
    """Two paths may be the wrong way round, and the original would be lost."""
    if target.suffix.lower() in (*_MODEL_SUFFIXES, *more_suffixes):
        raise InvalidValueError(f"{purpose}, but {str(target)!r} is named as another format")
