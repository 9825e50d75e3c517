"""The mean and the maximum of several arrays, and the `_bp` ops of these and of their sum."""

from functools import partial, reduce
from typing import Annotated, Any

from sdops.core import dtypes
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import split_off_grad
from sdops.declarable._operands import common_spec
from sdops.declarable.math.arithmetic import mergeadd
from sdops.registry.annotations import FloatTensor, Input
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite
from sdops.registry.op import Op


@composite
def mergeavg(op: Emit, *arrays: FloatTensor) -> Any:
    """The mean of arrays of one shape."""
    return op("mergeadd", *arrays) / len(arrays)


@composite
def mergemax(op: Emit, *arrays: Annotated[Any, Input(dtypes.REALS)]) -> Any:
    """The maximum of arrays of one shape. NaN propagates. The first of a tie gets the gradient."""
    common_spec(tuple(each.spec for each in arrays))
    return reduce(partial(op, "maximum"), arrays)


def _derive_bp_with_grad_last(merge: Op) -> None:
    @numbered_form(derive_bp(merge))
    def by_number(op: Emit, *arrays: Tensor, grad: Tensor = None) -> Any:
        """`grad` follows the arrays."""
        merged, grad = split_off_grad(arrays, grad)
        return op(f"{merge.name}_bp", *merged, grad=grad)


for _merge in (mergeadd, mergeavg, mergemax):
    _derive_bp_with_grad_last(_merge)
