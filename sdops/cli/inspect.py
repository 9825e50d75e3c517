"""The `sdops inspect` command, which summarises a model without running it."""

import argparse
from collections import Counter
from pathlib import Path

from sdops.cli import model_options
from sdops.cli.graphviz import as_dot
from sdops.cli.progress import Progress
from sdops.cli.terminal import print_table
from sdops.core.errors import GraphError
from sdops.core.files import atomic_writer
from sdops.executor.session import Session
from sdops.graph.pruning import extract
from sdops.graph.support import is_supported, unsupported_ops, with_nested
from sdops.importers import read_model

SUMMARY = "Show a model's signatures, inputs, outputs and ops, and which ops are unsupported."


def configure(parser: argparse.ArgumentParser) -> None:
    model_options.add(parser)
    parser.add_argument("--dot", metavar="FILE.dot", type=Path, help="also draw it, for Graphviz")


def main(options: argparse.Namespace) -> None:
    if options.dot is not None:
        model_options.require_not_a_model(options.dot, "--dot writes Graphviz text", ".sdg")
    with Progress("Loading"):
        model = read_model(options.model, options.signature, default_to_first=True)
    dataflow, session = model.dataflow, Session(model.dataflow)
    if options.dot is not None:
        with atomic_writer(options.dot) as file:
            file.write(as_dot(session).encode())

    nodes = [node for _, node in with_nested(dataflow, dataflow.nodes)]
    counts = Counter(node.op for node in nodes if is_supported(node))
    missing, needed = unsupported_ops(dataflow, dataflow.nodes), _needed_unsupported_ops(session)
    constants = sum(len(graph.constants) for graph in dataflow.walk())
    constant_bytes = sum(x.nbytes for graph in dataflow.walk() for x in graph.constants.values())
    variables = sum(x.value.nbytes for x in dataflow.variables.values() if x.value is not None)

    print(f"Nodes: {len(nodes):,}")
    print(f"Constants: {constants:,} ({constant_bytes:,} bytes)")
    if dataflow.variables:
        print(f"Variables: {len(dataflow.variables):,} ({variables:,} bytes)")
    print(f"Unsupported ops: {len(missing) or 'none'}")
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("Signature", "Inputs", "Outputs"): [
            (name + " (shown)" * (name == model.signature), *map(", ".join, signature))
            for name, signature in model.signatures.items()
        ],
        ("Input", "Type"): list(session.inputs.items()),
        ("Output", "Type"): [
            (name, session.spec(ref) or "unknown") for name, ref in session.default_outputs.items()
        ],
        ("Op", "Nodes"): list(counts.most_common()),
        ("Unsupported op", "Nodes", "First node", "Outputs need it"): [
            (op, len(names), names[0], "yes" if op in needed else "no")
            for op, names in missing.items()
        ],
    }
    for headings, rows in tables.items():
        if rows:
            print()
            print_table(headings, rows)


def _needed_unsupported_ops(session: Session) -> dict[str, list[str]]:
    """Returns the unsupported ops that the default outputs need, each with its nodes' names."""
    try:
        needed = extract(session.dataflow, session.default_outputs)
    except GraphError:  # The graph has a cycle, which a run will report.
        needed = session.dataflow
    return unsupported_ops(needed, needed.nodes)
