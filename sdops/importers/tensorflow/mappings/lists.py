"""Mappings for TensorList and TensorArray ops. Both kinds of container become our lists.

TensorFlow changes a TensorArray in place through its handle, and orders the ops by passing on a
dummy tensor called the flow. Here the flow holds the list itself, and the handle is not used (see
tensor_arrays.py).
"""

import numpy as np

from sdops.core import dtypes
from sdops.core.spec import Shape
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value


def _shape_constant(node: SourceNode, shape: Shape) -> Value:
    """Returns a shape as a constant, with -1 for an unknown size or an unknown rank."""
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    return node.emit.constant(np.array(sizes, np.int64))


def _versions(name: str) -> str:
    """Returns the names of all three versions of a TensorArray op."""
    return f"TensorArray{name} TensorArray{name}V2 TensorArray{name}V3"


def _array_inputs(node: SourceNode, count: int) -> list[Value]:
    """Returns a TensorArray op's list, followed by its inputs other than the handle and the flow.

    The node has `count` inputs. The first is the handle, and the last is the flow, which holds the
    list.
    """
    node.read("dtype", "dtype", None)
    _, *others, flow = node.inputs(count)
    return [flow, *others]


def _declared_shape(node: SourceNode) -> Value:
    """Returns the node's `element_shape` attribute as a constant."""
    return _shape_constant(node, node.read("element_shape", "shape", None))


@maps(_versions(""))
def _tensor_array(node: SourceNode) -> Value:
    # `clear_after_read` only frees memory, and `identical_element_shapes` only catches mistakes.
    node.ignore("clear_after_read", "identical_element_shapes", "tensor_array_name")
    dtype, expandable = node.read("dtype", "dtype"), node.read("dynamic_size", "bool", False)
    (size,) = node.inputs(1)
    new = node.emit("create_list", size, _declared_shape(node), dtype=dtype, expandable=expandable)
    # The op's two outputs are the handle and the flow.
    return node.emit("identity_n", new, new)


@maps(_versions("Write"))
def _write(node: SourceNode) -> Value:
    entries, index, value = _array_inputs(node, 4)
    return node.emit("write_list", entries, value, index)


@maps(_versions("Read"))
def _read(node: SourceNode) -> Value:
    return node.emit("read_list", *_array_inputs(node, 3))


@maps(_versions("Gather"))
def _gather(node: SourceNode) -> Value:
    return node.emit("gather_list", *_array_inputs(node, 3), element_shape=_declared_shape(node))


@maps("TensorArrayPack")
def _pack(node: SourceNode) -> Value:
    return node.emit("stack_list", *_array_inputs(node, 2), element_shape=_declared_shape(node))


@maps("TensorArrayUnpack")
def _unpack(node: SourceNode) -> Value:
    return node.emit("unstack_list", *_array_inputs(node, 3), axis=0)


@maps(_versions("Scatter"))
def _scatter(node: SourceNode) -> Value:
    entries, indices, value = _array_inputs(node, 4)
    return node.emit("scatter_list", entries, value, indices)


@maps(_versions("Concat"))
def _concat(node: SourceNode) -> Value:
    rest = node.read("element_shape_except0", "shape", None)
    shape = _shape_constant(node, None if rest is None else (None, *rest))
    return node.emit("concat_list", *_array_inputs(node, 2), element_shape=shape)


@maps(_versions("Split"))
def _split(node: SourceNode) -> Value:
    return node.emit("split_list", *_array_inputs(node, 4))


@maps(_versions("Size"))
def _size(node: SourceNode) -> Value:
    return node.emit("size_list", *_array_inputs(node, 2))


@maps(_versions("Close"))
def _close(node: SourceNode) -> Value:
    node.inputs(1)
    return node.emit("noop")


def _list_inputs(node: SourceNode, count: int) -> list[Value]:
    """Returns a TensorList op's inputs, and marks its dtype attributes as read."""
    node.read("element_dtype", "dtype", None)
    node.ignore("shape_type")
    return node.inputs(count)


def _new_list(node: SourceNode, size: Value | np.int32, element_shape: Value) -> Value:
    dtype = node.read("element_dtype", "dtype")
    return node.emit("create_list", size, element_shape, dtype=dtype, expandable=False)


def _length(node: SourceNode, x: Value) -> Value:
    """Returns the size of the first axis of x."""
    return node.emit("gather", node.emit("shape_of", x), np.int32(0))


