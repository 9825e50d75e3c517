"""Parses the `sdops` command line into a subcommand and its options."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

import sdops
from sdops.cli import convert, execute, info, inspect, ops, run
from sdops.cli.terminal import report

_COMMANDS = {
    "run": run,
    "exec": execute,
    "ops": ops,
    "inspect": inspect,
    "convert": convert,
    "info": info,
}
_NEGATIVE_NUMBER = re.compile(r"-(\.?\d[\d.,e+j-]*|inf|infinity|nan)", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    """An ArgumentParser that reports a usage error in one line, like the command's other errors."""

    def error(self, message: str) -> NoReturn:
        report("error", f"{message}; see '{self.prog} --help'")
        self.exit(2)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Returns the parsed options, whose `main` attribute is the subcommand's function."""
    parser = _Parser(prog="sdops", description="Run ops, and graphs of them.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sdops {sdops.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False
        )
        command.set_defaults(main=module.main)
        module.configure(command)
    if words and words[0] in _COMMANDS:
        # The top-level parser would not allow options between positional values.
        return commands.choices[words[0]].parse_intermixed_args(_escape_negative_numbers(words[1:]))
    return parser.parse_args(words or ["--help"])


def _escape_negative_numbers(words: Sequence[str]) -> list[str]:
    """Returns the words with a space before each negative number, except after -o and --save.

    argparse would take -1e-3 and -inf for options. With a leading space they are positional values,
    and still valid literals. After -o, --output or --save the word is a name, which a space would
    change.
    """
    return [
        f" {word}"
        if _NEGATIVE_NUMBER.fullmatch(word) and before not in ("--save", "-o", "--output")
        else word
        for before, word in zip(["", *words], words, strict=False)
    ]
