"""The `sdops ops` command, which lists the ops or prints one op's documentation."""

import argparse

import sdops
from sdops.cli.terminal import print_table
from sdops.core.schemas import Message
from sdops.registry.documentation import docstring, python_signature

SUMMARY = "List the ops, or document one."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="an op's name or synonym")
    parser.add_argument("--proto", action="store_true", help="give descriptors as protobuf text")


def main(options: argparse.Namespace) -> None:
    names = sdops.list_ops() if options.name is None else [options.name]
    op_defs = [sdops.describe(name) for name in names]
    if options.proto:
        from google.protobuf.text_format import MessageToString

        print("\n".join(f"# {each.name}\n{MessageToString(each)}" for each in op_defs), end="")
    elif options.name is None:
        rows = [(each.name, each.family, _summary(each)) for each in op_defs]
        print_table(["Op", "Family", "Summary"], rows)
    else:
        (op_def,) = op_defs
        print(f"{op_def.name}{python_signature(op_def)}\n\n{docstring(op_def)}")


def _summary(op_def: Message) -> str:
    """Returns the first paragraph of an op's documentation, on one line."""
    return " ".join(op_def.doc.partition("\n\n")[0].split())
