"""Making 16-bit and 4-bit versions of a model with ONNX Runtime's own tools.

`python -m benchmarks.graphs.narrowing KIND SOURCE TARGET` writes one.
"""

import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import onnx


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
        is_plain = given.items() <= {"alpha": 1, "beta": 1}.items() if node.op_type == "Gemm" else 0
        if not is_plain or len(node.input) < 3:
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


KINDS: dict[str, Callable[[onnx.ModelProto], Any]] = {
    "float16": _to_float16,
    # The quantiser's defaults: blocks of 128, with zero points, and float32 products.
    "4bit": _to_4_bits,
    # The generative model builder's defaults for a CPU, which round the activations to int8.
    "4bit-int8": partial(_to_4_bits, block_size=32, is_symmetric=True, accuracy_level=4),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    kind, source, target = sys.argv[1:]
    onnx.save(KINDS[kind](onnx.load(source)), target, format="protobuf")
