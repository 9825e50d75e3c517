"""Detecting a model file's format from its contents, and parsing TensorFlow's formats.

A file that sdops cannot read gets an error that says what kind of file it is.
"""

import difflib
import encodings.utf_8_sig  # noqa: F401 (avoids a late import outside a critical section)
import io
import re

from google.protobuf import empty_pb2, text_format
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from sdops.core.errors import GraphError, SdopsError, UnsupportedError
from sdops.core.schemas import Message, message_class
from sdops.importers.tensorflow.sorted_table import MAGIC as TABLE_MAGIC

_READABLE_FORMATS = (
    "sdops reads a TensorFlow GraphDef, SavedModel or .meta file, a binary ONNX model, "
    "or its own graph file"
)
# An ONNX model starts with its IR version and then the tag of another field. Version 1 is left out,
# because a SavedModel starts with the same bytes.
_ONNX_OPENING = re.compile(
    rb"\x08([\x02-\x7f]|[\x80-\xff][\x01-\x7f])[\x12\x1a\x22\x28\x32\x3a\x42]"
)

_KERAS_TIP = "which Keras's model.export(folder) turns into a SavedModel"
# Maps a pattern for the first bytes of a file to the unsupported format that they identify.
_OTHER_FORMATS = {
    rb"\x89HDF\r\n": f"an HDF5 file, such as a Keras .h5 model, {_KERAS_TIP}",
    rb"PK\x03\x04": f"a zip archive: an .npz file, a PyTorch model or a .keras model, {_KERAS_TIP}",
    rb"\x1f\x8b": "a gzip archive",
    rb"....ORTM": "a model in ONNX Runtime's own format",
    rb"....TFL3": "a TensorFlow Lite model",
    rb"\x93NUMPY": "a NumPy array",
}
# Maps a pattern for the first bytes of a file to the reason why the file is not a usable model.
_NOT_MODELS = {
    rb"\s*\Z": "the file is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer; `git lfs pull` fetches the model itself",
    rb"(?i)\s*<(!doctype html|html)": "it is a web page; download the raw file",
    rb"\xff\xfe|\xfe\xff": "it is UTF-16 text; save it as UTF-8",
}
# Maps top-level fields of a text file to the message that has them, which wraps a GraphDef.
_TEXT_WRAPPERS = {
    "saved_model_schema_version|meta_graphs": "SavedModel",
    "meta_info_def|graph_def": "MetaGraphDef",
}
_OTHER_TEXT_FORMATS = {
    "ir_version": "an ONNX model",
    "model_checkpoint_path": "the list of a folder's TensorFlow checkpoints",
}
# Tells binary from text: a binary GraphDef has such a byte right after its first node's name.
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x19]")
# Finds field names in protobuf text. Strings and comments are matched only to skip them.
_FIELD_NAME = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|#.*|\b(\w++)\s*+[:{<]""")
# Real TensorFlow fields that our schemas omit, and that would otherwise be taken for typos.
_VALID_UNPARSED_FIELDS = ("float8_val", "tensors")
# How many bytes at the start of a file are searched for a `_CONTROL_BYTE`.
_OPENING_BYTES = 4096


def _unsupported_format_error(what: str) -> UnsupportedError:
    """Returns the error for a file in a known but unsupported format, described by `what`."""
    return UnsupportedError(f"it is {what}; {_READABLE_FORMATS}")


def is_onnx(data: bytes) -> bool:
    """True if `data` is a binary ONNX model, or the start of one. This does not import onnx."""
    if _ONNX_OPENING.match(data):
        return True
    message = _decode(empty_pb2.Empty, data) if data.startswith(b"\x08\x01") else None
    unknown: Message = () if message is None else UnknownFieldSet(message)
    # Field 7 is an ONNX model's graph. A SavedModel has no field with that number.
    return any(each.field_number == 7 and isinstance(each.data, bytes) for each in unknown)


def parse_tensorflow(data: bytes) -> Message:
    """Returns the GraphDef, MetaGraphDef or SavedModel in a binary or text file.

    Any other file raises an error that says what the file is.
    """
    for opening, what in _OTHER_FORMATS.items():
        if re.match(opening, data, re.DOTALL):
            raise _unsupported_format_error(what)
    for opening, problem in _NOT_MODELS.items():
        if re.match(opening, data):
            raise GraphError(problem)
    if data.endswith(TABLE_MAGIC):
        raise _unsupported_format_error(
            "the index of a TensorFlow checkpoint, which holds no graph"
        )
    is_binary = _CONTROL_BYTE.search(data, 0, _OPENING_BYTES)
    return _parse_binary(data) if is_binary else _parse_text(data)


