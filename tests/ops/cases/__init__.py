"""One Case for each op, in a module named after its family, each with a list called CASES."""

import importlib
import pkgutil

ALL_CASES = [
    case
    for module in pkgutil.iter_modules(__path__)
    for case in importlib.import_module(f"{__name__}.{module.name}").CASES
]
