"""TensorLists, and TensorArrays, whose flow is the list (see tensor_arrays.py)."""

import numpy as np

from sdops.core import dtypes
from sdops.core.spec import Shape
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps


def _shape(node: SourceNode, shape: Shape) -> Ref:
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    return node.add(np.array(sizes, np.int64))


def _number(node: SourceNode, value: int) -> Ref:
    return node.add(np.array(value, np.int32))


def _versions(name: str) -> str:
    return f"TensorArray{name} TensorArray{name}V2 TensorArray{name}V3"


def _array_inputs(node: SourceNode, count: int) -> list[Ref]:
    """The list, and then the inputs between the handle and the flow."""
    node.read("dtype", "dtype", None)
    _, *others, flow = node.inputs(count)
    return [flow, *others]


def _declared_shape(node: SourceNode) -> Ref:
    return _shape(node, node.read("element_shape", "shape", None))


@maps(_versions(""))
def _tensor_array(node: SourceNode) -> Node:
    # The first two only free memory and catch mistakes.
    node.ignore("clear_after_read", "identical_element_shapes", "tensor_array_name")
    dtype, expandable = node.read("dtype", "dtype"), node.read("dynamic_size", "bool", False)
    (size,) = node.inputs(1)
    new = call("create_list", size, _declared_shape(node), dtype=dtype, expandable=expandable)
    return call("identity_n", *[node.add(new)] * 2)


@maps(_versions("Write"))
def _write(node: SourceNode) -> Node:
    entries, index, value = _array_inputs(node, 4)
    return call("write_list", entries, value, index)


@maps(_versions("Read"))
def _read(node: SourceNode) -> Node:
    return call("read_list", *_array_inputs(node, 3))


@maps(_versions("Gather"))
def _gather(node: SourceNode) -> Node:
    return call("gather_list", *_array_inputs(node, 3), element_shape=_declared_shape(node))


@maps("TensorArrayPack")
def _pack(node: SourceNode) -> Node:
    return call("stack_list", *_array_inputs(node, 2), element_shape=_declared_shape(node))


@maps("TensorArrayUnpack")
def _unpack(node: SourceNode) -> Node:
    return call("unstack_list", *_array_inputs(node, 3), axis=0)


@maps(_versions("Scatter"))
def _scatter(node: SourceNode) -> Node:
    entries, indices, value = _array_inputs(node, 4)
    return call("scatter_list", entries, value, indices)


@maps(_versions("Concat"))
def _concat(node: SourceNode) -> Node:
    rest = node.read("element_shape_except0", "shape", None)
    shape = _shape(node, None if rest is None else (None, *rest))
    return call("concat_list", *_array_inputs(node, 2), element_shape=shape)


@maps(_versions("Split"))
def _split(node: SourceNode) -> Node:
    return call("split_list", *_array_inputs(node, 4))


@maps(_versions("Size"))
def _size(node: SourceNode) -> Node:
    return call("size_list", *_array_inputs(node, 2))


@maps(_versions("Close"))
def _close(node: SourceNode) -> Node:
    node.inputs(1)
    return call("noop")


def _list_inputs(node: SourceNode, count: int) -> list[Ref]:
    node.read("element_dtype", "dtype", None)
    node.ignore("shape_type")
    return node.inputs(count)


def _new_list(node: SourceNode, size: Ref, element_shape: Ref) -> Node:
    dtype = node.read("element_dtype", "dtype")
    return call("create_list", size, element_shape, dtype=dtype, expandable=False)


def _length(node: SourceNode, x: Ref) -> Ref:
    return node.add(call("gather", node.add(call("shape_of", x)), _number(node, 0)))


@maps("EmptyTensorList")
def _empty(node: SourceNode) -> Node:
    element_shape, _ = _list_inputs(node, 2)  # The other only limits its length.
    return _new_list(node, _number(node, 0), element_shape)


@maps("TensorListReserve")
def _reserve(node: SourceNode) -> Node:
    element_shape, size = _list_inputs(node, 2)
    return _new_list(node, size, element_shape)


