"""Write the ops' index, reference page, stub and snapshot of descriptors. Run after a change.

What stands in the snapshot is a promise: a review should see nothing in it go or change.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from google.protobuf import text_format

import sdops
from sdops.registry.catalog import find_op
from sdops.registry.documentation import details, python_signature
from sdops.registry.shipped import INDEX
from tools.ops_stub import stub

_ROOT = Path(__file__).resolve().parents[1]
_INTRODUCTION = """\
# Op reference

<!-- tools/describe_ops.py writes this page -->

`sdops ops NAME` or `help(sdops.ops.NAME)` gives an op in full, with its dtypes. [Ops](ops.md) has
what all calls share.
"""


def _shipped() -> list[str]:
    return [name for name in sdops.list_ops() if find_op(name).is_shipped]


def _row(name: str) -> str:
    op_def = sdops.describe(name)
    summary = " ".join(op_def.doc.partition("\n\n")[0].split())
    more = [
        f"{heading}: `{text.partition(').')[0]})`." if text[0] == "(" else f"{heading}: `{text}`."
        for heading, text in details(op_def).items()
        if heading.startswith(("Numbered", "Synonyms"))
    ]
    cells = f"`{name}{python_signature(op_def)}`", " ".join([summary, *more])
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page() -> str:
    families = defaultdict(list)
    for name in _shipped():
        families[find_op(name).family.replace("_", " ").capitalize()].append(_row(name))
    tables = (
        "\n".join([f"## {family}\n", "| Op | Result |", "|---|---|", *rows, ""])
        for family, rows in sorted(families.items())
    )
    return "\n".join([_INTRODUCTION, *tables])


def snapshot() -> str:
    """A line for each op, without its prose or its place in the source."""
    lines = []
    for op_def in map(sdops.describe, _shipped()):
        op_def.ClearField("doc")
        op_def.ClearField("family")
        for translation in op_def.translations:
            translation.ClearField("doc")
        lines.append(
            text_format.MessageToString(
                op_def, as_one_line=True, use_short_repeated_primitives=True
            )
        )
    return "\n".join([*lines, ""])


def index() -> str:
    return subprocess.check_output([sys.executable, "-m", "tools.op_index"], cwd=_ROOT, text=True)


FILES = {
    INDEX: index,
    _ROOT / "docs" / "op-reference.md": page,
    _ROOT / "sdops" / "ops.pyi": lambda: stub(map(sdops.describe, _shipped())),
    _ROOT / "tests" / "op_descriptors.txt": snapshot,
}

if __name__ == "__main__":
    for path, contents in FILES.items():
        path.write_text(contents(), encoding="utf-8")
