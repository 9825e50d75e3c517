"""The scalar and SIMD values of a CPU kernel, whose NumPy-like operators emit LLVM IR."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias, Union

import numpy as np
from llvmlite import ir

from sdops.core.dtypes import DType

# The vector width that kernels are written for. LLVM splits vectors to fit the CPU's registers.
LANES = 16

BOOL: DType = np.dtype(bool)
U8: DType = np.dtype("uint8")
U16: DType = np.dtype("uint16")
U32: DType = np.dtype("uint32")
U64: DType = np.dtype("uint64")
I32: DType = np.dtype("int32")
I64: DType = np.dtype("int64")
F32: DType = np.dtype("float32")
F64: DType = np.dtype("float64")

Operand: TypeAlias = Union["Vector", int, float]


@dataclass
class Trace:
    """A kernel that is being traced: its LLVM IR builder, and the Processor that it is for."""

    builder: Any
    processor: Any
    # Emits the code that ends the kernel at a failed bounds check, or is None for no checks.
    fail: Callable[[], Any] | None
    # The stack slot of the flag that `control.report_fault` sets, once that has been called.
    fault_slot: Any = None


# A stack, whose last entry is the kernel being traced. `tracing_lock` guards it.
traces: list[Trace] = []
tracing_lock = threading.RLock()


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Makes the operators of Vectors emit code for this kernel."""
    with tracing_lock:
        traces.append(trace)
        try:
            yield
        finally:
            traces.pop()


def builder() -> Any:
    """Returns the LLVM IR builder of the kernel that is being traced."""
    return traces[-1].builder


def llvm_type(dtype: DType, lanes: int = 1) -> Any:
    """Returns the LLVM type for `lanes` values of this dtype, which is a scalar for one lane."""
    if dtype.kind == "f":
        element = ir.FloatType() if dtype == F32 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def type_suffix(dtype: DType, lanes: int) -> str:
    """Returns a type as it is spelled in the name of an LLVM intrinsic, such as "v16f32"."""
    element = f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    return element if lanes == 1 else f"v{lanes}{element}"


def call_intrinsic(name: str, result_type: Any, *values: Any) -> Any:
    """Emits a call of an LLVM intrinsic, and declares the intrinsic first if necessary."""
    module = builder().module
    function = module.globals.get(name) or ir.Function(
        module, ir.FunctionType(result_type, [value.type for value in values]), name
    )
    return builder().call(function, values)


def _arithmetic(
    signed: str, unsigned: str = "", floating: str = "", reflected: bool = False
) -> Any:
    """Returns an operator method that emits the instruction named for the operands' dtype kind.

    `unsigned` defaults to `signed`. With `reflected`, the operands are swapped, as in `__radd__`.
    """

    def operate(self: "Vector", other: Operand) -> "Vector":
        a, b = unify(other, self) if reflected else unify(self, other)
        name = {"f": floating, "i": signed}.get(a.dtype.kind, unsigned or signed)
        return a.like(getattr(builder(), name)(a.value, b.value))

    return operate


def _comparison(symbol: str) -> Any:
    """Returns a comparison method. As in NumPy, only `!=` is true if an operand is NaN."""

    def compare(self: "Vector", other: Operand) -> "Vector":
        a, b = unify(self, other)
        floating = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": floating, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(getattr(builder(), name)(symbol, a.value, b.value), BOOL, a.lanes)

    return compare


_Operator: TypeAlias = Callable[["Vector", Operand], "Vector"]


