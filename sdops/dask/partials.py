"""The partial results of segment reductions, in forms that can be merged across chunks.

They are kept wide enough that no chunk's result is rounded to the output dtype. A partial result,
or state, is a list of arrays with an entry for each row or segment. A Reduction's `lift` makes the
state of single rows, `combine` merges the entries that share an id, and `finish` gives the result.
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
    """Rows grouped by segment id.

    `ids` lists segment ids in rising order, and a slot is an index into it. `slots` gives each
    row's slot, and is negative for a row that is dropped because its id is negative. `ordered` is
    true for the ops whose ids must be sorted. `xp` is NumPy or CuPy.
    """

    ids: Any
    slots: Any
    ordered: bool
    xp: Any

    @classmethod
    def of(cls, ids: Any, ordered: bool, xp: Any) -> "Grouping":
        """Returns the grouping of rows with these ids, at least one of which must be 0 or more.

        There are no more slots than rows, however high the ids are.
        """
        low, high = max(int(ids.min()), 0), int(ids.max())
        if high - low < len(ids):
            slots = xp.maximum(ids, -1) - low if low else ids
            return cls(xp.arange(high - low + 1, dtype=INT64) + low, slots, ordered, xp)
        distinct, slots = xp.unique(ids, return_inverse=True)
        dropped = int((distinct < 0).sum())
        return cls(distinct[dropped:].astype(INT64), slots - dropped, ordered, xp)

    def reduce(self, reduction: str, rows: Any) -> Any:
        """Returns the named segment reduction of `rows`, with one entry for each slot."""
        count = () if self.ordered else (len(self.ids),)
        return execute(op_name(reduction, self.ordered), rows, self.slots, *count)

    def per_row(self, segments: Any) -> Any:
        """Returns each row's entry of the per-slot array `segments`. Dropped rows get entry 0."""
        return segments[self.xp.maximum(self.slots, 0)]


@dataclass(frozen=True)
class Reduction:
    """The base reduction, whose partial results are exact in the data's dtype.

    It serves max, min, and the sum and product of integers.
    """

    name: str

    def lift(self, rows: Any, xp: Any) -> State:
        """Returns the state that has one entry for each row."""
        return [rows]

    def offset_rows(self, state: State, rows_before: int) -> State:
        """Returns the state with its row numbers, if it has any, increased by `rows_before`."""
        return state

    def combine(self, grouping: Grouping, state: State) -> State:
        """Returns the state with one entry for each slot, merging the entries that share an id."""
        return [grouping.reduce(self.name, each) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        """Returns each segment's result, from its state and its number of rows."""
        return state[0]


class _FloatSum(Reduction):
    """The sum, mean or sqrt_n of floats, accumulated in float64."""

    def lift(self, rows: Any, xp: Any) -> State:
        return [_as_float64(rows)]

    def combine(self, grouping: Grouping, state: State) -> State:
        return [grouping.reduce("sum", each) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        if self.name == "sum":
            return state[0]
        return state[0] / (counts if self.name == "mean" else xp.sqrt(counts))


class _IntegerMean(_FloatSum):
    """The mean of integers, rounded towards zero. `name` is "signed" or "unsigned".

    Each integer is split into 16-bit pieces, called limbs, with the highest first. The state sums
    each limb separately, so that even 2^46 rows cannot overflow a total.
    """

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
    """The product of floats, kept as a fraction and a power of two.

    One chunk's product may overflow even though the whole product does not.
    """

    def lift(self, rows: Any, xp: Any) -> State:
        return [_as_float64(rows)]

    def combine(self, grouping: Grouping, state: State) -> State:
        xp, (factors, *powers) = grouping.xp, state
        product = grouping.reduce("prod", factors)
        fraction, power = xp.frexp(product)
        power = power.astype(INT64)
        is_out_of_range = ~((abs(product) > 2.0**-1000) & (abs(product) < math.inf))
        if is_out_of_range.any():
            fractions, exponents = xp.frexp(factors)
            # `log` is not finite if a factor is 0, inf or NaN, and `exp2` of it is then still the
            # right magnitude.
            log = grouping.reduce("sum", xp.log2(abs(fractions)))
            whole = xp.where(xp.isfinite(log), xp.floor(log), 0)
            sign = grouping.reduce("prod", xp.copysign(1.0, factors))
            total = grouping.reduce("sum", exponents.astype(INT64)) + whole.astype(INT64)
            fraction = xp.where(is_out_of_range, sign * xp.exp2(log - whole), fraction)
            power = xp.where(is_out_of_range, total, power)
        return [fraction, sum((grouping.reduce("sum", each) for each in powers), power)]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        return xp.ldexp(state[0], xp.clip(state[1], -4096, 4096).astype(dtypes.INT32))


class _ExtremeRow(Reduction):
    """The argmax or argmin, whose state is the extreme value and the first row that holds it."""

    def lift(self, rows: Any, xp: Any) -> State:
        numbers = xp.arange(len(rows), dtype=INT64).reshape(-1, *[1] * (rows.ndim - 1))
        return [rows, xp.broadcast_to(numbers, rows.shape)]

    def offset_rows(self, state: State, rows_before: int) -> State:
        return [state[0], state[1] + rows_before]

    def combine(self, grouping: Grouping, state: State) -> State:
        best = grouping.reduce(self.name, state[0])
        return [grouping.xp.take_along_axis(each, best, 0) for each in state]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        return state[1]


class _LogSumExp(Reduction):
    """The logsumexp or softmax, whose state is the maximum and the sum of `exp(x - maximum)`."""

    def lift(self, rows: Any, xp: Any) -> State:
        return [_as_float64(rows), 1.0]

    def combine(self, grouping: Grouping, state: State) -> State:
        peaks, totals = state
        peak = grouping.reduce("max", peaks)
        shares = _shifted_exp(peaks, grouping.per_row(peak), grouping.xp) * totals
        return [peak, grouping.reduce("sum", shares)]

    def finish(self, state: State, counts: Any, xp: Any) -> Any:
        peak, total = state
        return xp.where(xp.isfinite(peak), peak + xp.log(total), peak)


def _shifted_exp(rows: Any, peaks: Any, xp: Any) -> Any:
    """Returns `exp(rows - peaks)`, with 0 for an element of -inf even if its peak is -inf too."""
    return xp.where(rows == -math.inf, 0, xp.exp(rows - peaks))


def softmax(rows: Any, state: State, xp: Any) -> Any:
    """Returns the softmax of `rows`, given for each row the final state of its whole segment."""
    peak, total = state
    return xp.where(peak == -math.inf, 0, _shifted_exp(_as_float64(rows), peak, xp) / total)


def _as_float64(rows: Any) -> Any:
    """Returns the rows as float64."""
    return rows.astype(dtypes.working_dtype(rows.dtype), copy=False).astype(FLOAT64, copy=False)


NAMES = ("sum", "mean", "sqrt_n", "prod", "max", "min", "argmax", "argmin", "logsumexp", "softmax")


def reduction_for(name: str, dtype: DType) -> Reduction:
    """Returns the Reduction that computes the named reduction on data of this dtype."""
    if name in ("argmax", "argmin"):
        return _ExtremeRow(name)
    if name in ("logsumexp", "softmax"):
        return _LogSumExp(name)
    if name == "mean" and dtypes.is_integer(dtype):
        return _IntegerMean("signed" if dtype.kind == "i" else "unsigned")
    if name in ("max", "min") or dtypes.is_integer(dtype):
        return Reduction(name)
    return _FloatProduct(name) if name == "prod" else _FloatSum(name)
