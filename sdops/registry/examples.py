"""The examples in the shipped ops' help.

A package of `declarable` may have a file `examples.txt`. In it, a line `# NAME` starts the example
of that op, which is a doctest that may use `sdops` and `np`. Only a request for help reads it.
"""

import re
import sys
from functools import cache
from pathlib import Path

from sdops.core.schemas import Message
from sdops.registry.op import Op


@cache
def read_examples(path: Path) -> dict[str, str]:
    """Returns the examples in a file, if it exists, by the name of their op."""
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    parts = re.split(r"^# (\w+)$", text, flags=re.MULTILINE)[1:]
    return {name: example.strip() for name, example in zip(parts[::2], parts[1::2], strict=True)}


def with_example(op: Op) -> Message:
    """Returns a copy of the op's OpDef, whose doc ends with the op's example if it has one."""
    copy = type(op.op_def)()
    copy.CopyFrom(op.op_def)
    if op.is_shipped and (source := sys.modules[op.shape_function.__module__].__file__):
        example = read_examples(Path(source).with_name("examples.txt")).get(op.name)
        copy.doc += f"\n\n{example}" if example else ""
    return copy
