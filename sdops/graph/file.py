"""The .sdg file format; proto/sdops/graph.proto is its schema."""

from collections.abc import Callable, Iterable
from typing import Any

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.schemas import Message, message_class
from sdops.core.spec import Spec
from sdops.core.values import read_array, read_value, write_array, write_value
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.support import require_supported

FORMAT = "sdops.graph"
VERSION = 1
_OPENING = b"\x0a" + bytes([len(FORMAT)]) + FORMAT.encode()
_PROTOBUF_LIMIT = 2**31


def is_graph_file(data: bytes) -> bool:
    return data.startswith(_OPENING)


def serialize(dataflow: Dataflow) -> bytes:
    refused = [name for name, node in dataflow.nodes.items() if node.refusal is not None]
    require_supported(dataflow, refused)
    size = sum(value.nbytes for value in dataflow.constants.values())
    if size >= _PROTOBUF_LIMIT:
        raise UnsupportedError(f"a graph file holds under 2 GiB; the constants take {size} bytes")

    file = message_class("GraphFile")(format=FORMAT, version=VERSION)
    graph = file.graph
    graph.SetInParent()
    for name, spec in dataflow.inputs.items():
        message = graph.inputs.add(name=name, dtype=spec.dtype.name)
        if spec.shape is not None:
            message.shape.SetInParent()
            message.shape.sizes.extend(-1 if size is None else size for size in spec.shape)
    for name, value in dataflow.constants.items():
        write_array(graph.constants.add(name=name).value, value)
    for name, node in dataflow.nodes.items():
        _write_node(graph.nodes.add(name=name), node)
    for name, ref in dataflow.outputs.items():
        _write_ref(graph.outputs.add(name=name).source, ref)
    return bytes(file.SerializeToString(deterministic=True))


def _write_node(message: Message, node: Node) -> None:
    message.op = node.op
    for ref in node.inputs:
        _write_ref(message.inputs.add(), ref or Ref(""))
    for name, ref in node.keyword_inputs.items():
        _write_ref(message.keyword_inputs[name], ref)
    for name, value in node.arguments.items():
        write_value(message.arguments[name], value)
    message.after.extend(node.after)
    message.stream = node.stream
    if node.stream_seed is not None:
        message.stream_seed = node.stream_seed


def _write_ref(message: Message, ref: Ref) -> None:
    message.node, message.index = ref


def parse(data: bytes) -> Dataflow:
    from google.protobuf.message import DecodeError

    try:
        file = message_class("GraphFile").FromString(data)
    except DecodeError as error:
        raise GraphError("the sdops graph file is damaged or cut short") from error
    if file.version > VERSION:
        raise UnsupportedError(
            f"the file has format version {file.version}, and this sdops reads up to {VERSION}; "
            "upgrade sdops"
        )
    if not file.version or not file.HasField("graph"):
        raise GraphError("the sdops graph file is cut short")
    graph = file.graph
    return Dataflow(
        _by_name(graph.inputs, _read_input),
        _by_name(graph.constants, lambda constant: read_array(constant.value)),
        _by_name(graph.nodes, _read_node),
        _by_name(graph.outputs, lambda output: _read_ref(output.source)),
    )


def _by_name(messages: Iterable[Message], read: Callable[[Message], Any]) -> dict[str, Any]:
    named = {}
    for message in messages:
        if message.name in named:
            raise GraphError(f"the name {message.name!r} is used twice")
        try:
            named[message.name] = read(message)
        except Exception as error:
            raise_within(repr(message.name), error)
    return named


def _read_input(message: Message) -> Spec:
    sizes = [None if size == -1 else size for size in message.shape.sizes]
    return Spec(sizes if message.HasField("shape") else None, message.dtype)


def _read_node(message: Message) -> Node:
    return Node(
        message.op,
        tuple(_read_ref(ref) if ref.node else None for ref in message.inputs),
        {name: _read_ref(ref) for name, ref in message.keyword_inputs.items()},
        {name: read_value(value) for name, value in message.arguments.items()},
        tuple(message.after),
        message.stream,
        message.stream_seed if message.HasField("stream_seed") else None,
    )


def _read_ref(message: Message) -> Ref:
    return Ref(message.node, message.index)
