"""One Case for each op, in a module named after its family, each with a list called CASES."""

import importlib
import pkgutil

ALL_CASES = [
    case
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
    if not module.ispkg
    for case in importlib.import_module(module.name).CASES
]