@maps("EmptyTensorList")
def _empty(node: SourceNode) -> Value:
    element_shape, _ = _list_inputs(node, 2)  # The second input only limits the list's length.
    return _new_list(node, np.int32(0), element_shape)


@maps("TensorListReserve")
def _reserve(node: SourceNode) -> Value:
    element_shape, size = _list_inputs(node, 2)
    return _new_list(node, size, element_shape)


@maps("TensorListFromTensor")
def _from_tensor(node: SourceNode) -> Value:
    x, element_shape = _list_inputs(node, 2)
    new = _new_list(node, _length(node, x), element_shape)
    return node.emit("unstack_list", new, x, axis=0)


@maps("TensorListSplit")
def _split_list(node: SourceNode) -> Value:
    x, element_shape, lengths = _list_inputs(node, 3)
    new = _new_list(node, _length(node, lengths), element_shape)
    return node.emit("split_list", new, x, lengths)


@maps("TensorListScatter")
def _scatter_list(node: SourceNode) -> Value:
    x, indices, element_shape = _list_inputs(node, 3)
    new = _new_list(node, np.int32(0), element_shape)
    return node.emit("scatter_list", new, x, indices, expand=True)


@maps("TensorListScatterV2")
def _scatter_list_v2(node: SourceNode) -> Value:
    x, indices, element_shape, size = _list_inputs(node, 4)
    # A size of -1 asks for as many entries as the indices need.
    size = node.emit("maximum", size, np.int32(0))
    new = _new_list(node, size, element_shape)
    return node.emit("scatter_list", new, x, indices, expand=True)


@maps("TensorListScatterIntoExistingList")
def _scatter_into(node: SourceNode) -> Value:
    return node.emit("scatter_list", *_list_inputs(node, 3), expand=True)


@maps("TensorListSetItem")
def _set_item(node: SourceNode) -> Value:
    entries, index, item = _list_inputs(node, 3)
    expand = node.read("resize_if_index_out_of_bounds", "bool", False)
    return node.emit("write_list", entries, item, index, expand=expand)


@maps("TensorListGetItem")
def _get_item(node: SourceNode) -> Value:
    entries, index, element_shape = _list_inputs(node, 3)
    return node.emit("read_list", entries, index, element_shape=element_shape)


@maps("TensorListGather")
def _gather_list(node: SourceNode) -> Value:
    entries, indices, element_shape = _list_inputs(node, 3)
    return node.emit("gather_list", entries, indices, element_shape=element_shape)


@maps("TensorListStack")
def _stack(node: SourceNode) -> Value:
    node.ignore("num_elements")  # It only restates the length.
    entries, element_shape = _list_inputs(node, 2)
    return node.emit("stack_list", entries, element_shape=element_shape)


@maps("TensorListConcat")
def _concat_list(node: SourceNode) -> Value:
    return node.emit("concat_list", *_list_inputs(node, 1), element_shape=_declared_shape(node))


@maps("TensorListConcatV2")
def _concat_list_v2(node: SourceNode) -> Value:
    entries, element_shape, lengths = _list_inputs(node, 3)
    return node.emit("concat_list", entries, element_shape=element_shape, unset_lengths=lengths)


@maps("TensorListPushBack")
def _push_back(node: SourceNode) -> Value:
    entries, item = _list_inputs(node, 2)
    return node.emit("write_list", entries, item, node.emit("size_list", entries), expand=True)


@maps("TensorListPopBack")
def _pop_back(node: SourceNode) -> Value:
    entries, element_shape = _list_inputs(node, 2)
    last = node.emit("size_list", entries) - np.int32(1)
    item = node.emit("read_list", entries, last, element_shape=element_shape)
    return node.emit("identity_n", node.emit("resize_list", entries, last), item)


@maps("TensorListLength")
def _list_length(node: SourceNode) -> Value:
    return node.emit("size_list", *node.inputs(1))


@maps("TensorListResize")
def _resize(node: SourceNode) -> Value:
    return node.emit("resize_list", *node.inputs(2))


@maps("TensorListConcatLists")
def _concat_lists(node: SourceNode) -> Value:
    return node.emit("join_lists", *_list_inputs(node, 2))


@maps("TensorListElementShape")
def _element_shape(node: SourceNode) -> Value:
    return node.emit(
        "shape_list", *node.inputs(1), dtype=node.read("shape_type", "dtype", dtypes.INT32)
    )
