"""The table of the shipped ops. Each is declared when it is first asked for.

Importing every module of ops would take longer than the rest of a first call.
"""

import pkgutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sdops.core.collector import collector_paused
from sdops.core.critical import lazy_import
from sdops.registry.op import Op

PACKAGE = "sdops.declarable"
# A line for each name: the name, and the modules that declare its op or add to it.
INDEX = Path(__file__).with_name("op_index.txt")

# By name and by synonym. An op here may still lack its body, if its module is being imported.
declared: dict[str, Op] = {}
_complete: dict[str, Op] = {}


@cache
def _modules_by_name() -> dict[str, str]:
    return dict(line.split(" ", 1) for line in INDEX.read_text("ascii").splitlines())


def _import(modules: Iterable[str]) -> None:
    with collector_paused():
        for module in modules:
            lazy_import(module)


@cache
def all_shipped_ops() -> dict[str, Op]:
    """Returns every shipped op, by name and by synonym."""
    path = lazy_import(PACKAGE).__path__
    packages = [each.name for each in pkgutil.iter_modules(path, f"{PACKAGE}.") if each.ispkg]
    for package in packages:
        path = lazy_import(package).__path__
        _import(each.name for each in pkgutil.iter_modules(path, f"{package}."))
    return declared


def shipped_op(name: str) -> Op | None:
    """Returns the shipped op with this name or synonym, or None."""
    if (op := _complete.get(name)) is not None:
        return op
    if (modules := _modules_by_name().get(name)) is None:
        # The name is wrong, or its op is newer than the index.
        return all_shipped_ops().get(name)
    _import(f"{PACKAGE}.{each}" for each in modules.split())
    op = _complete[name] = declared[name]
    return op
