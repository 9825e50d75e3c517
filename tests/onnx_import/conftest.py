"""onnx computes its node cases whenever a process asks for them, which takes several seconds."""

import pickle
from contextlib import suppress
from functools import cache

import numpy as np
import onnx
import pytest
from onnx.backend.test import loader

from sdops.core.files import atomic_writer
from tests.disk_cache import FOLDER

compute_node_cases = loader.load_node_model_tests


@cache
def stored_node_cases():
    path = FOLDER / f"node-cases-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    with suppress(OSError):
        return pickle.loads(path.read_bytes())
    cases = compute_node_cases()
    with suppress(OSError):
        FOLDER.mkdir(parents=True, exist_ok=True)
        with atomic_writer(path) as file:
            file.write(pickle.dumps(cases))
    return cases


# ONNX's own runner gets its cases from here too.
loader.load_node_model_tests = stored_node_cases


@pytest.fixture
def uncompiled(monkeypatch):
    """Graphs are planned and rewritten, but no time goes on compiling kernels."""
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
