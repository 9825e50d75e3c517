"""What each segment reduction keeps of some of its rows, so that no chunk's result is rounded.

A state is a list of arrays with an entry for each row or segment. `lift` gives that of single rows,
`combine` joins the entries that share an id, and `finish` gives the result.
"""

import math
from dataclasses import dataclass
from typing import Any

from sdops.core import dtypes
from sdops.core.dtypes import FLOAT64, INT64, DType
from sdops.helpers.common.segment import op_name
from sdops.registry.calls import execute

State = list[Any]

_LIMB_BITS = 16


@dataclass(frozen=True)
class Grouping:
    """Which of the `ids` each row has: its slot, which is negative for a dropped row."""

    ids: Any
    slots: Any
    ordered: bool
    xp: Any

    @classmethod
    def of(cls, ids: Any, ordered: bool, xp: Any) -> "Grouping":
        """There are no more slots than rows, however high the ids are. One id must be 0 or more."""
        low, high = max(int(ids.min()), 0), int(ids.max())
        if high - low < len(ids):
            slots = xp.maximum(ids, -1) - low if low else ids
            return cls(xp.arange(high - low + 1, dtype=INT64) + low, slots, ordered, xp)
        distinct, slots = xp.unique(ids, return_inverse=True)
        dropped = int((distinct < 0).sum())
        return cls(distinct[dropped:].astype(INT64), slots - dropped, ordered, xp)

    def reduce(self, reduction: str, rows: Any) -> Any:
        count = () if self.ordered else (len(self.ids),)
        return execute(op_name(reduction, self.ordered), rows, self.slots, *count)

    def per_row(self, segments: Any) -> Any:
        return segments[self.xp.maximum(self.slots, 0)]


@dataclass(frozen=True)
class Reduction:
    """A reduction whose partial results are exact in the data's dtype."""

    name: str

    def lift(self, rows: Any, xp: Any) -> State:
        return [rows]

    def moved(self, state: State, rows_before: int) -> State:
        """The state of the same rows, once others have been put ahead of them."""
        return state

    def combine(self, grouping: Grouping, state: State) -> State:
        return [grouping.reduce(self.name, each) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        return state[0]


class _FloatSum(Reduction):
    def lift(self, rows: Any, xp: Any) -> State:
        return [_widest(rows)]

    def combine(self, grouping: Grouping, state: State) -> State:
        return [grouping.reduce("sum", each) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        if self.name == "sum":
            return state[0]
        return state[0] / (counts if self.name == "mean" else xp.sqrt(counts))


class _IntegerMean(_FloatSum):
    """Each 16 bits are summed apart, highest first, so that 2^46 rows cannot wrap a total."""

    def lift(self, rows: Any, xp: Any) -> State:
        if rows.dtype.itemsize * 8 <= _LIMB_BITS:
            return [rows.astype(INT64)]
        top, *rest = range(rows.dtype.itemsize * 8 - _LIMB_BITS, -1, -_LIMB_BITS)
        limbs = [rows >> top, *((rows >> shift) & (2**_LIMB_BITS - 1) for shift in rest)]
        return [each.astype(INT64) for each in limbs]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        floor = remainder = 0
        for total in state:
            digit, remainder = divmod(remainder * 2**_LIMB_BITS + total, counts)
            floor = floor * 2**_LIMB_BITS + digit
        is_negative = floor < 0 if self.name == "signed" else False
        return floor + (is_negative & (remainder != 0))


class _FloatProduct(Reduction):
    """A fraction and a power of two, since a part may overflow where the whole does not."""

    def lift(self, rows: Any, xp: Any) -> State:
        return [_widest(rows)]

    def combine(self, grouping: Grouping, state: State) -> State:
        xp, (factors, *powers) = grouping.xp, state
        product = grouping.reduce("prod", factors)
        fraction, power = xp.frexp(product)
        power = power.astype(INT64)
        is_lost = ~((abs(product) > 2.0**-1000) & (abs(product) < math.inf))
        if is_lost.any():
            fractions, exponents = xp.frexp(factors)
            # Not finite if a factor is 0, inf or NaN, and then it still gives the right magnitude.
            log = grouping.reduce("sum", xp.log2(abs(fractions)))
            whole = xp.where(xp.isfinite(log), xp.floor(log), 0)
            sign = grouping.reduce("prod", xp.copysign(1.0, factors))
            total = grouping.reduce("sum", exponents.astype(INT64)) + whole.astype(INT64)
            fraction = xp.where(is_lost, sign * xp.exp2(log - whole), fraction)
            power = xp.where(is_lost, total, power)
        return [fraction, sum((grouping.reduce("sum", each) for each in powers), power)]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        return xp.ldexp(state[0], xp.clip(state[1], -4096, 4096).astype(dtypes.INT32))


class _ExtremeRow(Reduction):
    """The extreme, and the first row that holds it."""

    def lift(self, rows: Any, xp: Any) -> State:
        numbers = xp.arange(len(rows), dtype=INT64).reshape(-1, *[1] * (rows.ndim - 1))
        return [rows, xp.broadcast_to(numbers, rows.shape)]

    def moved(self, state: State, rows_before: int) -> State:
        return [state[0], state[1] + rows_before]

    def combine(self, grouping: Grouping, state: State) -> State:
        best = grouping.reduce(self.name, state[0])
        return [grouping.xp.take_along_axis(each, best, 0) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        return state[1]


class _Exponentials(Reduction):
    """The highest value, and the sum of `exp(x - highest)`."""

    def lift(self, rows: Any, xp: Any) -> State:
        return [_widest(rows), 1.0]

    def combine(self, grouping: Grouping, state: State) -> State:
        peaks, totals = state
        peak = grouping.reduce("max", peaks)
        shares = _weights(peaks, grouping.per_row(peak), grouping.xp) * totals
        return [peak, grouping.reduce("sum", shares)]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        peak, total = state
        return xp.where(xp.isfinite(peak), peak + xp.log(total), peak)


def _weights(rows: Any, peaks: Any, xp: Any) -> Any:
    return xp.where(rows == -math.inf, 0, xp.exp(rows - peaks))


def softmax(rows: Any, state: State, xp: Any) -> Any:
    """From the state of each row's whole segment."""
    peak, total = state
    return xp.where(peak == -math.inf, 0, _weights(_widest(rows), peak, xp) / total)


def _widest(rows: Any) -> Any:
    return rows.astype(dtypes.working_dtype(rows.dtype), copy=False).astype(FLOAT64, copy=False)


NAMES = ("sum", "mean", "sqrt_n", "prod", "max", "min", "argmax", "argmin", "logsumexp", "softmax")


def reduction_for(name: str, dtype: DType) -> Reduction:
    if name in ("argmax", "argmin"):
        return _ExtremeRow(name)
    if name in ("logsumexp", "softmax"):
        return _Exponentials(name)
    if name == "mean" and dtypes.is_integer(dtype):
        return _IntegerMean("signed" if dtype.kind == "i" else "unsigned")
    if name in ("max", "min") or dtypes.is_integer(dtype):
        return Reduction(name)
    return _FloatProduct(name) if name == "prod" else _FloatSum(name)
