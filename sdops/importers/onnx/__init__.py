"""The importer for ONNX models. This package also has the functions of an `onnx.backend`."""

from importlib.util import find_spec

from sdops.core.critical import critical_section
from sdops.core.errors import UnsupportedError


class _MissingExtraError(UnsupportedError, ImportError):
    """The onnx package is not installed."""


if find_spec("onnx") is None:
    raise _MissingExtraError("ONNX models need the onnx package: pip install 'sdops[onnx]'")

with critical_section():
    from sdops.importers.onnx.backend import (
        is_compatible,
        prepare,
        run_model,
        run_node,
        supports_device,
    )

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]
