"""The names and dtypes of the functions in kernels/primitives.cuh."""

from sdops.core.dtypes import DType


def _table(unary: str, binary: str) -> dict[str, int]:
    return dict.fromkeys(unary.split(), 1) | dict.fromkeys(binary.split(), 2)


_ANY = _table("positive", "less less_equal greater greater_equal equal not_equal") | {"where": 3}
_BITS = _ANY | _table("invert", "bitwise_and bitwise_or bitwise_xor")
_NUMBERS = _ANY | _table(
    "negative square absolute sign", "add subtract multiply maximum minimum fmod remainder power"
)
_INTEGERS = _BITS | _NUMBERS | _table("", "truncate_divide floor_divide left_shift right_shift")
_FLOATS = _NUMBERS | _table(
    "isnan isfinite isinf sqrt floor ceil trunc rint exp expm1 log log1p sin cos tan arcsin arccos "
    "arctan sinh cosh tanh arcsinh arccosh arctanh erf erfc logistic softplus",
    "divide copysign arctan2 elu",
)
# For each kind of dtype, the primitives and their numbers of inputs.
ARITY = {"b": _BITS, "i": _INTEGERS, "u": _INTEGERS, "f": _FLOATS}


def exists(name: str, dtype: DType) -> bool:
    """True if there is a primitive of this name for values of this dtype."""
    return name in ARITY[dtype.kind]