class Vector:
    """A value in a kernel that has `lanes` elements of one dtype. One lane makes a scalar.

    Unlike NumPy's, its integer `//` and `%` truncate towards zero.
    """

    def __init__(self, value: Any, dtype: DType, lanes: int = 1) -> None:
        self.value, self.dtype, self.lanes = value, dtype, lanes

    def like(self, value: Any) -> "Vector":
        """Wraps an LLVM value in a Vector with this one's dtype and number of lanes."""
        return Vector(value, self.dtype, self.lanes)

    __add__: _Operator = _arithmetic("add", floating="fadd")
    __radd__: _Operator = _arithmetic("add", floating="fadd", reflected=True)
    __sub__: _Operator = _arithmetic("sub", floating="fsub")
    __rsub__: _Operator = _arithmetic("sub", floating="fsub", reflected=True)
    __mul__: _Operator = _arithmetic("mul", floating="fmul")
    __rmul__: _Operator = _arithmetic("mul", floating="fmul", reflected=True)
    __truediv__: _Operator = _arithmetic("", floating="fdiv")
    __rtruediv__: _Operator = _arithmetic("", floating="fdiv", reflected=True)
    __floordiv__: _Operator = _arithmetic("sdiv", "udiv")
    __rfloordiv__: _Operator = _arithmetic("sdiv", "udiv", reflected=True)
    __mod__: _Operator = _arithmetic("srem", "urem")
    __and__: _Operator = _arithmetic("and_")
    __or__: _Operator = _arithmetic("or_")
    __xor__: _Operator = _arithmetic("xor")
    __lshift__: _Operator = _arithmetic("shl")
    __rlshift__: _Operator = _arithmetic("shl", reflected=True)
    __rshift__: _Operator = _arithmetic("ashr", "lshr")
    __lt__: _Operator = _comparison("<")
    __le__: _Operator = _comparison("<=")
    __gt__: _Operator = _comparison(">")
    __ge__: _Operator = _comparison(">=")
    __eq__: _Operator = _comparison("==")  # type: ignore[assignment]
    __ne__: _Operator = _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Vector":
        return self.like(builder().fneg(self.value)) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Vector":
        return self ^ (1 if self.dtype == BOOL else -1)

    def __abs__(self) -> "Vector":
        return _elementwise("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known while the kernel is traced; use `when` or `where`")

    def __getitem__(self, lanes: "int | slice | Vector") -> "Vector":
        if isinstance(lanes, slice):
            return shuffle(self, self, range(self.lanes)[lanes])
        if self.lanes == 1:
            return self
        return Vector(builder().extract_element(self.value, constant(lanes, I32).value), self.dtype)

    def astype(self, dtype: DType) -> "Vector":
        """Returns the lanes converted to `dtype` by a plain LLVM cast, with no range check."""
        source, target = self.dtype, dtype
        if source == target:
            return self
        if self.lanes > 1 and _lacks_wide_conversions():
            if source.kind == "f" and target in (I64, U64):
                return _truncate_by_halves(self.astype(F64)).view(target)
            if source == I64 and target == F64:
                return _float_by_halves(self)
        wider = source == BOOL or target.itemsize > source.itemsize
        if source.kind == target.kind == "f":
            name = "fpext" if wider else "fptrunc"
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif source.kind == "f":
            name = "fptosi" if target.kind == "i" else "fptoui"
        else:
            name = ("sext" if source.kind == "i" else "zext") if wider else "trunc"
        converted = getattr(builder(), name)(self.value, llvm_type(target, self.lanes))
        return Vector(converted, target, self.lanes)

    def view(self, dtype: DType) -> "Vector":
        """Returns the same bits reinterpreted as `dtype`, in as many lanes as they fill."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Vector(builder().bitcast(self.value, llvm_type(dtype, lanes)), dtype, lanes)

    def splat(self, lanes: int) -> "Vector":
        """Returns a scalar repeated in `lanes` lanes, or a vector of that width unchanged."""
        if self.lanes == lanes:
            return self
        assert self.lanes == 1, f"{self.lanes} lanes meet {lanes}"
        blank = llvm_type(self.dtype, lanes)(ir.Undefined)
        first = builder().insert_element(blank, self.value, ir.IntType(32)(0))
        return shuffle(
            Vector(first, self.dtype, lanes), Vector(blank, self.dtype, lanes), [0] * lanes
        )

    def reduce(self, combine: Callable[["Vector", "Vector"], "Vector"]) -> "Vector":
        """Returns all lanes reduced to a scalar, by repeatedly combining the two halves."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self[:half], self[half:]).reduce(combine)

    def _mask_bits(self) -> Any:
        """Returns a boolean vector as an LLVM integer with one bit per lane."""
        return builder().bitcast(self.value, ir.IntType(self.lanes))

    def any(self) -> "Vector":
        """Returns a boolean scalar that is true if any lane of this mask is set."""
        bits = self._mask_bits()
        return Vector(builder().icmp_unsigned("!=", bits, bits.type(0)), BOOL)

    def bits(self) -> "Vector":
        """Returns this mask as an int64 scalar, with lane i in bit i."""
        return Vector(builder().zext(self._mask_bits(), llvm_type(I64)), I64)

    def count(self) -> "Vector":
        """Returns the number of lanes of this mask that are set, as an int64 scalar."""
        return Vector(builder().ctpop(builder().zext(self._mask_bits(), llvm_type(I64))), I64)


