import subprocess
import sys

import pytest

import sdops
from tools import describe_ops


def test_the_public_names():
    """Each is a permanent promise."""
    assert sdops.__all__ == [
        "Generator", "Graph", "GraphBuilder", "Input", "InternalError", "SdopsError", "Spec",
        "composite", "declare", "default_rng", "derive_bp", "describe", "execute", "get_limits",
        "get_num_threads", "grad", "helper", "infer", "list_ops", "load", "ops", "set_limits",
        "set_num_threads",
    ]  # fmt: skip
    assert [name for name in sdops.__all__ if not getattr(sdops, name).__doc__] == []


def test_the_public_names_of_the_dask_extra():
    assert sdops.dask.__all__ == ["execute", "run"]
    assert all(getattr(sdops.dask, name).__doc__ for name in sdops.dask.__all__)


@pytest.mark.peer
@pytest.mark.parametrize("library", ["jax", "torch"])
def test_the_public_names_of_a_bridge(library):
    bridge = getattr(sdops, library)
    assert bridge.__all__ == ["execute"] and bridge.execute.__doc__


@pytest.mark.parametrize("library", ["dask", "jax", "torch"])
def test_without_a_library_the_error_says_what_to_install(library):
    program = f"""
import sys
sys.modules["{library}"] = None
from sdops import *
import sdops
try:
    sdops.{library}
except ImportError as error:
    print(isinstance(error, SdopsError), error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.startswith("True") and f"pip install 'sdops[{library}]'" in printed


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (sdops.Graph, ["inputs", "outputs", "profile", "run", "save", "weights", "with_weights"]),
        (sdops.GraphBuilder, ["build", "call", "constant", "input", "op", "variable"]),
    ],
)
def test_the_public_methods(kind, names):
    assert [name for name in dir(kind) if not name.startswith("_")] == names


@pytest.mark.parametrize("path", describe_ops.FILES, ids=lambda path: path.name)
def test_the_descriptors_are_as_recorded(path):
    recorded, current = path.read_text(encoding="utf-8"), describe_ops.FILES[path]()
    changed = set(recorded.splitlines()) ^ set(current.splitlines())
    assert not changed, "if this is meant, run python -m tools.describe_ops"


@pytest.mark.parametrize("module", ["sdops", "sdops.cli"])
def test_importing_loads_nothing_heavy(module):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {
        "cupy",
        "dask",
        "jax",
        "llvmlite",
        "ml_dtypes",
        "numba",
        "onnx",
        "rich",
        "scipy",
        "tensorflow",
        "torch",
    }
    assert module in loaded
    assert heavy.intersection(loaded) == set()


def test_a_kernel_runs_without_numba_or_the_graph_compiler():
    program = "import sys, sdops; sdops.execute('random_gamma', [8], 2.0); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"llvmlite", "numba", "sdops.compiler"}.intersection(loaded) == {"llvmlite"}
