"""Write the table of supported ops in docs/tensorflow.md. Run after mapping an op."""

import re
from collections import defaultdict
from pathlib import Path

from sdops.importers.tensorflow.functions import CALLS
from sdops.importers.tensorflow.operations import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from sdops.importers.tensorflow.table import MAPPINGS, TOPICS
from sdops.importers.tensorflow.translator import CASES, IFS, WHILES

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tensorflow.md"
_TABLE = re.compile(
    r"(?<=<!-- tools/list_tensorflow_ops.py writes this table -->\n).*?(?=<!--)", re.S
)
_CONTROL_FLOW = (
    *CALLS, *IFS, *CASES, *WHILES, *SWITCHES, *MERGES, *ENTERS, *EXITS, *NEXT_ITERATIONS, "LoopCond"
)  # fmt: skip


def table() -> str:
    """Returns the Markdown table of supported ops, with a row for each topic."""
    by_topic = defaultdict(list, {"control flow": list(_CONTROL_FLOW)})
    for op in MAPPINGS:
        by_topic[TOPICS[op].replace("_", " ")].append(op)
    rows = [f"| {x.capitalize()} | {', '.join(sorted(by_topic[x]))} |" for x in sorted(by_topic)]
    count = sum(map(len, by_topic.values()))
    return "\n".join([f"| Kind | Ops ({count} in all) |", "|---|---|", *rows, "", ""])


def updated(page: str) -> str:
    """Returns the text of the page with its table of ops brought up to date."""
    return _TABLE.sub(lambda _: "\n" + table(), page, count=1)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
