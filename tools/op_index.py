"""Print, for each shipped op's name, the modules that declare the op or add to it.

It watches the modules as they are imported, and so needs a process of its own.
"""

from collections import defaultdict
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any
from unittest.mock import patch

from sdops.registry import shipped


def main() -> None:
    importing, execute = [""], SourceFileLoader.exec_module
    states: dict[str, Any] = {}
    modules: defaultdict[str, set[str]] = defaultdict(set)

    def note_changes() -> None:
        for name, op in shipped.declared.items():
            state = [x.copy() if isinstance(x, list | dict) else x for x in vars(op).values()]
            if states.get(name) != state:
                states[name] = state
                modules[name].add(importing[-1].removeprefix(f"{shipped.PACKAGE}."))

    def watched(loader: SourceFileLoader, module: ModuleType) -> None:
        note_changes()
        importing.append(module.__name__)
        execute(loader, module)
        note_changes()
        importing.pop()

    with patch.object(SourceFileLoader, "exec_module", watched):
        shipped.all_shipped_ops()
    for name in sorted(modules):
        print(name, *sorted(modules[name]))


if __name__ == "__main__":
    main()
