"""The `sdops exec` command, which runs one op on values from the command line."""

import argparse
from typing import Any

import sdops
from sdops.cli import results
from sdops.cli.progress import Progress
from sdops.cli.text_values import read_strings, shaped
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
    by_name = {each.name: each for each in op_def.inputs}
    by_position = [each for each in op_def.inputs if not each.keyword_only]
    given = {"seed": options.seed, "device": options.device}
    named: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    inputs: list[Any] = []
    for name, text in map(split_name, options.values):
        if name is None:
            # The last input may be variadic.
            inputs.append(_read(text, by_position[: len(inputs) + 1][-1:]))
        else:
            value = _read(text, [by_name[name]]) if name in by_name else read_literal(text)
            add_once(named, name, value)
    with Progress("Running"):
        result = sdops.execute(options.op, *inputs, **named)
    arrays = result if isinstance(result, tuple) else (result,)
    names = _output_names(op_def, len(arrays))
    results.print_or_save(dict(zip(names, arrays, strict=True)), options.save)


def _read(text: str, input_defs: list[Message]) -> Any:
    """Returns the value of an input. `input_defs` has its InputDef, unless the op has no inputs."""
    if [list(each.dtypes) for each in input_defs] != [["string"]] or text == "none":
        return read_input(text)
    value = read_strings(text, None)
    return shaped(value, None) if isinstance(value, tuple) else value


def _output_names(op_def: Message, count: int) -> list[str]:
    """Returns a name for each of an op's `count` results. Variadic outputs are numbered."""
    if any(output.variadic for output in op_def.outputs):
        return [f"{op_def.outputs[0].name}_{index}" for index in range(count)]
    return [output.name for output in op_def.outputs]
