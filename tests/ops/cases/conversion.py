import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.ops.elementwise import X


def cast_samples(make):
    for dtype in dtypes.ALL:
        yield Call(make(7, low=0), dtype=dtype)
    yield Call(make(7), dtype="int16")
    yield Call(make(0), dtype="bool")
    yield Call(make(), dtype="float16", truncate=True)
    yield Call(make(2, 7), dtype="bfloat16", truncate=True)
    if make.is_float:
        yield Call(make.array([np.nan, np.inf, 6e4, 0]), dtype="bfloat16", truncate=True)


def cast(x, dtype, truncate=False):
    dtype = dtypes.as_dtype(dtype)
    if x.dtype.kind not in "biu":
        is_wider = x.itemsize > dtype.itemsize
        x = x.astype("complex128") if dtype.kind == "c" else np.real(x).astype("float64")
        if truncate and is_wider:
            bits = dtypes.finfo(dtype).nmant + 1
            fraction, exponent = np.frexp(x)
            x = np.ldexp(np.trunc(fraction * 2**bits), exponent - bits)
    return x.astype(dtype)


CASES = [
    Case(
        "cast",
        reference=cast,
        samples=cast_samples,
        numbered=[
            (Call(X, i_args=[9]), Call(X, dtype="int32")),
            (Call(X, d_args=["bool"]), Call(X, dtype=bool)),
        ],
        errors=[(Call(X), "missing argument 'dtype'"), (Call(X, dtype="flot32"), "not a dtype")],
    )
]
