"""Drawing counts by inversion: taking each count's probability from a uniform until it is spent."""

from collections.abc import Callable

from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.vector import I64, Operand, Vector, full, where

# Takes what is left of a uniform and a count, and returns the first less the count's probability.
# It is called for the counts 0, 1, 2 and so on, in order.
Subtract = Callable[[Vector, Vector], Vector]
_TERMS_PER_STEP = 4


def invert(
    uniforms: Callable[[Operand], tuple[Vector, Vector]], start: Callable[[], Subtract], terms: int
) -> Vector:
    """Returns a vector of int64 draws, each below `terms`.

    `uniforms` gives those of a numbered attempt, and `start` begins the probabilities afresh.
    """
    draws, attempt = Cell(full(terms, I64)), Cell(0)
    # Rounding can leave a uniform above the sum of all the terms, about once in 2**48.
    with repeat_while(lambda: (draws.value == terms).any()):
        left, subtract = Cell(uniforms(attempt.value)[0]), start()
        count, k = Cell(full(0, I64)), Cell(0)
        with repeat_while(lambda: (left.value > 0).any() & (k.value < terms)):
            for step in range(_TERMS_PER_STEP):
                left.value = subtract(left.value, k.value + step)
                count.value = where(left.value > 0, count.value + 1, count.value)
            k.value += _TERMS_PER_STEP
        draws.value = where(draws.value == terms, count.value, draws.value)
        attempt.value += 1
    return draws.value
