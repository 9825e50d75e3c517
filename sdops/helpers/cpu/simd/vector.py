"""Values in a kernel: scalars and vectors, with the operators of NumPy."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, Union

import numpy as np
from llvmlite import ir

from sdops.core.dtypes import DType

# The width that kernels are written for. LLVM splits it into whatever registers there are.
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


class Trace(NamedTuple):
    builder: Any
    context: Any


# The kernel being traced is the last. Numba compiles under one lock, so threads do not meet here.
traces: list[Trace] = []


def builder() -> Any:
    return traces[-1].builder


def llvm_type(dtype: DType, lanes: int = 1) -> Any:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype == F32 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def type_suffix(dtype: DType, lanes: int) -> str:
    """How the name of an LLVM intrinsic spells a type."""
    element = f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    return element if lanes == 1 else f"v{lanes}{element}"


def call_intrinsic(name: str, result_type: Any, *values: Any) -> Any:
    module = builder().module
    function = module.globals.get(name) or ir.Function(
        module, ir.FunctionType(result_type, [value.type for value in values]), name
    )
    return builder().call(function, values)


def _arithmetic(
    signed: str, unsigned: str = "", floating: str = "", reflected: bool = False
) -> Any:
    def operate(self: "Vector", other: Operand) -> "Vector":
        a, b = unify(other, self) if reflected else unify(self, other)
        name = {"f": floating, "i": signed}.get(a.dtype.kind, unsigned or signed)
        return a.like(getattr(builder(), name)(a.value, b.value))

    return operate


def _comparison(symbol: str) -> Any:
    def compare(self: "Vector", other: Operand) -> "Vector":
        a, b = unify(self, other)
        floating = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": floating, "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(getattr(builder(), name)(symbol, a.value, b.value), BOOL, a.lanes)

    return compare


_Operator: TypeAlias = Callable[["Vector", Operand], "Vector"]


class Vector:
    """`lanes` values of one dtype; one lane is a scalar. Integer `//` and `%` truncate."""

    def __init__(self, value: Any, dtype: DType, lanes: int = 1) -> None:
        self.value, self.dtype, self.lanes = value, dtype, lanes

    def like(self, value: Any) -> "Vector":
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

    def __getitem__(self, lanes: int | slice) -> "Vector":
        if isinstance(lanes, slice):
            return shuffle(self, self, range(self.lanes)[lanes])
        if self.lanes == 1:
            return self
        return Vector(builder().extract_element(self.value, ir.IntType(32)(lanes)), self.dtype)

    def astype(self, dtype: DType) -> "Vector":
        source, target = self.dtype, dtype
        if source == target:
            return self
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
        """The same bits as another dtype, in as many lanes as they fill."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Vector(builder().bitcast(self.value, llvm_type(dtype, lanes)), dtype, lanes)

    def splat(self, lanes: int) -> "Vector":
        if self.lanes == lanes:
            return self
        assert self.lanes == 1, f"{self.lanes} lanes meet {lanes}"
        blank = llvm_type(self.dtype, lanes)(ir.Undefined)
        first = builder().insert_element(blank, self.value, ir.IntType(32)(0))
        return shuffle(
            Vector(first, self.dtype, lanes), Vector(blank, self.dtype, lanes), [0] * lanes
        )

    def reduce(self, combine: Callable[["Vector", "Vector"], "Vector"]) -> "Vector":
        """All lanes combined, by halves."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self[:half], self[half:]).reduce(combine)

    def _mask_bits(self) -> Any:
        return builder().bitcast(self.value, ir.IntType(self.lanes))

    def any(self) -> "Vector":
        bits = self._mask_bits()
        return Vector(builder().icmp_unsigned("!=", bits, bits.type(0)), BOOL)

    def count(self) -> "Vector":
        """How many lanes of a mask are set."""
        return Vector(builder().ctpop(builder().zext(self._mask_bits(), llvm_type(I64))), I64)


def constant(value: Operand | Sequence[int], dtype: DType) -> Vector:
    """A Python number or a list of them in this dtype. A Vector is given back as it is."""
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
    return constant(value, dtype).splat(lanes)


def lane_numbers(dtype: DType = I64, lanes: int = LANES) -> Vector:
    return constant(range(lanes), dtype)


def first_lanes(count: Vector, lanes: int = LANES) -> Vector:
    """The mask of the first `count` lanes, for a `count` that is not above `lanes`."""
    return lane_numbers(I32, lanes) < count.astype(I32)


def unify(*operands: Operand) -> list[Vector]:
    """Operands of one dtype, in one width. Python numbers take the dtype of the others."""
    dtype = next(each.dtype for each in operands if isinstance(each, Vector))
    vectors = [constant(each, dtype) for each in operands]
    assert all(each.dtype == dtype for each in vectors), [each.dtype for each in vectors]
    lanes = max(each.lanes for each in vectors)
    return [each.splat(lanes) for each in vectors]


def _elementwise(name: str, *operands: Operand) -> Vector:
    vectors = unify(*operands)
    first = vectors[0]
    name = f"llvm.{name}.{type_suffix(first.dtype, first.lanes)}"
    return first.like(call_intrinsic(name, first.value.type, *(each.value for each in vectors)))


def fma(a: Operand, b: Operand, c: Operand) -> Vector:
    """`a * b + c`, rounded once."""
    return _elementwise("fma", a, b, c)


def sqrt(x: Vector) -> Vector:
    return _elementwise("sqrt", x)


def floor(x: Vector) -> Vector:
    return _elementwise("floor", x)


def rint(x: Vector) -> Vector:
    """The nearest whole number, and the even one on a tie."""
    return _elementwise("rint", x)


def bit_length(x: Vector) -> Vector:
    """Of a scalar."""
    return 8 * x.dtype.itemsize - x.like(builder().ctlz(x.value, ir.IntType(1)(0)))


def multiply_wide(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """The high and low halves of the product of two uint64 scalars."""
    emit, wide = builder(), ir.IntType(128)
    product = emit.mul(emit.zext(a.value, wide), emit.zext(b.value, wide))
    high, low = (emit.trunc(each, a.value.type) for each in (emit.lshr(product, wide(64)), product))
    return a.like(high), a.like(low)


def where(condition: Vector, then: Operand, otherwise: Operand) -> Vector:
    a, b = unify(then, otherwise)
    lanes = max(condition.lanes, a.lanes)
    a, b = a.splat(lanes), b.splat(lanes)
    return a.like(builder().select(condition.value, a.value, b.value))


def minimum(a: Vector, b: Operand) -> Vector:
    """`b` if either is NaN."""
    return where(a < b, a, b)


def maximum(a: Vector, b: Operand) -> Vector:
    """`b` if either is NaN."""
    return where(a > b, a, b)


def ceil_div(a: Any, b: Any) -> Any:
    """Of numbers that are not negative, in a kernel or out of one."""
    return (a + b - 1) // b


def shuffle(a: Vector, b: Vector, order: Sequence[int]) -> Vector:
    """The lanes of `a` and then `b`, picked by number."""
    if len(order) == 1:
        return a[order[0]] if order[0] < a.lanes else b[order[0] - a.lanes]
    picked = builder().shuffle_vector(a.value, b.value, constant(order, I32).value)
    return Vector(picked, a.dtype, len(order))


def interleave(a: Vector, b: Vector) -> Vector:
    """a[0], b[0], a[1], b[1] and so on."""
    return shuffle(a, b, [lane + half for lane in range(a.lanes) for half in (0, a.lanes)])


def split(vector: Vector, lanes: int = LANES) -> list[Vector]:
    return [vector[start : start + lanes] for start in range(0, vector.lanes, lanes)]


def transpose(rows: list[Vector]) -> list[Vector]:
    """The columns of a square block."""
    half = len(rows) // 2
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [part for a, b in pairs for part in split(interleave(a, b), a.lanes)]
    return rows


def any_of(masks: Sequence[Vector]) -> Vector:
    return functools.reduce(lambda a, b: a | b, masks).any()
