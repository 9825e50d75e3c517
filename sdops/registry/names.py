"""The op names that are reserved for sdops.

Only the names in the first release are reserved, so adding a shipped op never breaks a user's op
of the same name. Graphs refer to a newer shipped op by a prefixed key, which no user's op can
have.
"""

from pathlib import Path

SHIPPED_PREFIX = "sdops."
# This list never grows.
RESERVED = frozenset(Path(__file__).with_name("reserved_names.txt").read_text("ascii").split())


def shipped_key(name: str) -> str:
    """Returns the key that refers to the shipped op of this name, and never to a user's op."""
    return name if name in RESERVED else SHIPPED_PREFIX + name.removeprefix(SHIPPED_PREFIX)