@maps("TensorListFromTensor")
def _from_tensor(node: SourceNode) -> Node:
    x, element_shape = _list_inputs(node, 2)
    new = node.add(_new_list(node, _length(node, x), element_shape))
    return call("unstack_list", new, x, axis=0)


@maps("TensorListSplit")
def _split_list(node: SourceNode) -> Node:
    x, element_shape, lengths = _list_inputs(node, 3)
    new = node.add(_new_list(node, _length(node, lengths), element_shape))
    return call("split_list", new, x, lengths)


@maps("TensorListScatter")
def _scatter_list(node: SourceNode) -> Node:
    x, indices, element_shape = _list_inputs(node, 3)
    new = node.add(_new_list(node, _number(node, 0), element_shape))
    return call("scatter_list", new, x, indices, expand=True)


@maps("TensorListScatterV2")
def _scatter_list_v2(node: SourceNode) -> Node:
    x, indices, element_shape, size = _list_inputs(node, 4)
    # A size of -1 asks for as many as the indices need.
    size = node.add(call("maximum", size, _number(node, 0)))
    new = node.add(_new_list(node, size, element_shape))
    return call("scatter_list", new, x, indices, expand=True)


@maps("TensorListScatterIntoExistingList")
def _scatter_into(node: SourceNode) -> Node:
    return call("scatter_list", *_list_inputs(node, 3), expand=True)


@maps("TensorListSetItem")
def _set_item(node: SourceNode) -> Node:
    entries, index, item = _list_inputs(node, 3)
    expand = node.read("resize_if_index_out_of_bounds", "bool", False)
    return call("write_list", entries, item, index, expand=expand)


@maps("TensorListGetItem")
def _get_item(node: SourceNode) -> Node:
    entries, index, element_shape = _list_inputs(node, 3)
    return call("read_list", entries, index, element_shape=element_shape)


@maps("TensorListGather")
def _gather_list(node: SourceNode) -> Node:
    entries, indices, element_shape = _list_inputs(node, 3)
    return call("gather_list", entries, indices, element_shape=element_shape)


@maps("TensorListStack")
def _stack(node: SourceNode) -> Node:
    node.ignore("num_elements")  # It only restates the length.
    entries, element_shape = _list_inputs(node, 2)
    return call("stack_list", entries, element_shape=element_shape)


@maps("TensorListConcat")
def _concat_list(node: SourceNode) -> Node:
    return call("concat_list", *_list_inputs(node, 1), element_shape=_declared_shape(node))


@maps("TensorListConcatV2")
def _concat_list_v2(node: SourceNode) -> Node:
    entries, element_shape, lengths = _list_inputs(node, 3)
    return call("concat_list", entries, element_shape=element_shape, unset_lengths=lengths)


@maps("TensorListPushBack")
def _push_back(node: SourceNode) -> Node:
    entries, item = _list_inputs(node, 2)
    return call("write_list", entries, item, node.add(call("size_list", entries)), expand=True)


@maps("TensorListPopBack")
def _pop_back(node: SourceNode) -> Node:
    entries, element_shape = _list_inputs(node, 2)
    last = node.add(call("subtract", node.add(call("size_list", entries)), _number(node, 1)))
    item = node.add(call("read_list", entries, last, element_shape=element_shape))
    return call("identity_n", node.add(call("resize_list", entries, last)), item)


@maps("TensorListLength")
def _list_length(node: SourceNode) -> Node:
    return call("size_list", *node.inputs(1))


@maps("TensorListResize")
def _resize(node: SourceNode) -> Node:
    return call("resize_list", *node.inputs(2))


@maps("TensorListConcatLists")
def _concat_lists(node: SourceNode) -> Node:
    return call("join_lists", *_list_inputs(node, 2))


@maps("TensorListElementShape")
def _element_shape(node: SourceNode) -> Node:
    return call("shape_list", *node.inputs(1), dtype=node.read("shape_type", "dtype", dtypes.INT32))
