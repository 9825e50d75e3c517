"""From the words of a command line to a subcommand and its options."""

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
    def error(self, message: str) -> NoReturn:
        report("error", f"{message}; see '{self.prog} --help'")
        self.exit(2)


def parse(words: Sequence[str]) -> argparse.Namespace:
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
        # Through the top parser, options could not stand between positional values.
        return commands.choices[words[0]].parse_intermixed_args(_shield_numbers(words[1:]))
    return parser.parse_args(words or ["--help"])


def _shield_numbers(words: Sequence[str]) -> list[str]:
    """argparse takes -1e-3 and -inf for options, but not after a space, which a literal allows."""
    return [
        f" {word}"
        if _NEGATIVE_NUMBER.fullmatch(word) and before not in ("--save", "-o", "--output")
        else word
        for before, word in zip(["", *words], words, strict=False)
    ]
