"""Calls of each TensorFlow op, written as for `tf.raw_ops` but with inputs by position.

Each function takes a Maker, and is tried in every dtype.
"""

import importlib
import pkgutil

import numpy as np

SAMPLES = {}


def samples(names):
    def register(function):
        SAMPLES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def ints(*values):
    return np.array(values, np.int32)


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
