"""Mappings for ONNX Runtime's activation functions, some of which add a bias first."""

from sdops.importers.onnx.formulas import cast, widen
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


@maps("com.microsoft.FastGelu")
def _fast_gelu(node: SourceNode, x: Value, bias: Value | None = None) -> Value:
    return node.emit("gelu", x if bias is None else x + bias, approximate=True)


@maps("com.microsoft.QuickGelu")
def _quick_gelu(node: SourceNode, x: Value, *, alpha: float = 1.702) -> Value:
    wide = widen(x)
    return cast(wide * node.emit("sigmoid", wide if alpha == 1 else wide * alpha), x.dtype)
