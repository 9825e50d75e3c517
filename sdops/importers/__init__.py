"""Reading model files. An importer translates a file into a Dataflow, and stops."""

import os
from pathlib import Path

from sdops.core.collector import collector_paused
from sdops.core.errors import FileError, InvalidTypeError, UnknownNameError, raise_within
from sdops.core.files import read_bytes, read_inside
from sdops.graph import file
from sdops.importers.model import Model


def read_model(path: Path, signature: str | None = None, *, any_will_do: bool = False) -> Model:
    """The model in a file or folder. Its contents say what kind it is; its name does not matter.

    With `any_will_do`, a model with several signatures and no default gives its first.
    """
    if not isinstance(signature, str | None):
        raise InvalidTypeError(f"signature is a name, got {signature!r}")
    # Unlike Path.is_dir, this does not raise for a name that is too long or may not be read.
    if os.path.isdir(path):  # noqa: PTH112
        name = _graph_file_in(path)
        path, data = path / name, read_inside(path, name)
    else:
        if not os.path.lexists(path) and os.path.lexists(f"{path}.meta"):
            path = Path(f"{path}.meta")  # TensorFlow names a checkpoint by its files' prefix.
        data = read_bytes(path)
    try:
        with collector_paused():
            return _import(data, path, signature, any_will_do)
    except Exception as error:
        raise_within(repr(str(path)), error)


def _graph_file_in(folder: Path) -> str:
    from sdops.importers.tensorflow.saved_model import latest_checkpoint

    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if os.path.lexists(folder / name):
            return name
    if (prefix := latest_checkpoint(folder)) and os.path.lexists(folder / f"{prefix}.meta"):
        return f"{prefix}.meta"
    raise FileError(
        f"cannot read {str(folder)!r}: it is a folder with no saved_model.pb, "
        "and no checkpoint that has a .meta file"
    )


def _import(data: bytes, path: Path, signature: str | None, any_will_do: bool) -> Model:
    if file.is_graph_file(data):
        _require_no_signature(signature)
        return Model(file.parse(data))
    # Imported here, so that a program which loads no such model does not pay for the importer.
    from sdops.importers import formats

    if formats.is_onnx(data):
        _require_no_signature(signature)
        from sdops.importers.onnx.translator import parse, translate_model

        return Model(translate_model(parse(data), path.parent))
    from sdops.importers.tensorflow.graph import translate_graph
    from sdops.importers.tensorflow.saved_model import import_meta_graph, import_saved_model

    message = formats.parse_tensorflow(data)
    if message.DESCRIPTOR.name == "SavedModel":
        return import_saved_model(message, path.parent, signature, any_will_do=any_will_do)
    if message.DESCRIPTOR.name == "MetaGraphDef":
        return import_meta_graph(message, path, signature, any_will_do=any_will_do)
    _require_no_signature(signature)
    return Model(translate_graph(message))


def _require_no_signature(signature: str | None) -> None:
    if signature is not None:
        raise UnknownNameError(f"unknown signature {signature!r}; this kind of file has none")
