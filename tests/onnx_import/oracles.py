"""What a single node should give, according to ONNX Runtime or ONNX's reference evaluator."""

import itertools
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from sdops.core import dtypes
from sdops.importers.onnx.tensors import read_type
from tests.onnx_import.samples import EIGHT_BIT_PRODUCTS
from tests.onnx_import.support import model_of, session_of
from tests.onnx_import.variations import DTYPE_ATTRIBUTES, code_of, dtype_of, retyped

_SMALL_INTEGERS = ("bool", "int8", "int16", "uint8", "uint16")
# Where an oracle lacks a kernel, the dtypes to try in place of the node's own. The samples' floats
# are real and fit float32, whatever their dtype.
SUBSTITUTES = (
    dict.fromkeys(["float16", "bfloat16", "float64", *dtypes.COMPLEX], "float32"),
    dict.fromkeys(_SMALL_INTEGERS, "int32"),
    dict.fromkeys([*_SMALL_INTEGERS, "int32", "uint32", "uint64"], "int64"),
    dict.fromkeys(dtypes.INTEGERS, "float32"),
)


def model_for(sample, shape="exact"):
    node = sample.node()
    return model_of([node], sample.feeds(), node.output, sample.opset, shape=shape)


def output_dtypes(sample):
    """The dtypes of the outputs, or None if ONNX's type and shape inference refuses the node."""
    node, feeds = sample.node(), sample.feeds()
    # Inference checks axes and sizes only if they are stored.
    arrays = {name: x for name, x in feeds.items() if isinstance(x, np.ndarray)}
    stored = {name: x for name, x in arrays.items() if x.size < 20 and x.dtype in ("i8", "f4")}
    fed = {name: x for name, x in feeds.items() if name not in stored}
    try:
        model = model_of([node], fed, node.output, sample.opset, stored=stored)
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return None
    if "." in sample.op:  # ONNX knows nothing of it.
        return [sample.inputs[0].dtype]
    return [read_type(each.type).dtype for each in model.graph.output]


@cache
def _newest_kernels():
    """By op, the opset of ONNX Runtime's newest kernel."""
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    kernels = sorted(
        (x.version_range[0], x.op_name) for x in get_all_opkernel_def() if not x.domain
    )
    return {op: max(opset, 7) for opset, op in kernels}


def by_onnxruntime(sample):
    opset = min(sample.opset, _newest_kernels().get(sample.op, sample.opset))
    return session_of(model_for(sample._replace(opset=opset))).run(None, sample.feeds())


def by_reference(sample):
    if sample.op == "QLinearConv":  # The evaluator has per-channel parameters only for images.
        return [_quantized_convolution(sample)]
    if sample.op == "QLinearMatMul":  # Vectors of one element would give a scalar result an axis.
        inputs = enumerate(sample.inputs)
        inputs = (x[0, ...] if x.shape == (1,) and at not in (0, 3) else x for at, x in inputs)
        sample = sample._replace(inputs=tuple(inputs))
    has_precision = sample.op == "QuantizeLinear" and sample.opset >= 23
    if has_precision and dtypes.is_float(sample.inputs[1].dtype):
        # The evaluator overlooks that the division is by default in the dtype of the scale.
        default = {"precision": code_of(sample.inputs[1].dtype)}
        sample = sample._replace(attributes=default | sample.attributes)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model_for(sample)).run(None, sample.feeds())


def _quantized_convolution(sample):
    """QLinearConv through the evaluator's Conv in float64, where the integer sums are exact."""
    wide = [each.astype(np.float64) for each in sample.inputs]
    x, _, x_zero, w, _, w_zero, _, zero, *bias = wide
    x_scale, w_scale, scale = (sample.inputs[at] for at in (1, 4, 6))
    spatial = [1] * (x.ndim - 2)
    inputs = x - x_zero, w - w_zero.reshape(-1, 1, *spatial), *bias
    (total,) = by_reference(sample._replace(op="Conv", inputs=inputs))
    factor = x_scale * w_scale.reshape(-1, *spatial) / scale
    y = np.rint(total.astype(np.float32) * factor) + zero
    limits = np.iinfo(sample.inputs[7].dtype)
    return y.clip(limits.min, limits.max)


def _substituted(sample, substitutes):
    """The sample with wider dtypes. It is the same object if it has none to replace."""
    for old, new in substitutes.items():
        at = [at for at, x in enumerate(sample.inputs) if x is not None and dtype_of(x) == old]
        named = [x for x in DTYPE_ATTRIBUTES if sample.attributes.get(x) == code_of(old)]
        sample = retyped(sample, at, old, new) if at else sample
        if named:
            wider = dict.fromkeys(named, code_of(new))
            sample = sample._replace(attributes=sample.attributes | wider)
    return sample


def _as_dtype(value, dtype):
    if isinstance(value, list):
        return [_as_dtype(each, dtype) for each in value]
    with np.errstate(all="ignore"):
        return np.asarray(value).astype(dtype)


def _attempt(oracle, sample):
    with suppress(Exception):
        return oracle(sample)
    return None


def answers(sample, *, needs_onnxruntime=False):
    """The outputs according to each oracle that can run the node, ONNX Runtime first.

    There are none if ONNX refuses the node, or if it `needs_onnxruntime` and that refuses it.
    """
    if (wanted := output_dtypes(sample)) is None:
        return
    trusts_onnxruntime = not sample.by_reference and sample.op not in EIGHT_BIT_PRODUCTS
    for oracle in (by_onnxruntime, by_reference):
        wider = (_substituted(sample, each) for each in SUBSTITUTES)
        for each in itertools.chain([sample], (x for x in wider if x is not sample)):
            results = _attempt(oracle, each)
            if results is None and needs_onnxruntime:
                return
            needs_onnxruntime = False
            if results is not None and (oracle is by_reference or trusts_onnxruntime):
                yield list(map(_as_dtype, results, wanted))
