"""The 16-bit and 4-bit models that ONNX Runtime's tools make from the float ones.

`python -m benchmarks.graphs.narrow_exports NAME FILE` writes one, named like `minilm-4bit`.
The float model is kept in the same folder.
"""

import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx

from benchmarks.graphs.stream_table import STREAMS


def _to_float16(model: onnx.ModelProto) -> Any:
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(model)
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converted.topological_sort()
    return converted.model


def _split_gemms(model: onnx.ModelProto) -> None:
    """Spells each plain Gemm as MatMul and Add, since the quantiser leaves a Gemm in float32."""
    nodes = []
    for node in model.graph.node:
        given = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        is_gemm = node.op_type == "Gemm" and len(node.input) == 3
        if not (is_gemm and given.items() <= {"alpha": 1, "beta": 1}.items()):
            nodes.append(node)
            continue
        product = f"{node.output[0]}/product"
        nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], product))
        nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)


def _to_4_bits(model: onnx.ModelProto, **settings: Any) -> Any:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    _split_gemms(model)
    quantizer = MatMulNBitsQuantizer(model, **settings)
    quantizer.process()
    return quantizer.model.model


_KINDS: dict[str, Callable[[onnx.ModelProto], Any]] = {
    "float16": _to_float16,
    # The quantiser's defaults: blocks of 128, with zero points, and float32 products.
    "4bit": _to_4_bits,
    # The generative model builder's defaults for a CPU, which round the activations to int8.
    "4bit-int8": partial(_to_4_bits, block_size=32, is_symmetric=True, accuracy_level=4),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    (stream, _, kind), path = sys.argv[1].partition("-"), Path(sys.argv[2])
    onnx.save(_KINDS[kind](onnx.load(STREAMS[stream].path(path.parent))), path, format="protobuf")
