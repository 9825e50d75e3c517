"""Importing SavedModels and .meta files: a graph, its signatures and its checkpoint."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sdops.core.errors import (
    FileError,
    GraphError,
    InvalidValueError,
    UnknownNameError,
    UnsupportedError,
    suggestion,
)
from sdops.core.files import ModelFolder
from sdops.core.schemas import Message
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.initializers import split_initializer
from sdops.importers.common.model import Model, Signature
from sdops.importers.tensorflow.checkpoint import Checkpoint
from sdops.importers.tensorflow.graph import translate_graph
from sdops.importers.tensorflow.operations import parse_ref
from sdops.importers.tensorflow.saved_variables import (
    find_saved_tensors,
    freeze_if_never_assigned,
    restore_variables,
)
from sdops.importers.tensorflow.trainable import with_trainable_variables

DEFAULT_SIGNATURE = "serving_default"
_CHECKPOINT = "variables/variables"
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


def import_saved_model(
    saved_model: Message, path: Path | None, signature: str | None, *, default_to_first: bool
) -> Model:
    """Imports one signature of a SavedModel. `path` is its file, or None if it is in memory."""

    def suitability(meta_graph: Message) -> tuple[bool, ...]:
        """Ranks a meta graph: first by having the signature, then by the tag "serve"."""
        tags = set(meta_graph.meta_info_def.tags)
        return signature in _signatures(meta_graph), tags == {"serve"}, "serve" in tags

    meta_graph = max(saved_model.meta_graphs, key=suitability)
    init_op = _init_op(meta_graph)
    model = _import_graph(meta_graph, signature, default_to_first, init_op)
    if not model.dataflow.variables:
        return model
    dataflow, initializer = model.dataflow, None
    # A model whose variables are all local has no saver and no checkpoint.
    has_checkpoint = path is not None and f"{_CHECKPOINT}.index" in ModelFolder(path)
    if has_checkpoint or meta_graph.saver_def.restore_op_name:
        checkpoint = Checkpoint(ModelFolder(_require_path(path)), _CHECKPOINT)
        dataflow = _restored(dataflow, meta_graph, checkpoint)
    if init_op is not None:
        dataflow, initializer = split_initializer(dataflow, init_op)
    return model._replace(dataflow=freeze_if_never_assigned(dataflow), initializer=initializer)


def import_meta_graph(
    meta_graph: Message, path: Path | None, signature: str | None, *, default_to_first: bool
) -> Model:
    """Imports the MetaGraphDef of a .meta file. As in TensorFlow, no init op is run."""
    model = _import_graph(meta_graph, signature, default_to_first, None)
    if not model.dataflow.variables:
        return model
    checkpoint = _checkpoint_beside(_require_path(path))
    dataflow = _restored(model.dataflow, meta_graph, checkpoint)
    return model._replace(dataflow=freeze_if_never_assigned(dataflow))


def _restored(dataflow: Dataflow, meta_graph: Message, checkpoint: Checkpoint) -> Dataflow:
    """Returns the graph with its variables' saved values, and the trainable ones as its weights."""
    saved = find_saved_tensors(meta_graph)
    dataflow = restore_variables(dataflow, saved, checkpoint)
    return with_trainable_variables(dataflow, meta_graph, saved)


def _require_path(path: Path | None) -> Path:
    """Returns `path`. Raises FileError if it is None, since the checkpoint then cannot be found."""
    if path is None:
        raise FileError(
            "its variables are in a checkpoint, and a model in memory has no folder; "
            "load the model by its path"
        )
    return path


