"""The `sdops exec` command, which runs one op on values from the command line."""

import argparse
from typing import Any

import sdops
from sdops.cli import results
from sdops.cli.progress import Progress
from sdops.cli.values import add_once, read_input, read_literal, split_name
from sdops.core.schemas import Message

SUMMARY = "Run one op."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="a name from 'sdops ops'")
    parser.add_argument(
        "values",
        metavar="[NAME=]VALUE",
        nargs="*",
        default=[],
        help="an input, by position or name, as a .npy file or a literal such as [[1,2]]; "
        "or an argument, such as keep_prob=0.9, dtype=int64 or i_args=[7]",
    )
    results.add_options(parser)


def main(options: argparse.Namespace) -> None:
    if options.threads is not None:
        sdops.set_num_threads(options.threads)
    op_def = sdops.describe(options.op)
    input_names = {each.name for each in op_def.inputs}
    given = {"seed": options.seed, "device": options.device}
    named: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    inputs = []
    for name, text in map(split_name, options.values):
        if name is None:
            inputs.append(read_input(text))
        else:
            add_once(named, name, read_input(text) if name in input_names else read_literal(text))
    with Progress("Running"):
        result = sdops.execute(options.op, *inputs, **named)
    arrays = result if isinstance(result, tuple) else (result,)
    names = _output_names(op_def, len(arrays))
    results.print_or_save(dict(zip(names, arrays, strict=True)), options.save)


def _output_names(op_def: Message, count: int) -> list[str]:
    """Returns a name for each of an op's `count` results. Variadic outputs are numbered."""
    if any(output.variadic for output in op_def.outputs):
        return [f"{op_def.outputs[0].name}_{index}" for index in range(count)]
    return [output.name for output in op_def.outputs]