def _lacks_wide_conversions() -> bool:
    """True for AVX2, on which LLVM converts between floats and int64 one lane at a time."""
    features = traces[-1].processor.features
    return "+avx2" in features and "+avx512f" not in features


def _truncate_by_halves(x: Vector) -> Vector:
    """Returns float64 lanes truncated to 64-bit integers, signed or not, with no range check."""
    # Adding this rounds a float to an integer, which lands in the low mantissa bits.
    shifter, whole = constant(1.5 * 2.0**52, F64), _elementwise("trunc", x)
    high = fma(whole, 2.0**-32, shifter)
    low = fma(high - shifter, -(2.0**32), whole) + shifter
    return (high.view(I64) << 32) + (low.view(I64) - shifter.view(I64))


def _float_by_halves(x: Vector) -> Vector:
    """Returns int64 lanes as float64. Each half is exact, so only their sum is rounded."""
    # Each half goes into the mantissa of a float, whose other bits are then subtracted.
    high_base, low_base = (constant(each, F64) for each in (2.0**84 + 2.0**63, 2.0**52))
    high = ((x.view(U64) >> 32) ^ high_base.view(U64)).view(F64)
    low = (x.view(U64) & 0xFFFFFFFF | low_base.view(U64)).view(F64)
    return high - (high_base + low_base) + low


def constant(value: Operand | Sequence[float], dtype: DType) -> Vector:
    """Returns a Python number or sequence as a Vector of `dtype`, and a Vector unchanged."""
    if isinstance(value, Vector):
        return value
    if isinstance(value, Sequence):
        elements = [constant(each, dtype).value for each in value]
        return Vector(llvm_type(dtype, len(value))(elements), dtype, len(value))
    if dtype.kind == "f":
        return Vector(llvm_type(dtype)(float(value)), dtype)
    assert int(value) == value, f"{value} is not an integer"
    return Vector(llvm_type(dtype)(int(value)), dtype)


def full(value: float, dtype: DType, lanes: int = LANES) -> Vector:
    """Returns a vector with `value` in every lane."""
    return constant(value, dtype).splat(lanes)


def lane_numbers(dtype: DType = I64, lanes: int = LANES) -> Vector:
    """Returns the vector 0, 1, ..., lanes - 1."""
    return constant(range(lanes), dtype)


def first_lanes(count: Vector, lanes: int = LANES) -> Vector:
    """Returns a mask with the first `count` lanes set. `count` must not exceed `lanes`."""
    return lane_numbers(I32, lanes) < count.astype(I32)


def unify(*operands: Operand) -> list[Vector]:
    """Returns the operands as Vectors of one dtype and width, by broadcasting scalars.

    Python numbers take the dtype of the Vectors, which must all have the same one.
    """
    dtype = next(each.dtype for each in operands if isinstance(each, Vector))
    vectors = [constant(each, dtype) for each in operands]
    assert all(each.dtype == dtype for each in vectors), [each.dtype for each in vectors]
    lanes = max(each.lanes for each in vectors)
    return [each.splat(lanes) for each in vectors]


