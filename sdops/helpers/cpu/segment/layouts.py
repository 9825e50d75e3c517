"""Which state each segment reduction uses for a dtype, and how such states are stored."""

from functools import cache

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.memory import temporary_empty
from sdops.helpers.cpu.segment import states
from sdops.helpers.cpu.segment.states import State, map_members, members
from sdops.helpers.cpu.simd.vector import F32, F64, I32, I64


class Layout:
    """The class of a state and the dtypes of its members.

    Making one takes longer than a small reduction, so the functions that return one are cached.
    """

    def __init__(self, state_of_dtypes: State) -> None:
        self.dtypes = state_of_dtypes
        self.bytes_per_element: int = sum(dtype.itemsize for dtype in members(state_of_dtypes))
        # A state of arrays with no elements, which tells a kernel only the class and the dtypes.
        self.placeholder = self.allocate(0)

    def allocate(self, size: int) -> State:
        """Returns a state of uninitialised arrays with `size` elements."""
        return map_members(lambda dtype: temporary_empty(size, dtype), self.dtypes)


def count_dtype(rows: int) -> DType:
    """Returns an integer dtype that can count up to `rows`."""
    return I32 if rows < 2**31 else I64


@cache
def divisor_layout(reduction: str, counter: DType) -> Layout:
    """Returns the layout that finds the divisors of `mean` or `sqrt_n`, counting in `counter`."""
    return Layout({"mean": states.Count, "sqrt_n": states.RootOfCount}[reduction](counter))


@cache
def gradient_layout(reduction: str, dtype: DType, counter: DType) -> Layout:
    """Returns the layout of the state that a reduction's gradient needs. A sum's needs none."""
    if reduction in ("mean", "sqrt_n"):
        return divisor_layout(reduction, counter)
    if reduction == "prod":
        return Layout(states.FactoredProduct(F64, I64, I32))
    counted = {"max": states.MaxWithTies, "min": states.MinWithTies}[reduction]
    return Layout(counted(dtypes.working_dtype(dtype), counter))


@cache
def plain_sum_layout(dtype: DType) -> Layout:
    """Returns the layout of a sum that accumulates in `dtype` itself."""
    return Layout(states.Sum(dtype))


@cache
def forward_layout(reduction: str, dtype: DType, counter: DType = I32) -> Layout:
    """Returns the layout for a reduction of `dtype`. If it counts rows, it does so in `counter`."""
    is_integer = dtypes.is_integer(dtype)
    if reduction in ("max", "min"):
        if is_integer:
            return gradient_layout(reduction, dtype, counter)
        key = I32 if dtypes.working_dtype(dtype) == F32 else I64
        return Layout(states.Max(key) if reduction == "max" else states.Min(key))
    if reduction == "prod":
        return Layout(states.Product(dtype if is_integer else F64))
    if is_integer:
        return Layout(
            states.Sum(dtype) if reduction == "sum" else states.IntegerMean(I64, I64, I64)
        )
    total = states.CompensatedSum(F64, F64) if dtype == F64 else states.Sum(F64)
    if reduction == "sum":
        return Layout(total)
    return Layout(states.Mean(total, divisor_layout(reduction, counter).dtypes))
