"""`sdops run`."""

import argparse
from typing import Any

import sdops
from sdops.cli import model_options, results
from sdops.cli.values import add_once, read_data, read_input, split_name
from sdops.core.errors import InvalidValueError

SUMMARY = "Run a model."


def configure(parser: argparse.ArgumentParser) -> None:
    model_options.add(parser)
    parser.add_argument(
        "-i",
        "--input",
        metavar="[NAME=]VALUE",
        action="append",
        default=[],
        help="feed a tensor from a .npy file or a literal such as 0.9, true or [[1,2]]; without "
        "NAME, a .npz file feeds each array by its key and any other value feeds the sole input; "
        "may be repeated",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="NAME",
        action="append",
        help="fetch a tensor in place of the model's own outputs; may be repeated",
    )
    results.add_options(parser)


def main(options: argparse.Namespace) -> None:
    if options.threads is not None:
        sdops.set_num_threads(options.threads)
    graph = sdops.load(options.model, signature=options.signature)
    feeds: dict[str, Any] = {}
    for word in options.input:
        for name, value in _read_feeds(word, graph).items():
            add_once(feeds, name, value)
    fetched = graph.run(feeds, options.output, device=options.device, seed=options.seed)
    # A node without outputs is fetched only to make it run.
    arrays = {name: array for name, array in fetched.items() if array is not None}
    results.deliver(arrays, options.save)


def _read_feeds(word: str, graph: sdops.Graph) -> dict[str, Any]:
    name, text = split_name(word)
    if name is not None:
        return {name: read_input(text)}
    data = read_data(text)
    if isinstance(data, dict):
        return data
    if len(graph.inputs) != 1:
        raise InvalidValueError(
            f"say what {text.strip()!r} feeds, as in -i NAME=VALUE; "
            f"the model's inputs are {list(graph.inputs)}"
        )
    return dict.fromkeys(graph.inputs, data)
