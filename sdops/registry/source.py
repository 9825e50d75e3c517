"""A writer of the straight-line functions that bind and dispatch calls."""

from functools import lru_cache
from types import CodeType
from typing import Any


@lru_cache(maxsize=1024)
def _compiled(text: str) -> CodeType:
    """Compiles a function's source, which ops with similar signatures share."""
    return compile(text, "<prepared call>", "exec")


class Source:
    """The lines of a function's body, and the objects that its global names stand for.

    The lines hold names from an op's signature, and never text or numbers from a call.
    """

    def __init__(self, name: str, parameters: str) -> None:
        self._name = name
        self._lines = [f"def {name}({parameters}):"]
        self._globals: dict[str, Any] = {}

    def add(self, text: str, *, when: str | None = None, **named: Any) -> None:
        """Adds lines that use the `named` objects, under the condition `when` if there is one."""
        lines = list(filter(None, text.splitlines()))
        if when is not None:
            lines = [f"if {when}:", *(f"    {line}" for line in lines)]
        self._lines += [f"    {line}" for line in lines]
        self._globals.update(named)

    def refer(self, stem: str, value: Any) -> str:
        """Returns a new global name for the value."""
        name = f"{stem}_{len(self._globals)}"
        self._globals[name] = value
        return name

    def function(self) -> Any:
        """Returns the function. Its attribute `source` holds its text, for debugging."""
        text = "\n".join(self._lines)
        exec(_compiled(text), self._globals)
        function = self._globals.pop(self._name)
        # Python specialises a code object to its globals, so each function needs its own copy.
        function.__code__, function.source = function.__code__.replace(), text
        return function
