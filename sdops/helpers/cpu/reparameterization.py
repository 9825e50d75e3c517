"""The CPU helper for `random_beta_grad`. `common/beta_gradient.py` has its formulas."""

from sdops.core.arrays import Array
from sdops.helpers.common.beta_gradient import Primitives, State, Step, derivative
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.random.gamma_gradient import TILE, read_in_tiles
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F64, Vector, ceil_div, constant, where
from sdops.registry.catalog import helper


def _iterate(step: Step, state: State, active: Vector, limit: int) -> State:
    cells, going, number = list(map(Cell, state)), Cell(active), Cell(constant(1, F64))
    with repeat_while(lambda: going.value.any() & (number.value <= limit)):
        following, goes_on = step(number.value, tuple(cell.value for cell in cells))
        for cell, value in zip(cells, following, strict=True):
            cell.value = where(going.value, value, cell.value)
        going.value &= goes_on
        number.value += 1
    return tuple(cell.value for cell in cells)


def _log(x: Vector) -> Vector:
    """Returns the logarithm of a positive number, which may be subnormal."""
    return elementary.log_from_mantissa(*elementary.frexp(x))


_PRIMITIVES = Primitives(where, _log, elementary.log1p, _iterate)


@Kernel
def _differentiate(work: Work, out: Memory, inputs: tuple[Broadcast, ...]) -> None:
    """Writes dx/da to `out`, for the broadcast `inputs` a, b, x and, if it is given, 1 - x."""
    for at, (a, b, x, *given_y) in read_in_tiles(work, out, inputs):
        y = given_y[0] if given_y else 1 - x
        out.store_clipped(at, derivative(_PRIMITIVES, a, b, x, y))


@helper("random_beta_grad")
def _beta_grad(*inputs: Array | None, out: Array) -> None:
    operands = tuple(Broadcast.of(each, out.shape) for each in inputs if each is not None)
    _differentiate(ceil_div(out.size, TILE), 2, out, operands)
