"""The type annotations for the inputs and arguments in an op's signature."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import dtypes
from sdops.core.spec import Spec


@dataclass(frozen=True)
class Input:
    """The rules for an input, as in `x: Annotated[Spec, Input(("float32", "float64"))]`.

    `dtypes` names the allowed dtypes, and an empty tuple allows all. Inputs of one `group` must
    share a dtype; with `group=None`, the input's dtype is independent. A `by_value` input is one
    whose contents the shape function reads. For a `loose` input, Python numbers take the dtype of
    the group, but an array may have another.

    `alone` chooses the dtype of a Python number when no array gives it one. "own_kind" gives bool,
    int64, float32 or complex64 to suit the number, or else the nearest allowed dtype.
    "output_dtype" gives the call's `dtype` argument. "output_precision" gives float64 if that
    argument has 64 bits, and otherwise float32. Both give float32 to a call with no `dtype`.
    "float64" always gives that.

    `kind` says whether the input is an array, a list of arrays, a variable (or an array in its
    place), or any of the three. `optional` lets `*inputs` be empty, or lets a first input be left
    out although required inputs follow it.
    """

    dtypes: tuple[str, ...] = ()
    group: str | None = "T"
    by_value: bool = False
    alone: Literal["own_kind", "output_dtype", "output_precision", "float64"] = "own_kind"
    kind: Literal["array", "list", "variable", "any"] = "array"
    optional: bool = False
    loose: bool = False


# These share the group "T", as does a plain `Spec`, which allows any dtype.
Integer: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS)]
Float: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS)]
Inexact: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS + dtypes.COMPLEX)]
Real: TypeAlias = Annotated[Spec, Input(dtypes.REALS)]
Number: TypeAlias = Annotated[Spec, Input(dtypes.NUMBERS)]

# Integer indices into another array.
Indices: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None)]
# A shape, count or axis that the shape function reads.
IntValue: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None, by_value=True)]

# An argument annotated as `Seed` accepts a signed or an unsigned 64-bit integer.
SEED_MARK = "seed"
Seed: TypeAlias = Annotated[int, SEED_MARK]

# An input of a composite op, which is given tensors in place of Specs.
FloatTensor: TypeAlias = Annotated[Any, Input(dtypes.FLOATS)]
IndexTensor: TypeAlias = Annotated[Any, Input(dtypes.INTEGERS, group=None)]
IntValueTensor: TypeAlias = Annotated[Any, Input(dtypes.INTEGERS, group=None, by_value=True)]
AnyTensor: TypeAlias = Annotated[Any, Input()]
RealTensor: TypeAlias = Annotated[Any, Input(dtypes.REALS)]
MaskTensor: TypeAlias = Annotated[Any, Input(dtypes.BOOL, group=None)]