def _parse_text(data: bytes) -> Message:
    """Returns the GraphDef, MetaGraphDef or SavedModel in a file in protobuf's text format."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GraphError(f"line {line} is not UTF-8 text") from None
    wrappers = (kind for fields, kind in _TEXT_WRAPPERS.items() if _has_field(text, fields))
    kind = next(wrappers, "GraphDef")
    message = message_class(f"tensorflow.{kind}")()
    try:
        text_format.Parse(text, message, allow_unknown_field=True)
    except text_format.ParseError as error:
        raise _syntax_error(error, last_line=text.count("\n") + 1) from None
    except RecursionError:
        raise GraphError("not a text GraphDef: it is nested too deeply") from None
    if any(graph_def.node for graph_def in _graph_defs(message)):
        if kind == "GraphDef":
            _refuse_misspelt_fields(text)
        return message
    for fields, what in _OTHER_TEXT_FORMATS.items():
        if _has_field(text, fields):
            raise _unsupported_format_error(f"{what}, as text")
    raise GraphError(f"it is text that has no nodes; {_READABLE_FORMATS}")


def _has_field(text: str, names: str) -> bool:
    """True if a line of `text` starts with one of `names`, which are separated by "|"."""
    return re.search(rf"^({names})\b", text, re.MULTILINE) is not None


def _graph_defs(message: Message) -> list[Message]:
    """Returns the GraphDefs in a SavedModel or MetaGraphDef, or a list of the GraphDef itself."""
    if message.DESCRIPTOR.name == "SavedModel":
        return [each.graph_def for each in message.meta_graphs]
    return [getattr(message, "graph_def", message)]


def _refuse_misspelt_fields(text: str) -> None:
    """Raises GraphError if a text GraphDef has an unknown field that resembles a known one.

    The parser skips unknown fields, so a typo such as `flaot_val` would silently give zeros.
    """
    kinds = ("NodeDef", "AttrValue", "TensorProto", "TensorShapeProto", "TensorShapeProto.Dim")
    known = [
        name
        for kind in kinds
        for name in message_class(f"tensorflow.{kind}").DESCRIPTOR.fields_by_name
    ]
    for name in sorted(set(_FIELD_NAME.findall(text)) - {*known, "", *_VALID_UNPARSED_FIELDS}):
        if near := difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            raise GraphError(
                f"not a text GraphDef: unknown field {name!r}; did you mean {near[0]!r}?"
            )


def _syntax_error(error: text_format.ParseError, last_line: int) -> GraphError:
    """Returns a short GraphError, with a line number, for an error of the text parser."""
    # The parser quotes the whole line, which may hold megabytes of weights.
    problem = re.sub(r"^\d+:\d+ : ('.*': )?", "", str(error), flags=re.DOTALL)[:200]
    shown = problem if problem.isprintable() else repr(problem)
    return GraphError(f"not a text GraphDef: line {error.GetLine() or last_line}: {shown}")


def _parse_binary(data: bytes) -> Message:
    """Decodes `data` as a GraphDef, SavedModel or MetaGraphDef, whichever first has nodes."""
    for kind in ("GraphDef", "SavedModel", "MetaGraphDef"):
        message = _decode(message_class(f"tensorflow.{kind}"), data)
        if message is not None and any(map(_has_nodes, _graph_defs(message))):
            return message
    raise _diagnose_binary(data)


def _decode(kind: Message, data: bytes) -> Message | None:
    """Returns `data` decoded as the message class `kind`, or None if decoding fails."""
    try:
        return kind.FromString(data)
    except DecodeError:
        return None


def _has_nodes(graph_def: Message) -> bool:
    """True if some node of the GraphDef has a plausible op name.

    Unrelated protobuf messages often decode as a GraphDef, but without such names.
    """
    return any(re.fullmatch(r"[\w>.-]+", node.op) for node in graph_def.node)


def _diagnose_binary(data: bytes) -> SdopsError:
    """Returns the error for a binary file in which no TensorFlow graph was found."""
    message = _decode(empty_pb2.Empty, data)
    if message is None:
        if data.startswith(b"\n"):
            return GraphError("the graph file is damaged or cut short")
        return GraphError(f"it is damaged, cut short or not a model; {_READABLE_FORMATS}")
    return GraphError(
        f"it is damaged, or is a protobuf message that has no nodes; {_READABLE_FORMATS}"
    )
