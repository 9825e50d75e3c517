"""Declarable ops on fast, reproducible kernels, and a runtime for graphs of them.

The names in `__all__`, and `sdops.dask`, are the public interface. Every other module is private.
"""

from typing import Any as _Any

from sdops.core import critical as _critical

# An interrupted import would leave only some ops declared, and could not be repeated.
with _critical.critical_section():
    from sdops import declarable as _declarable  # noqa: F401 (declares the ops)
    from sdops import ops
    from sdops.core.errors import InternalError, SdopsError
    from sdops.core.spec import Spec
    from sdops.helpers.cpu.pool import get_num_threads, set_num_threads
    from sdops.models import Graph, GraphBuilder, grad, load
    from sdops.registry.annotations import Input
    from sdops.registry.backward import derive_bp
    from sdops.registry.calls import describe, execute, infer, list_ops
    from sdops.registry.catalog import declare, helper
    from sdops.registry.composite import composite
    from sdops.registry.limit_settings import get_limits, set_limits

__version__ = "0.1.0"

__all__ = [
    "Graph",
    "GraphBuilder",
    "Input",
    "InternalError",
    "SdopsError",
    "Spec",
    "composite",
    "declare",
    "derive_bp",
    "describe",
    "execute",
    "get_limits",
    "get_num_threads",
    "grad",
    "helper",
    "infer",
    "list_ops",
    "load",
    "ops",
    "set_limits",
    "set_num_threads",
]


def __getattr__(name: str) -> _Any:
    # `dask` is not in `__all__`, since `from sdops import *` must work without Dask installed.
    if name == "dask":
        return _critical.lazy_import("sdops.dask")
    raise AttributeError(f"module 'sdops' has no attribute {name!r}")
