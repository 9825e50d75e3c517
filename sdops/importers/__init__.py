"""Reading a model of any supported format. Importers only translate it into a Dataflow."""

import io
from pathlib import Path
from typing import Any, BinaryIO

from sdops.core.collector import collector_paused
from sdops.core.critical import critical_section
from sdops.core.errors import InvalidTypeError, SdopsError, UnknownNameError, raise_within
from sdops.core.files import ModelFolder, read_exactly, read_rest
from sdops.graph import file
from sdops.importers.common.model import Model
from sdops.importers.common.sources import (
    ModelSource,
    can_read_in_place,
    is_onnx_message,
    open_model,
)


def read_model(
    source: ModelSource, signature: str | None = None, *, default_to_first: bool = False
) -> Model:
    """Imports a model, whose format is detected from its contents and not from its name.

    If the model has several signatures and no default, `default_to_first` picks the first in
    alphabetical order instead of raising an error.
    """
    if not isinstance(signature, str | None):
        raise InvalidTypeError(f"signature is a name, got {signature!r}")
    with collector_paused():
        if is_onnx_message(source):  # The message may be too large to serialise.
            return _import_onnx(source, None, signature)
        with open_model(source) as (stream, path):
            try:
                return _import(stream, path, signature, default_to_first)
            except Exception as error:
                if isinstance(error, OSError) and not isinstance(error, SdopsError):
                    raise  # `open_model` says which file could not be read.
                raise_within("the model" if path is None else repr(str(path)), error)


def _import(
    stream: BinaryIO, path: Path | None, signature: str | None, default_to_first: bool
) -> Model:
    """Detects the format of the file in `stream`, and passes the file to the matching importer."""
    opening = read_exactly(stream, len(file.OPENING))
    if opening == file.OPENING:
        _require_no_signature(signature)
        return Model(file.read(stream))
    # The importers are loaded on demand, so that a program pays only for the one that it uses.
    with critical_section():
        from sdops.importers.common import formats

    if formats.is_onnx(opening) and can_read_in_place(stream, len(opening)):
        stream.seek(-len(opening), io.SEEK_CUR)
        return _import_onnx(stream, path, signature)
    data = read_rest(stream, opening)
    if formats.is_onnx(data):
        return _import_onnx(io.BytesIO(data), path, signature)
    with critical_section():
        from sdops.importers.tensorflow.saved_model import (
            import_graph_def,
            import_meta_graph,
            import_saved_model,
        )

    message = formats.parse_tensorflow(data)
    if message.DESCRIPTOR.name == "SavedModel":
        return import_saved_model(message, path, signature, default_to_first=default_to_first)
    if message.DESCRIPTOR.name == "MetaGraphDef":
        return import_meta_graph(message, path, signature, default_to_first=default_to_first)
    _require_no_signature(signature)
    return import_graph_def(message, path)


def _import_onnx(model: Any, path: Path | None, signature: str | None) -> Model:
    """Imports an ONNX ModelProto, or the rest of a seekable, buffered file that holds one."""
    _require_no_signature(signature)
    with critical_section():
        from sdops.importers.onnx.storage import Storage
        from sdops.importers.onnx.translator import translate_model
        from sdops.importers.onnx.wire import parse_model

    if is_onnx_message(model):
        return Model(translate_model(model))
    message, spans = parse_model(model)
    folder = None if path is None else ModelFolder(path)
    return Model(translate_model(message, Storage(folder, model, spans)))


def _require_no_signature(signature: str | None) -> None:
    """Raises an error if a signature was asked of a file whose format has no signatures."""
    if signature is not None:
        raise UnknownNameError(f"unknown signature {signature!r}; this kind of file has none")
