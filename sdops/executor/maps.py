"""Dicts as a graph's feeds and results. Inside the graph, keys and values are separate arrays."""

from collections.abc import Callable, Mapping
from typing import Any

from sdops.core import strings
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import format_shape
from sdops.graph.dataflow import KEYS_SUFFIX, Dataflow, Ref
from sdops.registry.catalog import find_shipped_op, lookup_op


def map_inputs(dataflow: Dataflow) -> list[str]:
    """Returns the inputs that can be fed a dict, which are those with an input for its keys."""
    return [name for name in dataflow.inputs if name + KEYS_SUFFIX in dataflow.inputs]


def split_maps(feeds: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    """Returns the feeds with each dict for one of `names` as a list of values and one of keys."""
    split = dict(feeds)
    for name in names:
        given = feeds.get(name)
        given = given[0] if type(given) is list and len(given) == 1 else given
        if isinstance(given, Mapping):
            split[name], split[name + KEYS_SUFFIX] = list(given.values()), list(given)
    return split


def dict_maker(dataflow: Dataflow, ref: Ref) -> Callable[[Array], list[Any]] | None:
    """Returns a function that makes dicts of a result's rows, if `zip_map` gives that result."""
    node, seen = dataflow.nodes.get(ref.node), set()
    while node and node.op == "identity" and node.inputs and node.inputs[0] not in seen:
        seen.add(source := node.inputs[0])
        node = source and dataflow.nodes.get(source.node)
    if not node or node.refusal is not None or lookup_op(node.op) is not find_shipped_op("zip_map"):
        return None
    sources = list(node.sources())
    array = dataflow.constants.get(sources[-1].node) if sources else None
    if array is None:
        return None
    is_text = array.dtype.hasobject and dataflow.decodes_strings
    keys = (strings.decoded(array) if is_text else array).ravel().tolist()
    row_shape = (len(keys),)

    def make(x: Array) -> list[Any]:
        if x.shape[1:] != row_shape:
            raise InvalidValueError(
                f"node {ref.node!r} (zip_map): {len(keys)} keys do not fit {format_shape(x.shape)}"
            )
        return [dict(zip(keys, row)) for row in x.tolist()]  # noqa: B905 (the check takes time)

    return make
