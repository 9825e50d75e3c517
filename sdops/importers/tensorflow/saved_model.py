"""Importing TensorFlow's files: a graph, with any signatures, checkpoint, assets and init ops."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError

from sdops.core.errors import (
    FileError,
    GraphError,
    InvalidValueError,
    UnknownNameError,
    UnsupportedError,
    suggestion,
)
from sdops.core.files import ModelFolder
from sdops.core.schemas import Message, message_class
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.initializers import split_initializer, without_init_ops
from sdops.graph.pruning import needed_tensors
from sdops.importers.common.model import Model, Signature
from sdops.importers.tensorflow.checkpoint import Checkpoint
from sdops.importers.tensorflow.graph import translate_graph
from sdops.importers.tensorflow.operations import parse_ref
from sdops.importers.tensorflow.saved_variables import (
    find_saved_tensors,
    freeze_if_never_assigned,
    restore_variables,
)
from sdops.importers.tensorflow.tables import IMMUTABLE_TABLES, TABLE_INITIALIZERS, Tables
from sdops.importers.tensorflow.trainable import with_trainable_variables

DEFAULT_SIGNATURE = "serving_default"
_CHECKPOINT = "variables/variables"
_ASSETS_COLLECTION = "saved_model_assets"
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
    init_op, tables = _init_op(meta_graph), _tables_beside(path)
    _set_asset_paths(meta_graph)
    model = _import_graph(meta_graph, signature, default_to_first, init_op, tables)
    if not model.dataflow.variables:
        return model
    dataflow, saved = model.dataflow, find_saved_tensors(meta_graph, tables)
    # A model whose variables are all local has no saver and no checkpoint.
    has_checkpoint = path is not None and f"{_CHECKPOINT}.index" in ModelFolder(path)
    if saved and (has_checkpoint or meta_graph.saver_def.restore_op_name):
        checkpoint = Checkpoint(ModelFolder(_require_path(path)), _CHECKPOINT)
        dataflow = _restored(dataflow, meta_graph, checkpoint, tables)
    init_ops = [init_op] if init_op else _table_initializers(meta_graph.graph_def, dataflow)
    return _with_initializer(model._replace(dataflow=dataflow), init_ops, tables)


def import_meta_graph(
    meta_graph: Message, path: Path | None, signature: str | None, *, default_to_first: bool
) -> Model:
    """Imports the MetaGraphDef of a .meta file. Of its init ops, only the tables' are run."""
    tables = _tables_beside(path)
    model = _import_graph(meta_graph, signature, default_to_first, None, tables)
    if not model.dataflow.variables:
        return model
    if find_saved_tensors(meta_graph, tables):
        checkpoint = _checkpoint_beside(_require_path(path))
        model = model._replace(dataflow=_restored(model.dataflow, meta_graph, checkpoint, tables))
    return _with_initializer(
        model, _table_initializers(meta_graph.graph_def, model.dataflow), tables
    )


def import_graph_def(graph_def: Message, path: Path | None) -> Model:
    """Imports a GraphDef. Of its init ops, only the tables' are run."""
    tables = _tables_beside(path)
    model = Model(translate_graph(graph_def, tables))
    if not tables.by_handle:
        return model
    return _with_initializer(model, _table_initializers(graph_def, model.dataflow), tables)


def _tables_beside(path: Path | None) -> Tables:
    return Tables(None if path is None else ModelFolder(path))


def _with_initializer(model: Model, init_ops: list[str], tables: Tables) -> Model:
    """Returns the model with an initializer that runs these nodes."""
    dataflow, initializer = split_initializer(model.dataflow, *init_ops)
    if not tables.by_handle:
        return model._replace(dataflow=freeze_if_never_assigned(dataflow), initializer=initializer)
    freeze = partial(_frozen_once_initialized, init_ops, tables)
    return model._replace(dataflow=dataflow, initializer=initializer, after_initializer=freeze)


def _frozen_once_initialized(init_ops: list[str], tables: Tables, dataflow: Dataflow) -> Dataflow:
    """Returns the graph with constants for its variables, if only the init ops assign to them.

    Otherwise the filling of a table would keep the model's weights from being optimised.
    """
    frozen = freeze_if_never_assigned(without_init_ops(dataflow, *init_ops))
    if frozen.variables:
        return dataflow
    in_tables = {name for table in tables.by_handle.values() for name in table[:2]}
    weights = tuple(name for name in frozen.frozen_variables if name not in in_tables)
    return replace(frozen, frozen_variables=weights)


def _table_initializers(graph_def: Message, dataflow: Dataflow) -> list[str]:
    """Returns the nodes that fill an immutable table without needing a feed.

    They serve a model that has no init op, whose user TensorFlow expects to run them.
    """
    immutable = {node.name for node in graph_def.node if node.op in IMMUTABLE_TABLES}
    inputs = set(map(Ref, dataflow.inputs))
    return [
        node.name
        for node in (graph_def.node if immutable else ())
        if node.op in TABLE_INITIALIZERS
        and node.name in dataflow.nodes
        and immutable.intersection(node.input[:1])
        and inputs.isdisjoint(needed_tensors(dataflow, [Ref(node.name)], ()))
    ]


def _set_asset_paths(meta_graph: Message) -> None:
    """Makes a constant of each node to which TensorFlow's loader feeds the path of an asset."""
    assets = list(meta_graph.asset_file_def)
    if _ASSETS_COLLECTION in meta_graph.collection_def:
        try:
            listed = meta_graph.collection_def[_ASSETS_COLLECTION].any_list.value
            assets += [message_class("tensorflow.AssetFileDef").FromString(x.value) for x in listed]
        except DecodeError:
            raise GraphError("its list of assets is damaged") from None
    names = {parse_ref(each.tensor_info.name).node: each.filename for each in assets}
    for node in meta_graph.graph_def.node if names else ():
        if node.name in names:
            node.op = "Const"
            del node.input[:]
            node.attr.clear()
            node.attr["value"].tensor.dtype = "DT_STRING"
            node.attr["value"].tensor.string_val.append(f"assets/{names[node.name]}".encode())


def _restored(
    dataflow: Dataflow, meta_graph: Message, checkpoint: Checkpoint, tables: Tables
) -> Dataflow:
    """Returns the graph with its variables' saved values, and the trainable ones as its weights."""
    saved = find_saved_tensors(meta_graph, tables)
    dataflow = restore_variables(dataflow, saved, checkpoint, tables)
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
    meta_graph: Message,
    asked: str | None,
    default_to_first: bool,
    init_op: str | None,
    tables: Tables,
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
        return Model(translate_graph(meta_graph.graph_def, tables))

    inputs, outputs = (
        _tensor_names(signatures[chosen].inputs),
        _tensor_names(signatures[chosen].outputs),
    )
    wanted = map(parse_ref, [*inputs.values(), *outputs.values(), *filter(None, [init_op])])
    dataflow = translate_graph(meta_graph.graph_def, tables, wanted if only_calls else None)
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
