"""The mappings from TensorFlow's ops to ours, in one module for each topic.

Importing this package registers all of them in `table.MAPPINGS`.

Many mappings bind `node.emit` to a local `op`, so that `op("add", x, y)` adds a call. A mapping
whose outputs come from several calls gathers them into one node with `identity_n`.
"""

import importlib
import pkgutil

from sdops.importers.tensorflow.table import MAPPINGS, TOPICS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
    TOPICS.update(dict.fromkeys(MAPPINGS.keys() - TOPICS.keys(), _module.name))
