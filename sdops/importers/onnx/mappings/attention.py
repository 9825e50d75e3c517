"""Attention, whose definition in ONNX lacks a cast that the op's own schema calls for."""

from collections.abc import Sequence
from typing import Any

from onnx import defs

from sdops.core import dtypes
from sdops.importers.onnx.formulas import cast
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


@maps("Attention", shared=list(defs.get_schema("Attention").attributes))
def _attention(node: SourceNode, *inputs: Value | None, **_: Any) -> Sequence[Value | None]:
    """The values may have another dtype than the queries. All are then worked in a common one."""
    query, _key, value = (each.dtype for each in inputs[:3] if each is not None)
    if query == value:
        return node.expand(*inputs)
    common = dtypes.FLOAT64 if dtypes.FLOAT64 in (query, value) else dtypes.FLOAT32
    results = node.expand(
        *(cast(x, common) if x and dtypes.is_float(x.dtype) else x for x in inputs)
    )
    # Only the third output, `present_value`, has the values' dtype.
    return [each and cast(each, value if at == 2 else query) for at, each in enumerate(results)]