def _init_op(meta_graph: Message) -> str | None:
    """Returns the name of the node that TensorFlow runs after restoring the variables, or None."""
    if _INIT_SIGNATURE in meta_graph.signature_def:
        names = [each.name for each in meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    elif key := next((x for x in _INIT_COLLECTIONS if x in meta_graph.collection_def), None):
        names = list(meta_graph.collection_def[key].node_list.value)
    else:
        return None
    if len(names) != 1:
        raise GraphError(f"it must have one init op, got {names}")
    name = parse_ref(names[0]).node
    if not any(node.name == name for node in meta_graph.graph_def.node):
        raise GraphError(f"its init op, {name!r}, is not in the graph")
    return name


def _checkpoint_beside(path: Path) -> Checkpoint:
    """Opens the checkpoint named like the .meta file at `path`, or else the folder's latest."""
    folder, prefixes = ModelFolder(path), [path.stem if path.suffix == ".meta" else path.name]
    if f"{prefixes[0]}.index" not in folder:
        prefixes += filter(None, [latest_checkpoint(folder)])
    for prefix in prefixes:
        if f"{prefix}.index" in folder:
            return Checkpoint(folder, prefix)
    raise FileError(
        f"its variables need a checkpoint beside it, such as {prefixes[0] + '.index'!r}"
    )


def latest_checkpoint(folder: ModelFolder) -> str | None:
    """Returns the prefix of the latest checkpoint in the folder's "checkpoint" file, or None.

    Any directory in the recorded path is dropped, so the prefix is always within the folder.
    """
    if "checkpoint" not in folder:
        return None
    text = folder.read("checkpoint").decode(errors="replace")
    found = re.search(r'^model_checkpoint_path: *"(?:.*[/\\])?([^"/\\\0]+)"', text, re.MULTILINE)
    return found[1] if found else None


def _signatures(meta_graph: Message) -> dict[str, Message]:
    """Returns the meta graph's callable SignatureDefs by name, in alphabetical order."""
    # Signatures named "__saved_model..." identify set-up ops, and are not for callers.
    names = sorted(
        name for name in meta_graph.signature_def if not name.startswith("__saved_model")
    )
    return {name: meta_graph.signature_def[name] for name in names}


def _choose_signature(names: list[str], asked: str | None, default_to_first: bool) -> str | None:
    """Returns the name of the signature to load, or None if the model has no signatures.

    That is `asked`, or else the default signature, or else the only one. With `default_to_first`,
    the first of several is accepted.
    """
    if asked is not None:
        if asked not in names:
            hint = suggestion(asked, names) or f"; the model has {names or 'none'}"
            raise UnknownNameError(f"unknown signature {asked!r}{hint}")
        return asked
    if DEFAULT_SIGNATURE in names:
        return DEFAULT_SIGNATURE
    if len(names) > 1 and not default_to_first:
        raise InvalidValueError(f"it has no default signature; choose one of {names}")
    return names[0] if names else None


def _import_graph(
    meta_graph: Message, asked: str | None, default_to_first: bool, init_op: str | None
) -> Model:
    """Translates a meta graph for the chosen signature, without restoring its variables."""
    signatures = _signatures(meta_graph)
    chosen = _choose_signature(list(signatures), asked, default_to_first)
    # A TensorFlow 2 graph holds nothing but calls of the functions for its signatures, init op and
    # saver. So only the calls that are needed are translated.
    only_calls = meta_graph.HasField("object_graph_def")
    if chosen is None:
        if only_calls:
            raise UnsupportedError("it has no signature; save it again with `signatures=`")
        return Model(translate_graph(meta_graph.graph_def))

    inputs, outputs = (
        _tensor_names(signatures[chosen].inputs),
        _tensor_names(signatures[chosen].outputs),
    )
    wanted = map(parse_ref, [*inputs.values(), *outputs.values(), *filter(None, [init_op])])
    dataflow = translate_graph(meta_graph.graph_def, wanted if only_calls else None)
    named_inputs, named_outputs = (
        _resolve_tensors(dataflow, inputs),
        _resolve_tensors(dataflow, outputs),
    )
    listed = {
        name: Signature(tuple(sorted(each.inputs)), tuple(sorted(each.outputs)))
        for name, each in signatures.items()
    }
    return Model(
        replace(dataflow, outputs=named_outputs, named_inputs=named_inputs), listed, chosen
    )


def _tensor_names(infos: Mapping[str, Message]) -> dict[str, str]:
    """Returns the tensor name for each of a signature's inputs or outputs, which must be dense."""
    for key, info in infos.items():
        if not info.name:
            raise UnsupportedError(f"the signature's {key!r} is a sparse or composite tensor")
    return {key: infos[key].name for key in sorted(infos)}


def _resolve_tensors(dataflow: Dataflow, tensors: Mapping[str, str]) -> dict[str, Ref]:
    """Returns the graph's Ref for each tensor name of a signature."""
    try:
        return {key: dataflow.resolve(name) for key, name in tensors.items()}
    except UnknownNameError as error:
        raise GraphError(f"the signature does not fit the graph: {error}") from None
