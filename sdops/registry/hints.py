"""Hints for argument names that users bring from other libraries.

They appear only in the error for an unknown argument, so they are no part of an op's descriptor.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sdops.registry.op import Op

# Keyed by the op's name and the foreign argument's name.
_hints: dict[tuple[str, str], str] = {}


def argument_hints(**hints: str) -> Callable[["Op"], "Op"]:
    """Decorator, above `declare`: what to tell a caller who passes each of these unknown names.

    A hint says what to pass instead, as in `scale="use 'rate', which is 1 / scale"`.
    """

    def register(op: "Op") -> "Op":
        _hints.update({(op.name, name): hint for name, hint in hints.items()})
        return op

    return register


def find_hint(op_name: str, argument: str) -> str | None:
    """Returns the hint that the op declares for this unknown argument, if it has one."""
    return _hints.get((op_name, argument))