def _elementwise(name: str, *operands: Operand) -> Vector:
    """Emits the elementwise LLVM intrinsic `llvm.<name>` on the operands."""
    vectors = unify(*operands)
    first = vectors[0]
    name = f"llvm.{name}.{type_suffix(first.dtype, first.lanes)}"
    return first.like(call_intrinsic(name, first.value.type, *(each.value for each in vectors)))


def fma(a: Operand, b: Operand, c: Operand) -> Vector:
    """Returns `a * b + c`, rounded once."""
    return _elementwise("fma", a, b, c)


def sqrt(x: Vector) -> Vector:
    return _elementwise("sqrt", x)


def floor(x: Vector) -> Vector:
    return _elementwise("floor", x)


def rint(x: Vector) -> Vector:
    """Returns `x` rounded to the nearest whole number, with ties going to the even one."""
    return _elementwise("rint", x)


def opaque(x: Vector) -> Vector:
    """Returns 32-bit lanes unchanged, but keeps LLVM from merging the shuffles on either side.

    It can turn a few simple shuffles in a row into many more instructions.
    """
    return _elementwise("arithmetic.fence", x.view(F32)).view(x.dtype)


def bit_length(x: Vector) -> Vector:
    """Returns the position of a scalar's highest set bit, counting from 1, or 0 for zero."""
    return 8 * x.dtype.itemsize - x.like(builder().ctlz(x.value, ir.IntType(1)(0)))


def multiply_wide(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Returns the high and low halves of the 128-bit product of two uint64 scalars."""
    emit, wide = builder(), ir.IntType(128)
    product = emit.mul(emit.zext(a.value, wide), emit.zext(b.value, wide))
    high, low = (emit.trunc(each, a.value.type) for each in (emit.lshr(product, wide(64)), product))
    return a.like(high), a.like(low)


def where(condition: Vector, then: Operand, otherwise: Operand) -> Vector:
    """Returns `then` in the lanes where `condition` is set, and `otherwise` in the rest."""
    a, b = unify(then, otherwise)
    lanes = max(condition.lanes, a.lanes)
    a, b = a.splat(lanes), b.splat(lanes)
    return a.like(builder().select(condition.value, a.value, b.value))


def minimum(a: Vector, b: Operand) -> Vector:
    """Returns the smaller value in each lane, or `b` where either is NaN."""
    return where(a < b, a, b)


def maximum(a: Vector, b: Operand) -> Vector:
    """Returns the larger value in each lane, or `b` where either is NaN."""
    return where(a > b, a, b)


def ceil_div(a: Any, b: Any) -> Any:
    """Returns `a / b` rounded up, for non-negative integers that are Vectors or Python numbers."""
    return (a + b - 1) // b


def shuffle(a: Vector, b: Vector, order: Sequence[int]) -> Vector:
    """Returns the lanes that `order` selects from the concatenation of `a` and `b`."""
    if len(order) == 1:
        return a[order[0]] if order[0] < a.lanes else b[order[0] - a.lanes]
    picked = builder().shuffle_vector(a.value, b.value, constant(order, I32).value)
    return Vector(picked, a.dtype, len(order))


def interleave(a: Vector, b: Vector) -> Vector:
    """Returns the vector a[0], b[0], a[1], b[1], ..., which is twice as wide as `a`."""
    return shuffle(a, b, [lane + half for lane in range(a.lanes) for half in (0, a.lanes)])


def split(vector: Vector, lanes: int = LANES) -> list[Vector]:
    """Returns the vector cut into consecutive vectors of `lanes` lanes."""
    return [vector[start : start + lanes] for start in range(0, vector.lanes, lanes)]


def transpose(rows: list[Vector]) -> list[Vector]:
    """Returns the columns of a square block of rows. The size must be a power of two."""
    half = len(rows) // 2
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [part for a, b in pairs for part in split(interleave(a, b), a.lanes)]
    return rows


def any_of(masks: Sequence[Vector]) -> Vector:
    """Returns a boolean scalar that is true if any lane of any of the masks is set."""
    return functools.reduce(lambda a, b: a | b, masks).any()
