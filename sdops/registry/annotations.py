"""The annotations that an op's signature is written in."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from sdops.core import dtypes
from sdops.core.spec import Spec


@dataclass(frozen=True)
class Input:
    """The rules for an input, as in `x: Annotated[Spec, Input(("float32", "float64"))]`.

    `dtypes` are the names allowed; none allows all. Inputs of one `group` must share a dtype, and
    None stands alone. A `by_value` input is one whose contents the shape function reads. `alone`
    says what a Python number becomes when no array gives it a dtype. For a `loose` input, Python
    numbers take the dtype of the group, but an array may have another.

    `kind` lets it be a list of arrays, a variable (or an array in its place), or any of the three.
    `optional` lets `*inputs` be none at all, or a first input be left out ahead of required ones.
    """

    dtypes: tuple[str, ...] = ()
    group: str | None = "T"
    by_value: bool = False
    alone: Literal["own_kind", "output_dtype", "output_precision"] = "own_kind"
    kind: Literal["array", "list", "variable", "any"] = "array"
    optional: bool = False
    loose: bool = False


# These share the group "T", as does a plain `Spec`, which allows any dtype.
Integer: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS)]
Float: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS)]
Inexact: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS + dtypes.COMPLEX)]
Real: TypeAlias = Annotated[Spec, Input(dtypes.REALS)]
Number: TypeAlias = Annotated[Spec, Input(dtypes.NUMBERS)]

# Positions in another array.
Indices: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None)]
# A shape, count or axis that the shape function reads.
IntValue: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None, by_value=True)]

SEED_MARK = "seed"
Seed: TypeAlias = Annotated[int, SEED_MARK]
