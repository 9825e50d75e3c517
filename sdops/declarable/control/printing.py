"""The op that prints an array, for looking inside a running graph."""

import sys
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.gpu import to_host
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import constant_text
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait


@traits(Trait.STORAGE_DTYPES)
@declare(stateful=True)
def print_variable(x: Spec, *, message: str = "") -> Spec:
    """Writes `message` and `x` to standard error, as NumPy shows it, and gives an int32 0."""
    return Spec((), dtypes.INT32)


@print_variable.body
def _print_variable(x: Array, *, message: str, xp: Any) -> Any:
    shown = str(np.asarray(to_host(x)))
    sys.stderr.write(f"{message}: {shown}\n" if message else f"{shown}\n")
    return xp.zeros((), dtypes.INT32)


@numbered_form(print_variable, b_args=["_"])
def _print_by_number(op: Emit, x: Tensor, text: Tensor = None) -> Any:
    """The message may be a second input."""
    return op("print_variable", x, message=constant_text("text", text))
