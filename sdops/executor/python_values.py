"""Feeds and results that are made of Python objects: dicts, and labels that are strings.

A plan sees only arrays of numbers in their place, and so can be one compiled program.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from sdops.core import strings
from sdops.core.arrays import Array
from sdops.core.dtypes import STRING
from sdops.core.errors import InvalidValueError
from sdops.core.gpu import to_host
from sdops.graph.dataflow import KEYS_SUFFIX, Dataflow, Ref
from sdops.registry.catalog import lookup_op

# With these arguments, `gather` is NumPy's `take`.
_PLAIN_GATHER = {"batch_dims": 0, "wrap_negative": True}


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


class Conversion(NamedTuple):
    """The last step to a result: a function of the tensor `source`, which the plan computes."""

    source: Ref
    function: Callable[[Array], Any]


def find_conversion(dataflow: Dataflow, ref: Ref, fed: Collection[Ref]) -> Conversion | None:
    """Returns the Conversion for a result of `zip_map`, or of a gather from constant strings."""
    seen: set[Ref | None] = {None, *fed}
    while ref not in seen and ref.output == 0 and (node := dataflow.nodes.get(ref.node)):
        seen.add(ref)
        op, sources = lookup_op(node.op), list(node.sources())
        if op is None or not op.is_shipped or op.is_user_implemented or node.refusal is not None:
            return None
        if op.name == "identity" and len(sources) == 1 and not node.after:
            (ref,) = sources
            continue
        is_gather = op.name == "gather" and node.arguments == _PLAIN_GATHER
        if node.after or len(sources) != 2 or not (is_gather or op.name == "zip_map"):
            return None
        source, listed = reversed(sources) if is_gather else sources
        table = None if listed in fed else dataflow.constants.get(listed.node)
        if table is None or table.ndim != 1 or (is_gather and table.dtype != STRING):
            return None
        if table.dtype == STRING and dataflow.decodes_strings:
            table = strings.decoded(table)
        place = f"node {ref.node!r} ({op.name})"
        return Conversion(source, (_labeller if is_gather else _dict_maker)(table, place))
    return None


def _labeller(labels: Array, place: str) -> Callable[[Array], Any]:
    """Returns a function that gives the labels at an array of positions."""

    def pick(positions: Array) -> Any:
        try:
            return np.asarray(labels.take(to_host(positions)), STRING)
        except (IndexError, TypeError) as error:
            raise InvalidValueError(f"{place}: {error}") from None

    return pick


def _dict_maker(table: Array, place: str) -> Callable[[Array], Any]:
    """Returns a function that gives a dict with the keys in `table` for each row of a matrix."""
    keys, row_shape = table.tolist(), table.shape

    def make(x: Array) -> list[dict[Any, Any]]:
        if getattr(x, "shape", ())[1:] != row_shape:
            raise InvalidValueError(f"{place}: x must be a matrix with {len(keys)} columns")
        return [dict(zip(keys, row)) for row in x.tolist()]  # noqa: B905 (the check takes time)

    return make
