"""Variations of a single node: at other dtypes, at lower ranks, and with sizes of 1.

They are derived without knowing the op, so many are invalid. The caller says which to keep.
"""

import copy
import itertools

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sdops.core import dtypes
from sdops.importers.onnx.definitions import graphs_in
from sdops.importers.onnx.tensors import dtype_name

DTYPE_ATTRIBUTES = ("to", "dtype", "output_datatype", "output_dtype", "output_type")
# These have one entry for each spatial axis, and `pads` has two.
SPATIAL_ATTRIBUTES = ("dilations", "kernel_shape", "output_padding", "output_shape", "strides")


def schema_of(sample):
    """None for an op that onnx does not define."""
    return onnx.defs.get_schema(sample.op, sample.opset) if onnx.defs.has(sample.op) else None


def dtype_of(value):
    return dtypes.name_of((value[0] if isinstance(value, list) else value).dtype)


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(dtypes.as_dtype(dtype))


def converted(value, dtype):
    """Similar values of another dtype. A float never becomes the integer 0, as it may divide."""
    if isinstance(value, list):
        return [converted(each, dtype) for each in value]
    target = dtypes.as_dtype(dtype)
    if value.dtype == target or dtype not in dtypes.INTEGERS:
        with np.errstate(over="ignore"):
            value = value if target.kind == "c" else value.real
            return np.asarray(value > 0 if dtype == "bool" else value).astype(target)
    whole = np.nan_to_num(value.astype(np.float64))
    signs = np.where((whole < 0) & (target.kind == "i"), -1, 1)
    whole = signs * np.maximum(np.ceil(abs(whole)), int(dtypes.is_float(value.dtype)))
    limit = min(np.iinfo(target).max, 2**31 - 1)
    return np.asarray(whole.clip(-limit, limit)).astype(target)


def retyped_attribute(value, old, new):
    """An attribute, with the dtype `new` wherever a tensor or graph in it has `old`."""
    if isinstance(value, TensorProto) and value.data_type == code_of(old):
        return numpy_helper.from_array(converted(numpy_helper.to_array(value), new), value.name)
    if not isinstance(value, onnx.GraphProto):
        return value
    graph = copy.deepcopy(value)
    for each in (*graph.input, *graph.output, *graph.value_info):
        if each.type.tensor_type.elem_type == code_of(old):
            each.type.tensor_type.elem_type = code_of(new)
    for node in graph.node:
        for each in node.attribute:
            if each.HasField("t"):
                each.t.CopyFrom(retyped_attribute(each.t, old, new))
        for each in graphs_in(node):
            each.CopyFrom(retyped_attribute(each, old, new))
    return graph


def retyped(sample, positions, old, new):
    """The sample with the inputs at `positions`, and its tensors and graphs, of the dtype `new`."""
    inputs = [converted(x, new) if at in positions else x for at, x in enumerate(sample.inputs)]
    attributes = {name: retyped_attribute(x, old, new) for name, x in sample.attributes.items()}
    return sample._replace(inputs=tuple(inputs), attributes=attributes)


def allowed_dtypes(sample):
    """By type parameter, the dtypes that the schema allows and sdops has."""
    if (schema := schema_of(sample)) is None:
        return {"T": ["float16", "float32", "float64"]}
    allowed = {}
    for each in schema.type_constraints:
        names = {text.rstrip(")").rpartition("(")[2].upper() for text in each.allowed_type_strs}
        found = {dtype_name(TensorProto.DataType.Value(name)) for name in names}
        allowed[each.type_param_str] = [name for name in dtypes.ALL if name in found]
    return allowed


def at_each_dtype(sample):
    """For each type parameter and each dtype, the ways to give it that dtype, best first."""
    schema = schema_of(sample)
    formal = [each.type_str for each in schema.inputs] if schema else ["T"]
    present = [at for at, x in enumerate(sample.inputs) if x is not None]
    for parameter, allowed in allowed_dtypes(sample).items():
        own = [at for at in present if formal[min(at, len(formal) - 1)] == parameter]
        if not own and parameter not in [each.type_str for each in schema.outputs]:
            continue
        old = dtype_of(sample.inputs[own[0]]) if own else "float32"
        # The inputs of another parameter may have to change along with these.
        alike = [at for at in present if dtype_of(sample.inputs[at]) == old]
        named = [x for x in DTYPE_ATTRIBUTES if schema and x in schema.attributes]
        for new in allowed:
            cast = sample._replace(
                attributes=sample.attributes | dict.fromkeys(named, code_of(new))
            )
            if own:
                ways = [retyped(x, each, old, new) for x in (sample, cast) for each in (own, alike)]
            elif named:
                ways = [cast, retyped(cast, present, old, new)]
            elif sample.op in ("Constant", "ConstantOfShape", "If"):
                ways = [retyped(sample, (), old, new)]
            else:  # The output's dtype follows from the inputs'.
                continue
            yield parameter, new, ways


