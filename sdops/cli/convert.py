"""The `sdops convert` command, which loads a model and saves it as a .sdg file."""

import argparse
from pathlib import Path

import sdops
from sdops.cli import model_options
from sdops.cli.progress import Progress

SUMMARY = "Save a model in sdops's own format."


def configure(parser: argparse.ArgumentParser) -> None:
    model_options.add(parser)
    parser.add_argument("target", metavar="OUT.sdg", type=Path, help="the file to write")


def main(options: argparse.Namespace) -> None:
    model_options.require_not_a_model(options.target, "convert writes the .sdg format")
    with Progress("Converting"):
        sdops.load(options.model, signature=options.signature).save(options.target)
