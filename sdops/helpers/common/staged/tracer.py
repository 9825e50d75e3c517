"""Tracing an elementwise op's portable body into an expression of primitives.

The portable body is the op's NumPy implementation. It is called on stand-ins for scalars, which
record each NumPy or SciPy function that is applied to them. If the body does something that has no
primitive on the platform, the op is not fused. Any other exception is a bug, and is raised.

The op's value check is traced too. Each condition that it tests with `all` becomes one that the
kernel requires of every element.

The expression is part of a kernel's name in the disk cache, so an edited body gets a new kernel.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sdops.core.dtypes import BOOL, REALS, DType, is_integer, name_of, working_dtype
from sdops.core.spec import Spec
from sdops.registry.dispatch import unpack
from sdops.registry.op import Helper, Op
from sdops.registry.traits import Trait

# An int is the position of an operand, and a str is a constant, which `parse_constant` reads. A
# tuple is the name of a primitive, followed by the expressions of its inputs.
Expression: TypeAlias = int | str | tuple[Any, ...]

# Stands where a primitive's name would. Of its two inputs it gives the first, and it reports a
# fault if the second is false.
REQUIRE = "require"
# The dtypes that float arithmetic is done in.
FLOATS = (np.dtype("float32"), np.dtype("float64"))
# These give bools. Any other primitive but a conversion gives the dtype of its values.
PREDICATES = frozenset(
    {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
    | {"isnan", "isinf", "isfinite"}
)
# The expressions that the tracer replaces by one primitive, in whichever op they appear. The float
# primitives know the range of their exponentials, and so save instructions and avoid slow
# arithmetic on subnormals. A string is a variable, and the variables are the primitive's inputs.
IDIOMS: dict[str, tuple[Any, ...]] = {
    "logistic": ("divide", 1, ("add", 1, ("exp", ("negative", "x")))),
    "softplus": ("add", ("maximum", "x", 0), ("log1p", ("exp", ("negative", ("absolute", "x"))))),
    "elu": ("where", ("greater", "x", 0), "x", ("multiply", "alpha", ("expm1", "x"))),
    "truncate_divide": ("floor_divide", ("subtract", "x", ("fmod", "x", "y")), "y"),
}

# Tells whether a platform has the primitive of a name, for values of a dtype.
HasPrimitive: TypeAlias = Callable[[str, DType], bool]
_BOOL = np.dtype(bool)


def can_store(dtype: DType) -> bool:
    """True if kernels can load and store this dtype."""
    # It goes by name, since making a bfloat16 dtype imports a package.
    return name_of(dtype) in BOOL + REALS


class Trace(NamedTuple):
    """What a call computes. Its operands are the call's inputs, followed by `scalars`."""

    expression: Expression
    # The numbers that come from the call's arguments. Kernels read them at run time.
    scalars: tuple[np.generic, ...]


class _NotFusable(Exception):
    """The body did something that is valid on arrays, but has no primitive."""


class _StandIn(NDArrayOperatorsMixin):
    """A value that NumPy hands its functions to, instead of computing them."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise _NotFusable
        return _apply(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is not np.where or len(inputs) != 3:
            raise _NotFusable
        return _apply("where", inputs)

    def __getattr__(self, name: str) -> NoReturn:
        raise _NotFusable if hasattr(np.ndarray, name) else AttributeError(name)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise _NotFusable

    __array__ = __bool__ = __float__ = __int__ = __index__ = __getitem__ = __len__ = _refuse


@dataclass
class _Recording:
    """What the elements of one trace share."""

    has_primitive: HasPrimitive
    # A None for each input, and then the scalars.
    operands: list[Any]
    # What the value check requires of every element.
    conditions: list[Expression] = field(default_factory=list)
    is_checking: bool = True


class _Element(_StandIn):
    """One element of an input or of an intermediate result.

    The expression of a 16-bit float gives the float32 of the same value.
    """

    shape, ndim, size = (), 0, 1

    def __init__(self, expression: Expression, dtype: DType, recording: _Recording) -> None:
        self.expression, self.dtype, self.recording = expression, dtype, recording

    def astype(self, dtype: Any, copy: bool = True) -> "_Element":
        dtype = np.dtype(dtype)
        if not can_store(dtype):
            raise _NotFusable
        if dtype in (self.dtype, working_dtype(self.dtype)):
            return _Element(self.expression, dtype, self.recording)
        return _Element((f"to_{name_of(dtype)}", self.expression), dtype, self.recording)

    def all(self, *axes: Any, **options: Any) -> bool:
        """Records a condition of the value check, and lets the check go on as if it held."""
        if axes or options or self.dtype != _BOOL or not self.recording.is_checking:
            raise _NotFusable
        self.recording.conditions.append(self.expression)
        return True


class _Argument(_StandIn):
    """A number from the call's arguments, which must stay out of the generated code.

    The body may compute with it and branch on it. Each branch then has a kernel of its own.
    """

    def __init__(self, value: float) -> None:
        self.value = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or any(isinstance(x, _Element) for x in inputs):
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        result = ufunc(*(x.value if isinstance(x, _Argument) else x for x in inputs)).item()
        return result if isinstance(result, bool) else _Argument(result)

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self.value)


def _apply(name: str, inputs: Sequence[Any]) -> _Element:
    """Records a primitive. As in NumPy, Python numbers take the dtype of the elements."""
    values = inputs[1:] if name == "where" else inputs
    elements = [each for each in values if isinstance(each, _Element)]
    if len({each.dtype for each in elements}) != 1:
        raise _NotFusable
    dtype, recording = elements[0].dtype, elements[0].recording
    if not recording.has_primitive(name, working_dtype(dtype)):
        raise _NotFusable
    if name == "where" and not (isinstance(inputs[0], _Element) and inputs[0].dtype == _BOOL):
        raise _NotFusable

    def expression_of(value: Any) -> Expression:
        if isinstance(value, _Element):
            return value.expression
        if isinstance(value, _Argument) and dtype in FLOATS:
            recording.operands.append(dtype.type(value.value))
            return len(recording.operands) - 1
        return _constant(value, dtype)

    expression = _with_idiom((name, *map(expression_of, inputs)))
    if name in PREDICATES:
        return _Element(expression, _BOOL, recording)
    if name == "where":
        return _Element(expression, dtype, recording)
    # NumPy computes a 16-bit float in float32, and then rounds it.
    return _Element(expression, working_dtype(dtype), recording).astype(dtype)


def _constant(value: Any, dtype: DType) -> str:
    """Returns the expression of a Python number that meets elements of this dtype."""
    if dtype in FLOATS and type(value) in (int, float):
        return float(dtype.type(value)).hex()
    if is_integer(dtype) and type(value) is int:
        limits = np.iinfo(dtype)
        if limits.min <= value <= limits.max:
            return str(value)
    raise _NotFusable


def parse_constant(text: str) -> int | float:
    """Returns a constant's value. An integer is in decimal, and a float as `float.hex` gives it."""
    return int(text) if text.lstrip("-").isdigit() else float.fromhex(text)


