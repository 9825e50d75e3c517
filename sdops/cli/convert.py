"""`sdops convert`."""

import argparse
from pathlib import Path

import sdops
from sdops.core.errors import InvalidValueError

SUMMARY = "Save a model in sdops's own format."

_OTHER_FORMATS = (".pb", ".pbtxt", ".onnx")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a TensorFlow GraphDef or a .sdg file")
    parser.add_argument("target", metavar="OUT.sdg", type=Path, help="the file to write")


def main(options: argparse.Namespace) -> None:
    # The two paths may be the wrong way round, and the original would be lost.
    if options.target.suffix.lower() in _OTHER_FORMATS:
        raise InvalidValueError(
            f"convert writes the .sdg format, but {str(options.target)!r} is named as another"
        )
    sdops.load(options.model).save(options.target)
