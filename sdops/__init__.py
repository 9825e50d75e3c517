"""Declarable ops on fast, reproducible kernels, and a runtime for graphs of them.

The names in `__all__`, `sdops.dask`, `sdops.jax` and `sdops.torch` are the public interface. Every
other module is private.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from sdops.core import collector as _collector
from sdops.core import critical as _critical

# An interrupted import would leave some modules half made, and could not be repeated.
with _critical.critical_section(), _collector.collector_paused():
    from sdops import ops
    from sdops.core.errors import InternalError, SdopsError
    from sdops.core.spec import Spec
    from sdops.helpers.cpu.pool import get_num_threads, set_num_threads
    from sdops.registry.annotations import Input
    from sdops.registry.backward import derive_bp
    from sdops.registry.calls import describe, execute, infer, list_ops
    from sdops.registry.catalog import declare, helper
    from sdops.registry.composite import composite
    from sdops.registry.limit_settings import get_limits, set_limits

# These are imported on first use, since calling an op needs neither the compiler, the executor nor
# numpy.random.
_LAZY_MODULES = {
    **dict.fromkeys(("Graph", "GraphBuilder", "grad", "load"), "sdops.models"),
    **dict.fromkeys(("Generator", "default_rng"), "sdops.generator"),
}
if _TYPE_CHECKING:
    from sdops.generator import Generator, default_rng
    from sdops.models import Graph, GraphBuilder, grad, load

__version__ = "0.1.0"

__all__ = [
    "Generator",
    "Graph",
    "GraphBuilder",
    "Input",
    "InternalError",
    "SdopsError",
    "Spec",
    "composite",
    "declare",
    "default_rng",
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
    # These are not in `__all__`, since `from sdops import *` must work without their libraries.
    if name in ("dask", "jax", "torch"):
        return _critical.lazy_import(f"sdops.{name}")
    if name in _LAZY_MODULES:
        globals()[name] = getattr(_critical.lazy_import(_LAZY_MODULES[name]), name)
        return globals()[name]
    raise AttributeError(f"module 'sdops' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
