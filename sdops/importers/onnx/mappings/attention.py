"""The mapping for Attention, which adds a cast that ONNX's own definition of the op lacks."""

from collections.abc import Sequence
from typing import Any

from onnx import defs

from sdops.core import dtypes
from sdops.importers.onnx.formulas import cast
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


@maps("Attention", shared=list(defs.get_schema("Attention").attributes))
def _attention(node: SourceNode, *inputs: Value | None, **_: Any) -> Sequence[Value | None]:
    """Inlines ONNX's definition, on inputs cast to a common dtype if Q and V differ in dtype.

    The op's schema allows the two dtypes to differ, but its function body does not.
    """
    query, _key, value = (each.dtype for each in inputs[:3] if each is not None)
    if query == value:
        return node.expand(*inputs)
    common = dtypes.FLOAT64 if dtypes.FLOAT64 in (query, value) else dtypes.FLOAT32
    results = node.expand(
        *(cast(x, common) if x and dtypes.is_float(x.dtype) else x for x in inputs)
    )
    # Only the third output, `present_value`, has the values' dtype.
    return [each and cast(each, value if at == 2 else query) for at, each in enumerate(results)]
