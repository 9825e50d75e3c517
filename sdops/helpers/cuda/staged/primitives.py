"""The names and dtypes of the functions in kernels/primitives.cuh."""

from sdops.core.dtypes import DType

_FOR_ANY = "less less_equal greater greater_equal equal not_equal positive where"
_BITWISE = "bitwise_and bitwise_or bitwise_xor invert"
_FOR_NUMBERS = (
    "negative add subtract multiply square maximum minimum absolute sign fmod remainder power"
)
_FOR_INTEGERS = f"{_FOR_ANY} {_FOR_NUMBERS} {_BITWISE} floor_divide left_shift right_shift"
_FOR_FLOATS = (
    f"{_FOR_ANY} {_FOR_NUMBERS} isnan isfinite isinf divide copysign arctan2 sqrt floor ceil trunc "
    "rint exp expm1 log log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh "
    "arctanh erf erfc"
)
_BY_KIND = {
    "b": f"{_FOR_ANY} {_BITWISE}".split(),
    "i": _FOR_INTEGERS.split(),
    "u": _FOR_INTEGERS.split(),
    "f": _FOR_FLOATS.split(),
}


def exists(name: str, dtype: DType) -> bool:
    """True if there is a primitive of this name for values of this dtype, apart from idioms."""
    return name in _BY_KIND[dtype.kind]
