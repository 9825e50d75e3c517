"""The ops that need a CUDA library that the emulator lacks, as docs/cuda.md lists them."""

import re
from contextlib import contextmanager
from pathlib import Path

from sdops.core.errors import InternalError
from tests.cuda.emulator import MissingLibraryError

PAGE = (Path(__file__).parents[2] / "docs" / "cuda.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("\n## Ops that need a CUDA library\n")[2].partition("\n## ")[0]
NEED_A_LIBRARY = [
    op for row in re.findall(r"(?m)^\|.*", SECTION) for op in re.findall(r"`(\w+)`", row)
]


@contextmanager
def as_far_as_emulated(op, internal_errors):
    """Ends the block early if a listed op reaches a missing library. Any other op fails there.

    `internal_errors` is the fixture of that name.
    """
    try:
        yield
    except InternalError as error:
        if not (op in NEED_A_LIBRARY and isinstance(error.__cause__, MissingLibraryError)):
            raise
        internal_errors.remove(error)
