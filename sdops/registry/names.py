"""Which names of ops are reserved for sdops.

Only those of the first release are, so shipping a new op breaks nobody who has declared one of the
same name. Graphs refer to a newer op by a prefixed key, which no user's op can have.
"""

from pathlib import Path

SHIPPED_PREFIX = "sdops."
# This list never grows.
RESERVED = frozenset(Path(__file__).with_name("reserved_names.txt").read_text("ascii").split())


def shipped_key(name: str) -> str:
    """The key that always means the op which sdops ships under this name."""
    return name if name in RESERVED else SHIPPED_PREFIX + name.removeprefix(SHIPPED_PREFIX)
