"""SavedModels and .meta files: a graph, its signatures, and a checkpoint of its variables."""

import os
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
from sdops.core.files import read_inside
from sdops.core.schemas import Message
from sdops.graph.dataflow import Dataflow, Ref
from sdops.importers.model import Model, Signature
from sdops.importers.tensorflow.checkpoint import Checkpoint
from sdops.importers.tensorflow.graph import translate_graph
from sdops.importers.tensorflow.operations import parse_ref
from sdops.importers.tensorflow.restoring import restored, saved_names

DEFAULT_SIGNATURE = "serving_default"


def import_saved_model(
    saved_model: Message, folder: Path, signature: str | None, *, any_will_do: bool
) -> Model:
    def suitability(meta_graph: Message) -> tuple[bool, ...]:
        tags = set(meta_graph.meta_info_def.tags)
        return signature in _signatures(meta_graph), tags == {"serve"}, "serve" in tags

    meta_graph = max(saved_model.meta_graphs, key=suitability)
    model = _import_graph(meta_graph, signature, any_will_do)
    return _with_variables(model, meta_graph, folder, "variables/variables")


def import_meta_graph(
    meta_graph: Message, path: Path, signature: str | None, *, any_will_do: bool
) -> Model:
    model = _import_graph(meta_graph, signature, any_will_do)
    if not model.dataflow.variables:
        return model
    return _with_variables(model, meta_graph, path.parent, _checkpoint_beside(path))


def _checkpoint_beside(path: Path) -> str:
    """The checkpoint of the same name, or else the latest that the folder lists."""
    prefixes = [path.stem if path.suffix == ".meta" else path.name]
    if not os.path.lexists(path.parent / f"{prefixes[0]}.index"):
        prefixes += filter(None, [latest_checkpoint(path.parent)])
    for prefix in prefixes:
        if os.path.lexists(path.parent / f"{prefix}.index"):
            return prefix
    raise FileError(
        f"its variables need a checkpoint beside it, such as {prefixes[0] + '.index'!r}"
    )


def latest_checkpoint(folder: Path) -> str | None:
    """The prefix that a folder's list of checkpoints names. It lies in the folder, if anywhere."""
    if not os.path.lexists(folder / "checkpoint"):
        return None
    text = read_inside(folder, "checkpoint").decode(errors="replace")
    found = re.search(r'^model_checkpoint_path: *"(?:.*[/\\])?([^"/\\\0]+)"', text, re.MULTILINE)
    return found[1] if found else None


def _with_variables(model: Model, meta_graph: Message, folder: Path, prefix: str) -> Model:
    if not model.dataflow.variables:
        return model
    dataflow = restored(model.dataflow, saved_names(meta_graph), Checkpoint(folder, prefix))
    return model._replace(dataflow=dataflow)


def _signatures(meta_graph: Message) -> dict[str, Message]:
    # The others name the ops that set a model up.
    names = sorted(
        name for name in meta_graph.signature_def if not name.startswith("__saved_model")
    )
    return {name: meta_graph.signature_def[name] for name in names}


def _choose(names: list[str], asked: str | None, any_will_do: bool) -> str | None:
    if asked is not None:
        if asked not in names:
            hint = suggestion(asked, names) or f"; the model has {names or 'none'}"
            raise UnknownNameError(f"unknown signature {asked!r}{hint}")
        return asked
    if DEFAULT_SIGNATURE in names:
        return DEFAULT_SIGNATURE
    if len(names) > 1 and not any_will_do:
        raise InvalidValueError(f"it has no default signature; choose one of {names}")
    return names[0] if names else None


def _import_graph(meta_graph: Message, asked: str | None, any_will_do: bool) -> Model:
    signatures = _signatures(meta_graph)
    chosen = _choose(list(signatures), asked, any_will_do)
    # TensorFlow 2's graph holds nothing but the calls of its signatures and its saver.
    only_calls = meta_graph.HasField("object_graph_def")
    if chosen is None:
        if only_calls:
            raise UnsupportedError("it has no signature; save it again with `signatures=`")
        return Model(translate_graph(meta_graph.graph_def))

    inputs, outputs = _tensors(signatures[chosen].inputs), _tensors(signatures[chosen].outputs)
    wanted = map(parse_ref, [*inputs.values(), *outputs.values()]) if only_calls else None
    dataflow = translate_graph(meta_graph.graph_def, wanted)
    named_inputs, named_outputs = _resolved(dataflow, inputs), _resolved(dataflow, outputs)
    listed = {
        name: Signature(tuple(sorted(each.inputs)), tuple(sorted(each.outputs)))
        for name, each in signatures.items()
    }
    return Model(
        replace(dataflow, outputs=named_outputs, named_inputs=named_inputs), listed, chosen
    )


def _tensors(infos: Mapping[str, Message]) -> dict[str, str]:
    for key, info in infos.items():
        if not info.name:
            raise UnsupportedError(f"the signature's {key!r} is a sparse or composite tensor")
    return {key: infos[key].name for key in sorted(infos)}


def _resolved(dataflow: Dataflow, tensors: Mapping[str, str]) -> dict[str, Ref]:
    try:
        return {key: dataflow.resolve(name) for key, name in tensors.items()}
    except UnknownNameError as error:
        raise GraphError(f"the signature does not fit the graph: {error}") from None