def _axes(sample):
    """Every (input, axis, size) of the inputs that are arrays and not empty."""
    arrays = [(at, x) for at, x in enumerate(sample.inputs) if isinstance(x, np.ndarray)]
    return [(at, axis, size) for at, x in arrays if x.size for axis, size in enumerate(x.shape)]


def _indexed(sample, chosen, index):
    """The sample with `index` applied along each chosen (input, axis, size)."""
    inputs = list(sample.inputs)
    for at, axis, _ in sorted(chosen, reverse=True):
        inputs[at] = np.array(inputs[at][(slice(None),) * axis + (index,)], inputs[at].dtype)
    return sample._replace(inputs=tuple(inputs))


def _with_operands(sample, change):
    """The sample with `change` applied to the indices, axes and sizes after its first input."""
    is_operand = [isinstance(x, np.ndarray) and x.dtype in ("i4", "i8") for x in sample.inputs]
    inputs = [
        np.asarray(change(x), x.dtype) if at and is_operand[at] else x
        for at, x in enumerate(sample.inputs)
    ]
    return sample._replace(inputs=tuple(inputs))


def with_each_size_1(sample):
    """For each axis of each input, the ways to give it size 1, best first."""
    axes = _axes(sample)
    for own in (each for each in axes if each[2] > 1):
        equal = [each for each in axes if each[2] == own[2]]
        elsewhere = [each for each in equal if each[0] != own[0]]
        aligned = [each for each in elsewhere if each[1] == own[1]]
        groups = [[own], [own, *aligned], [own, *elsewhere], equal]
        groups += [[own, each] for each in elsewhere]
        ways = [_indexed(sample, each, slice(1)) for each in dict.fromkeys(map(tuple, groups))]
        as_sizes = [_with_operands(x, lambda x, n=own[2]: np.where(x == n, 1, x)) for x in ways]
        yield [*ways, *as_sizes, *(_with_operands(x, np.zeros_like) for x in ways)]


def _without_last_spatial_axis(attributes):
    shorter = {name: x[:-1] for name, x in attributes.items() if name in SPATIAL_ATTRIBUTES and x}
    if pads := attributes.get("pads"):
        shorter["pads"] = [*pads[: len(pads) // 2 - 1], *pads[len(pads) // 2 : -1]]
    return {name: x for name, x in (attributes | shorter).items() if name not in shorter or x}


def _with_first_axis(sample):
    """The sample with axis 0 wherever it names an axis."""
    schema = schema_of(sample)
    first = {"axis": 0, "axes": [0], "perm": None}
    first = {name: x for name, x in first.items() if schema and name in schema.attributes}
    inputs = list(sample.inputs)
    for at, each in enumerate(schema.inputs[: len(inputs)] if schema else ()):
        if each.name in ("axis", "axes") and inputs[at] is not None and inputs[at].size:
            inputs[at] = np.zeros_like(inputs[at][:1] if inputs[at].ndim else inputs[at])
    return sample._replace(inputs=tuple(inputs), attributes=sample.attributes | first)


def at_lower_rank(sample):
    """The ways to take an axis from the input of the highest rank, best first."""
    axes = _axes(sample)
    if not axes:
        return
    top = max(axis for _, axis, _ in axes) + 1
    ranks = {at: sample.inputs[at].ndim for at, *_ in axes}
    highest = [at for at, rank in ranks.items() if rank == top]
    for inputs, end in itertools.product((list(ranks), highest, highest[:1]), (-1, 0)):
        chosen = [x for x in axes if x[0] in inputs and x[1] == end % ranks[x[0]]]
        lower = _indexed(sample, chosen, 0)
        others = [each for each in _axes(lower) if each[0] not in inputs]
        for each in (
            lower,
            lower._replace(attributes=_without_last_spatial_axis(lower.attributes)),
            _without_last_entries(lower, inputs, top),
            _indexed(lower, others, slice(1)),
        ):
            yield each
            yield _with_first_axis(each)
            yield _with_operands(_with_first_axis(each), np.zeros_like)


def _without_last_entries(sample, unchanged, rank):
    """The sample with the last axis left out of each vector that has entries for `rank` axes."""
    inputs = list(sample.inputs)
    for at, _, size in _axes(sample):
        if at not in unchanged and inputs[at].shape in ((rank,), (2 * rank,)):
            inputs[at] = inputs[at].reshape(size // rank, rank)[:, :-1].flatten()
    return sample._replace(inputs=tuple(inputs))
