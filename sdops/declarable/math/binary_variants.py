"""libnd4j's variants of the binary ops: reversed operands, assignment, and the `_bp` ops."""

from typing import Annotated, Any

from sdops.core import dtypes
from sdops.declarable._gradients import Emit, Tensor, cast_like
from sdops.declarable.math import arithmetic
from sdops.registry.annotations import Input
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import batched
from sdops.registry.composite import composite


def _declare_reversed(plain: str, allowed: tuple[str, ...]) -> None:
    operand: Any = Annotated[Any, Input(allowed)]

    @batched()
    @composite(f"reverse{plain}", doc=f"`{plain}(y, x)`.")
    def reversed_op(op: Emit, x: operand, y: operand) -> Tensor:
        return op(plain, y, x)

    derive_bp(reversed_op)


_declare_reversed("subtract", dtypes.NUMBERS)
_declare_reversed("divide", dtypes.NUMBERS)
_declare_reversed("mod", dtypes.REALS)


@composite
def assign(
    op: Emit, x: Annotated[Any, Input(loose=True)], y: Annotated[Any, Input(loose=True)]
) -> Tensor:
    """`y` in the dtype of `x`, and in the shape that the two broadcast to. `x` is not changed."""
    shape = op("broadcast_dynamic_shape", op("shape_of", x), op("shape_of", y))
    return op("broadcast_to", cast_like(op, y, x), shape)


for _forward in (
    assign,
    arithmetic.add,
    arithmetic.subtract,
    arithmetic.multiply,
    arithmetic.divide,
    arithmetic.squaredsubtract,
    arithmetic.power,
    arithmetic.maximum,
    arithmetic.minimum,
):
    derive_bp(_forward)