def _with_idiom(expression: Expression) -> Expression:
    """Returns the expression, as one primitive if it matches a pattern in `IDIOMS`."""
    for name, pattern in IDIOMS.items():
        found: dict[str, Expression] = {}
        if _matches(pattern, expression, found):
            return name, *found.values()
    return expression


def _matches(pattern: Any, expression: Expression, found: dict[str, Expression]) -> bool:
    """True if the expression fits the pattern. The pattern's variables are added to `found`."""
    if isinstance(pattern, str):
        return found.setdefault(pattern, expression) == expression
    if not isinstance(pattern, tuple):
        return expression == float(pattern).hex()
    if not isinstance(expression, tuple) or expression[0] != pattern[0]:
        return False
    return all(_matches(*pair, found) for pair in zip(pattern[1:], expression[1:], strict=True))


def trace(
    op: Op,
    dtypes: Sequence[DType],
    result: DType,
    arguments: Mapping[str, Any],
    has_primitive: HasPrimitive,
) -> Trace | None:
    """Returns what a call with these input and result dtypes computes, or None if not fusable."""
    if Trait.ELEMENTWISE not in op.traits or not op.is_shipped:
        return None
    return _cached_trace(
        op, tuple(dtypes), result, tuple(arguments.items()), repr(arguments), has_primitive
    )


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def _cached_trace(
    op: Op,
    dtypes: tuple[DType, ...],
    result: DType,
    arguments: Any,
    text: str,
    has_primitive: HasPrimitive,
) -> Trace | None:
    """Traces a call as `trace` describes, and caches the result.

    `text` is the arguments' repr, which tells 0.0 from -0.0 in the cache's key.
    """
    if op.portable is None or not all(map(can_store, (*dtypes, result))):
        return None
    if op.batching is not None and dict(arguments).get(op.batching.unless):
        return None
    recording = _Recording(has_primitive, [None] * len(dtypes))
    # A bool is stored as a byte.
    inputs = [
        _Element(("to_bool", position) if dtype == _BOOL else position, dtype, recording)
        for position, dtype in enumerate(dtypes)
    ]

    def run(helper: Helper) -> Any:
        named = {name: _stand_in(value) for name, value in arguments}
        if "out" in helper.wants:
            raise _NotFusable
        if hasattr(helper.function, "unwidened"):
            wide = [each.astype(working_dtype(each.dtype)) for each in inputs]
            y = helper.function.unwidened(*wide, **named, xp=np)
            return y.astype(result) if isinstance(y, _Element) else y
        offered = {"xp": np, "result": Spec((), result)}
        return helper.function(*inputs, **named, **{name: offered[name] for name in helper.wants})

    try:
        if op.value_check is not None:
            run(op.value_check)
        recording.is_checking = False
        (y,) = unpack(run(op.portable))
    except _NotFusable:
        return None
    if not isinstance(y, _Element) or y.dtype != result:
        return None
    expression = y.expression if isinstance(y.expression, tuple) else ("positive", y.expression)
    for condition in recording.conditions:
        expression = REQUIRE, expression, condition
    return Trace(expression, tuple(recording.operands[len(dtypes) :]))


def _stand_in(argument: Any) -> Any:
    """Returns what the body gets for an argument. Only flags and names are passed as they are."""
    if argument is None or isinstance(argument, bool | str | np.dtype):
        return argument
    if not isinstance(argument, int | float):
        raise _NotFusable
    return _Argument(argument)
