"""A graph's weights: finding them, reading them and replacing them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, as_array, convert
from sdops.core.errors import (
    InvalidTypeError,
    InvalidValueError,
    UnknownNameError,
    raise_within,
    unknown_name,
)
from sdops.core.gpu import to_host
from sdops.core.spec import format_shape
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.weight_uses import Use, Uses

# An array that is added to scores masks them if it has an element this low.
_MASKED_SCORE = -1e3


def find_weights(dataflow: Dataflow) -> tuple[str, ...]:
    """Returns the names of the graph's weights: the known ones, and the possible ones so used."""
    arrays = _float_arrays(dataflow)
    possible = dataflow.possible_weights
    if possible is None:
        variables = {*dataflow.variables, *dataflow.frozen_variables}
        possible = tuple(name for name, x in arrays.items() if x.shape or name in variables)
    found = dict.fromkeys(name for name in dataflow.weights if name in arrays)
    if undecided := [name for name in possible if name in arrays and name not in found]:
        uses = Uses(dataflow)
        found |= dict.fromkeys(name for name in undecided if _is_weight(dataflow, name, uses))
    return tuple(found)


def _float_arrays(dataflow: Dataflow) -> dict[str, Any]:
    """Returns something with a shape and a dtype for each float constant and variable."""
    variables = {name: each.spec for name, each in dataflow.variables.items()}
    every = {**dataflow.stored_constants, **variables}
    return {name: each for name, each in every.items() if dtypes.is_float(each.dtype)}


def _is_weight(dataflow: Dataflow, name: str, uses: Uses) -> bool:
    """True if a float constant or variable is a weight by its use."""
    if uses[name] != Use.OPERAND and name in dataflow.variables:
        return uses[name] == Use.WEIGHT
    if name in dataflow.variables or name in dataflow.frozen_variables:
        return bool(uses[name]) and name not in uses.assigned  # As a moving average is.
    size = math.prod(dataflow.stored_constants[name].shape)
    if uses[name] == Use.WEIGHT:
        return size > 0
    # A single number is an epsilon or a scale, and not an entry for each channel.
    return uses[name] == Use.OPERAND and size > 1 and not _is_mask(dataflow.constants[name])


def _is_mask(array: Array) -> bool:
    """True for an array that can only hide elements: by a product, or by a sum before a softmax."""
    with np.errstate(all="ignore"):
        low, high = float(array.min()), float(array.max())
    if (low, high) == (0, 1):
        return bool(((array == 0) | (array == 1)).all())
    return low <= _MASKED_SCORE and high <= 0


def narrow_to_weights(dataflow: Dataflow, pattern: str, matches: Collection[Ref]) -> set[Ref]:
    """Returns those of the tensors that match a pattern in `wrt` which the pattern stands for.

    They are the inputs and the weights. A pattern narrower than "*" also takes a frozen layer's
    weights. One that matches nothing else stands for whichever constants it matches.
    """
    weights = set(find_weights(dataflow))
    if pattern != "*":
        weights.update(find_weights(replace(dataflow, possible_weights=None)))
    stored = {*dataflow.constants, *dataflow.variables} - {
        ref.node for ref in dataflow.named_inputs.values()
    }
    return {ref for ref in matches if ref.node in weights or ref.node not in stored} or set(matches)


def _current_values(dataflow: Dataflow, names: Collection[str]) -> dict[str, Array]:
    """Returns the arrays of these weights, leaving out any variable that has no value yet."""
    variables = dataflow.variables
    values = {x: variables[x].value if x in variables else dataflow.constants[x] for x in names}
    return {name: value for name, value in values.items() if value is not None}


def weight_values(dataflow: Dataflow) -> dict[str, Array]:
    """Returns a copy of each of the graph's known weights."""
    return {name: x.copy() for name, x in _current_values(dataflow, dataflow.weights).items()}


def replace_weights(dataflow: Dataflow, given: Mapping[str, Any]) -> Dataflow:
    """Returns the graph with copies of the `given` arrays as those of its known weights."""
    if not isinstance(given, Mapping):
        raise InvalidTypeError(f"weights are a dict from name to array, got {type(given).__name__}")
    constants, variables = dict(dataflow.stored_constants), dict(dataflow.variables)
    weights = set(dataflow.weights)
    for name, value in given.items():
        if not isinstance(name, str):
            raise InvalidTypeError(f"a weight is given by its name, a string, got {name!r}")
        if name not in weights:
            if name in set(dataflow.names()):
                raise UnknownNameError(f"{name!r} is in the graph, but is not one of its weights")
            raise unknown_name("weight", name, dataflow.weights)
        try:
            if name in variables:
                old = variables[name]
                array = _copy_like(value, old.spec if old.value is None else old.value)
                variables[name] = old._replace(value=array, unset_reason="")
            else:
                constants[name] = _copy_like(value, constants[name])
        except Exception as error:
            raise_within(f"weight {name!r}", error)
    return replace(dataflow, constants=constants, variables=variables)


def _copy_like(value: Any, old: Any) -> Array:
    """Returns a host copy of the value, which must have the shape and dtype of `old`."""
    is_typed = hasattr(value, "dtype") and not isinstance(value, float)
    array = as_array(value) if is_typed else convert(value, old.dtype)
    if array.dtype != old.dtype:
        raise InvalidTypeError(f"expected {old.dtype}, got {array.dtype}")
    if array.shape != old.shape:
        raise InvalidValueError(
            f"expected shape {format_shape(old.shape)}, got {format_shape(array.shape)}"
        )
    return np.array(to_host(array), order="C")
