"""`sdops inspect`."""

import argparse
from collections import Counter

import sdops
from sdops.cli.terminal import print_table
from sdops.core.files import as_path
from sdops.graph.support import is_supported, unsupported_ops
from sdops.importers import read_model

SUMMARY = "Show a model's inputs, outputs and ops, and which ops are unsupported."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a TensorFlow GraphDef or a .sdg file")


def main(options: argparse.Namespace) -> None:
    dataflow = read_model(as_path(options.model))
    graph = sdops.Graph(dataflow)
    counts = Counter(node.op for node in dataflow.nodes.values() if is_supported(node))
    missing = unsupported_ops(dataflow, dataflow.nodes)
    size = sum(value.nbytes for value in dataflow.constants.values())

    print(f"Nodes: {len(dataflow.nodes):,}")
    print(f"Constants: {len(dataflow.constants):,} ({size:,} bytes)")
    print(f"Unsupported ops: {len(missing) or 'none'}")
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("Input", "Type"): list(graph.inputs.items()),
        ("Output", "Type"): [(name, spec or "unknown") for name, spec in graph.outputs.items()],
        ("Op", "Nodes"): list(counts.most_common()),
        ("Unsupported op", "Nodes", "First node"): [
            (op, len(nodes), nodes[0]) for op, nodes in missing.items()
        ],
    }
    for headings, rows in tables.items():
        if rows:
            print()
            print_table(headings, rows)
