"""The mappings from ONNX's ops to ours, in one module for each topic.

Importing this package registers all of them in `table.MAPPINGS`.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
