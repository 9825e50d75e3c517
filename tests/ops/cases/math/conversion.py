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


def unrounded(_):
    """Differentiation takes a cast between floats to change nothing."""
    return lambda call: call.inputs


def fixed_cast(name, dtype):
    return Case(
        name,
        reference=lambda x: cast(x, dtype),
        samples=lambda make: (Call(make(*shape, low=0, high=100)) for shape in [(2, 7), (), (0,)]),
        errors=[(Call(X, dtype=dtype), "unknown argument 'dtype'")],
        differenced=unrounded,
    )


def bitcast_samples(make):
    for dtype in map(np.dtype, ("uint8", "int16", "uint32", "int64")):
        parts = dtype.itemsize // make.dtype.itemsize
        for shape in [(2, 3), (), (0,)]:
            yield Call(make(*shape, *[parts] * (parts > 1)), dtype=dtype)


def bitcast(x, dtype):
    parts = x.itemsize // dtype.itemsize
    shape = x.shape[:-1] if parts == 0 else x.shape + (parts,) * (parts > 1)
    return np.frombuffer(x.tobytes(), dtype).reshape(shape)


def bitpack(x, threshold):
    bits = (x > threshold).reshape(*x.shape[:-1], x.shape[-1] // 8, 8)
    return (bits @ 2 ** np.arange(7, -1, -1)).astype(np.uint8)


CASES = [
    Case(
        "change_precision",
        reference=cast,
        samples=lambda make: (
            Call(make(*shape), dtype=dtype) for shape in [(2, 7), (0,)] for dtype in dtypes.FLOATS
        ),
        differenced=unrounded,
        errors=[(Call(X, dtype="int32"), "dtype must be a float, got int32")],
    ),
    Case(
        "cast",
        reference=cast,
        samples=cast_samples,
        differenced=unrounded,
        numbered=[
            (Call(X, i_args=[9]), Call(X, dtype="int32")),
            (Call(X, d_args=["bool"]), Call(X, dtype=bool)),
        ],
        errors=[(Call(X), "missing argument 'dtype'"), (Call(X, dtype="flot32"), "not a dtype")],
    ),
    *(
        fixed_cast(f"to_{dtype}", dtype)
        for dtype in ("int32", "uint32", "int64", "uint64", "float16", "float32")
    ),
    fixed_cast("to_double", "float64"),
    Case(
        "bitcast",
        reference=bitcast,
        samples=bitcast_samples,
        numbered=[(Call(X, i_args=[9]), Call(X, dtype="int32"))],
        errors=[
            (Call(np.int8([1, 2]), dtype="int32"), "must hold the 4 parts of each int32"),
            (Call(np.int8(1), dtype="int16"), "must hold the 2 parts"),
            (Call(np.int8(1), dtype="bool"), "dtype must be"),
        ],
    ),
    Case(
        "compare_and_bitpack",
        reference=bitpack,
        samples=lambda make: (
            Call(make(*shape), make.array(0)) for shape in [(3, 16), (8,), (0, 8)]
        ),
        numbered=[(Call([[1.0, 3.0]], 2.0, i_args=[]), np.uint8([[0, 1]]))],
        errors=[(Call([1] * 7, 0), "multiple of 8 long, got 7"), (Call([1] * 8, [0]), "rank 0")],
    ),
]
