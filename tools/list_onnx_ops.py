"""Write the table of supported ops in docs/onnx.md. Run after mapping an op."""

import re
from pathlib import Path

from onnx import defs

from sdops.importers.onnx.definitions import has_function_body
from sdops.importers.onnx.table import MAPPINGS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "onnx.md"
# Later opsets are read too, but the page must not change with the installed onnx.
OPSET = 29
_TABLE = re.compile(r"(?<=<!-- tools/list_onnx_ops.py writes this table -->\n).*?(?=<!--)", re.S)


def table() -> str:
    names = {each.name for each in defs.get_all_schemas() if defs.has(each.name, OPSET, "")}
    others = names - MAPPINGS.keys()
    defined = {name for name in others if has_function_body(defs.get_schema(name, OPSET))}
    kinds = {
        "Mapped": names & MAPPINGS.keys(),
        "By ONNX's definition": defined,
        "Refused": others - defined,
    }
    for name in sorted(MAPPINGS.keys() - names):
        domain, _, op = name.rpartition(".")
        kind = f"In `{domain}`" if domain else "Not in the standard"
        kinds.setdefault(kind, set()).add(op)
    rows = [
        f"| {kind} ({len(ops)}) | {', '.join(sorted(ops))} |" for kind, ops in kinds.items() if ops
    ]
    return "\n".join([f"| Kind | Ops, up to opset {OPSET} |", "|---|---|", *rows, "", ""])


if __name__ == "__main__":
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(_TABLE.sub(lambda _: "\n" + table(), page, count=1), encoding="utf-8")
