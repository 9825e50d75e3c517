"""Runs ops and graphs on Dask arrays, with results that do not depend on the chunking."""

from sdops.core.errors import MissingExtraError

try:
    import dask.array as _array  # noqa: F401
except ImportError as _error:
    raise MissingExtraError(
        f"sdops.dask needs Dask ({_error}); install it with: pip install 'sdops[dask]'"
    ) from _error

from sdops.dask.calls import execute
from sdops.dask.graphs import run

__all__ = ["execute", "run"]
