"""Turns the -i options of `sdops run` into the feeds of a graph."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import sdops
from sdops.cli.terminal import report
from sdops.cli.text_values import is_plain_file, read_file, read_strings, shaped
from sdops.cli.values import add_once, read_data, read_input, split_name
from sdops.core import dtypes
from sdops.core.errors import InvalidValueError, UnknownNameError
from sdops.core.spec import Spec
from sdops.graph.dataflow import Ref

# The key that `np.savez` gives to its first array without a name.
_UNNAMED_KEY = "arr_0"


def read_feeds(
    words: Iterable[str], graph: sdops.Graph, outputs: Sequence[str] | None
) -> dict[str, Any]:
    """Returns the values to feed, by name, in a run that fetches `outputs`.

    A .npz file often holds labels under an output's name. Feeding them would make them the result,
    so they are left out, with a note.
    """
    feeds: dict[str, Any] = {}
    archived: list[tuple[str, Any]] = []
    batches: dict[str, tuple[Any, ...]] = {}
    for word in words:
        name, text = split_name(word)
        data = _read_value(name, text, graph)
        if isinstance(data, _Strings):
            name = name or _sole_input(graph, text)
            batches[name] = batches.get(name, ()) + data.items
            continue
        if isinstance(data, dict) and not _holds_one_unnamed_array(data, graph):
            archived += data.items()
            continue
        value = data[_UNNAMED_KEY] if isinstance(data, dict) else data
        add_once(feeds, _sole_input(graph, text) if name is None else name, value)

    for name, items in batches.items():
        try:
            add_once(feeds, name, shaped(items, _fed_spec(graph, name).shape))
        except InvalidValueError as error:
            raise error.within(f"feed {name!r}") from None
    unfed = _output_keys([key for key, _ in archived], feeds, graph, outputs)
    for key, value in archived:
        if key not in unfed:
            add_once(feeds, key, value)
    for key in unfed:
        report("note", f"the .npz key {key!r} names an output of this run, so it is not fed")
    return feeds


class _Strings(NamedTuple):
    """Strings that take the shape of their input, together with any others given for it."""

    items: tuple[Any, ...]


def _fed_spec(graph: sdops.Graph, name: str) -> Spec:
    return graph._session.feeds([name])[0].spec


def _read_value(name: str | None, text: str, graph: sdops.Graph) -> Any:
    """Returns what one -i option gives, which depends on the dtype of the tensor that it feeds."""
    is_archive = name is None and os.path.isfile(text) and not is_plain_file(text)  # noqa: PTH113
    if not is_archive and (name is not None or len(graph.inputs) == 1):
        spec = _fed_spec(graph, _sole_input(graph, text) if name is None else name)
        if spec.dtype == dtypes.STRING:
            value = read_strings(text, spec.shape)
            return _Strings(value) if isinstance(value, tuple) else value
        if spec.dtype == np.uint8 and spec.rank == 1 and is_plain_file(text):
            return np.frombuffer(read_file(text), np.uint8)  # As ONNX's ImageDecoder takes it.
    return read_data(text) if name is None else read_input(text)


def _holds_one_unnamed_array(arrays: Mapping[str, Any], graph: sdops.Graph) -> bool:
    """True if the only key is NumPy's default one, and the model has no tensor of that name."""
    if list(arrays) != [_UNNAMED_KEY]:
        return False
    try:
        _fed_tensor(graph, _UNNAMED_KEY)
    except UnknownNameError:
        return True
    return False


def _sole_input(graph: sdops.Graph, text: str) -> str:
    """Returns the name of the model's only input, which the unnamed value `text` feeds."""
    if len(graph.inputs) != 1:
        raise InvalidValueError(
            f"say what {text.strip()!r} feeds, as in -i NAME=VALUE; "
            f"the model's inputs are {list(graph.inputs)}"
        )
    return next(iter(graph.inputs))


def _fed_tensor(graph: sdops.Graph, name: str) -> Ref:
    """Returns the tensor that a feed of this name replaces."""
    return graph._session.dataflow.resolve(name, feeding=True)


def _output_keys(
    keys: Sequence[str],
    other_feeds: Iterable[str],
    graph: sdops.Graph,
    outputs: Sequence[str] | None,
) -> list[str]:
    """Returns the .npz `keys` that must not be fed, because they name a fetched tensor.

    A key that the model needs as an input is not among them.
    """
    dataflow = graph._session.dataflow
    fetched = set(map(dataflow.resolve, outputs or graph._session.default_outputs))
    input_names = {*dataflow.inputs, *dataflow.named_inputs}
    inputs = {_fed_tensor(graph, name) for name in input_names}
    found = [key for key in keys if key not in input_names and _fed_tensor(graph, key) in fetched]
    # An output may be another name for an input. Its key then feeds that input, if nothing else
    # does.
    fed = {_fed_tensor(graph, name) for name in (*other_feeds, *set(keys).difference(found))}
    return [key for key in dict.fromkeys(found) if _fed_tensor(graph, key) not in inputs - fed]
