"""Ops that read and write a graph's variables.

They also accept a plain array, which stands for a variable that was frozen into a constant.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.containers import Variable
from sdops.core.spec import Spec
from sdops.declarable._gradients import passed_on
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_Variable: TypeAlias = Annotated[Spec, Input(kind="variable")]


@traits(Trait.NO_OP_IF_SAME_SPEC, Trait.STORAGE_DTYPES)
@declare(stateful=True)
def read_variable(variable: _Variable) -> Spec:
    """The array that a variable currently holds. A plain array is returned as it is."""
    return Spec(variable.shape, variable.dtype, variable.value)


@read_variable.body
def _read_variable(variable: Variable | Array) -> Array:
    return variable.read() if isinstance(variable, Variable) else variable


read_variable.gradient(passed_on)


@traits(Trait.WRITES_STATE, Trait.STORAGE_DTYPES)
@declare(stateful=True)
def assign_variable(variable: _Variable, value: Spec) -> Spec:
    """Stores `value` in a variable, whose shape it must fit, and returns the variable.

    If `variable` is a plain array, the op changes nothing and returns `value`.
    """
    if variable.kind == "array":
        return value
    shapes.merge("the shapes of variable and value", variable.shape, value.shape)
    return variable


@assign_variable.body
def _assign_variable(variable: Variable | Array, value: Array) -> Variable | Array:
    if not isinstance(variable, Variable):
        return value
    variable.value = value
    return variable


@traits(Trait.STORAGE_DTYPES)
@declare(stateful=True)
def is_variable_set(variable: _Variable) -> Spec:
    """Whether a variable has a value. For a plain array, the result is true."""
    return Spec((), "bool")


@is_variable_set.body
def _is_variable_set(variable: Any) -> Array:
    return np.array(not isinstance(variable, Variable) or variable.value is not None)
