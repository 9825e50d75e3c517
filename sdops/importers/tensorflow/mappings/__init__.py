"""The mappings of TensorFlow ops, in a module for each topic. Importing this fills the table."""

import importlib
import pkgutil

from sdops.importers.tensorflow.table import MAPPINGS, TOPICS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
    TOPICS.update(dict.fromkeys(MAPPINGS.keys() - TOPICS.keys(), _module.name))
