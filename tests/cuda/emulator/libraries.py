"""cuBLAS's products, LU factorisation and Thrust's sorts, by NumPy and SciPy.

They take pointers and leading dimensions, as the libraries do, so all of CuPy's own code runs.
"""

import ctypes
import sys
from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np

from tests.cuda.emulator.counts import LibraryCall, open_counts

PREFIXES = {"s": "float32", "d": "float64", "c": "complex64", "z": "complex128"}
# cudaDataType_t and cublasComputeType_t. CuPy takes either as the type to compute in.
DATA_TYPES = {
    0: "float32", 1: "float64", 2: "float16", 4: "complex64", 5: "complex128", 14: "bfloat16",
}  # fmt: skip
COMPUTE_TYPES = {64: "float16", 68: "float32", 70: "float64"}
CUBLAS_CONSTANTS = {
    "OP_N": 0, "OP_T": 1, "OP_C": 2, "POINTER_MODE_HOST": 0, "POINTER_MODE_DEVICE": 1,
    "GEMM_DEFAULT": -1, "GEMM_DEFAULT_TENSOR_OP": 99, "DEFAULT_MATH": 0, "TENSOR_OP_MATH": 1,
    "COMPUTE_16F": 64, "COMPUTE_32F": 68, "COMPUTE_64F": 70,
    "FILL_MODE_LOWER": 0, "FILL_MODE_UPPER": 1, "SIDE_LEFT": 0, "SIDE_RIGHT": 1,
    "DIAG_NON_UNIT": 0, "DIAG_UNIT": 1,
}  # fmt: skip


class MissingLibraryError(Exception):
    """The call needs a function of a CUDA library that the emulator lacks."""


class Library(ModuleType):
    """A module of CuPy's bindings. Calling a function that it was not given is an error."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*arguments, **options):
            library = self.__name__.split(".")[-1]
            raise MissingLibraryError(f"{library}.{name} is not emulated")

        return missing


def record(name, *types):
    for counts in open_counts:
        counts.library_calls.append(LibraryCall(name, *types))


def array_at(address, dtype, *shape, steps=None):
    """Returns a view of memory, in C order or with the given strides in elements."""
    dtype = np.dtype(dtype)
    if 0 in shape:
        return np.empty(shape, dtype)
    strides = steps and [dtype.itemsize * step for step in steps]
    # The length is not known here, and only what the view covers is touched.
    return np.ndarray(shape, dtype, (ctypes.c_char * 2**46).from_address(address), 0, strides)


def matrices_at(address, dtype, rows, columns, leading, count=1, stride=0):
    """Returns a view of `count` column-major matrices, with the checks that the libraries make."""
    from tests.cuda.emulator.runtime import place_of

    if min(rows, columns, count) < 0 or leading < max(rows, 1):
        raise RuntimeError(f"CUBLAS_STATUS_INVALID_VALUE: {rows} x {columns}, leading {leading}")
    view = array_at(address, dtype, count, rows, columns, steps=(stride, 1, leading))
    start, end = np.lib.array_utils.byte_bounds(view)
    if view.size and place_of(start, end - start) < 0:
        raise RuntimeError("a matrix does not lie inside an array on the device")
    return view


def multiply(name, compute, op_a, op_b, m, n, k, alpha, a, b, beta, c, count):
    """Computes alpha A B + beta C. An operand is its address, dtype, leading size and stride."""

    def operand(given, op, rows, columns):
        address, dtype, leading, stride = given
        shape = (columns, rows) if op else (rows, columns)
        stored = matrices_at(address, dtype, *shape, leading, count, stride)
        return stored if op == 0 else stored.mT if op == 1 else stored.mT.conj()

    if c[1].startswith("complex"):
        compute = np.result_type(compute, np.complex64).name
    is_widened = compute == "float32" and a[1] in ("float16", "bfloat16")
    if a[1] != b[1] or c[1] not in (a[1], compute) or not (a[1] == compute or is_widened):
        raise RuntimeError(f"CUBLAS_STATUS_NOT_SUPPORTED: {a[1], b[1], c[1]} in {compute}")
    if name is not None:
        record(f"cublas.{name}", (a[1], b[1], c[1]), compute)
    left, right, result = operand(a, op_a, m, k), operand(b, op_b, k, n), operand(c, 0, m, n)
    alpha, beta = (array_at(address, compute).copy() for address in (alpha, beta))
    with np.errstate(all="ignore"):
        total = left.astype(compute) @ right.astype(compute)
        if alpha != 1:  # A complex infinity would not survive being multiplied by 1.
            total *= alpha
        if beta != 0:  # C is not read otherwise.
            total += beta * result.astype(compute)
        result[...] = total


def gemm(prefix, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    dtype = PREFIXES[prefix]
    a, b, c = (a, dtype, lda, 0), (b, dtype, ldb, 0), (c, dtype, ldc, 0)
    multiply(f"{prefix}gemm", dtype, op_a, op_b, m, n, k, alpha, a, b, beta, c, 1)


def gemm_strided(prefix, handle, op_a, op_b, m, n, k, alpha, *rest):
    dtype = PREFIXES[prefix]
    a, b, c = ((x[0], dtype, *x[1:]) for x in (rest[:3], rest[3:6], rest[7:10]))
    name = f"{prefix}gemmStridedBatched"
    multiply(name, dtype, op_a, op_b, m, n, k, alpha, a, b, rest[6], c, rest[10])


def typed(address, data_type, leading, stride=0):
    return address, DATA_TYPES[data_type], leading, stride


def gemm_ex(handle, op_a, op_b, m, n, k, alpha, *rest):
    a, b, beta, c = typed(*rest[:3]), typed(*rest[3:6]), rest[6], typed(*rest[7:10])
    compute, _algorithm = rest[10:]
    compute = (DATA_TYPES | COMPUTE_TYPES)[compute]
    multiply("gemmEx", compute, op_a, op_b, m, n, k, alpha, a, b, beta, c, 1)


def gemm_strided_ex(handle, op_a, op_b, m, n, k, alpha, *rest):
    a, b, beta, c = typed(*rest[:4]), typed(*rest[4:8]), rest[8], typed(*rest[9:13])
    count, compute, _algorithm = rest[13:]
    compute = (DATA_TYPES | COMPUTE_TYPES)[compute]
    multiply("gemmStridedBatchedEx", compute, op_a, op_b, m, n, k, alpha, a, b, beta, c, count)


def addresses_at(address, count):
    return array_at(address, np.uint64, count).tolist()


def gemm_batched(prefix, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count):
    dtype, name = PREFIXES[prefix], f"{prefix}gemmBatched"
    record(f"cublas.{name}", (dtype,) * 3, dtype)
    for members in zip(*(addresses_at(each, count) for each in (a, b, c)), strict=True):
        x, y, z = ((at, dtype, ld, 0) for at, ld in zip(members, (lda, ldb, ldc), strict=True))
        multiply(None, dtype, op_a, op_b, m, n, k, alpha, x, y, beta, z, 1)


def lapack(name):
    return getattr(import_module("scipy.linalg.lapack"), name)


def factorise(prefix, m, n, a, lda, pivots, status):
    """Pivots count from 1 in CUDA's libraries, and from 0 in SciPy."""
    (matrix,) = matrices_at(a, PREFIXES[prefix], m, n, lda)
    matrix[...], swaps, array_at(status, np.int32)[...] = lapack(f"{prefix}getrf")(matrix)
    array_at(pivots, np.int32, len(swaps))[...] = swaps + 1


def factors_at(prefix, n, a, lda, pivots):
    return matrices_at(a, PREFIXES[prefix], n, n, lda)[0], array_at(pivots, np.int32, n) - 1


def solve(prefix, op, n, columns, a, lda, pivots, b, ldb, status):
    (sides,) = matrices_at(b, PREFIXES[prefix], n, columns, ldb)
    solved = lapack(f"{prefix}getrs")(*factors_at(prefix, n, a, lda, pivots), sides, op)
    sides[...], array_at(status, np.int32)[...] = solved


def getrf(prefix, handle, m, n, a, lda, workspace, pivots, status):
    record(f"cusolver.{prefix}getrf")
    factorise(prefix, m, n, a, lda, pivots, status)


def getrs(prefix, handle, *arguments):
    record(f"cusolver.{prefix}getrs")
    solve(prefix, *arguments)


def getrf_batched(prefix, handle, n, a, lda, pivots, statuses, count):
    record(f"cublas.{prefix}getrfBatched")
    for at, member in enumerate(addresses_at(a, count)):
        factorise(prefix, n, n, member, lda, pivots + 4 * n * at, statuses + 4 * at)


def getrs_batched(prefix, handle, op, n, columns, a, lda, pivots, b, ldb, status, count):
    record(f"cublas.{prefix}getrsBatched")
    for at, (x, y) in enumerate(zip(addresses_at(a, count), addresses_at(b, count), strict=True)):
        solve(prefix, op, n, columns, x, lda, pivots + 4 * n * at, y, ldb, status)


def getri_batched(prefix, handle, n, a, lda, pivots, c, ldc, statuses, count):
    record(f"cublas.{prefix}getriBatched")
    for at, (x, y) in enumerate(zip(addresses_at(a, count), addresses_at(c, count), strict=True)):
        factors = factors_at(prefix, n, x, lda, pivots + 4 * n * at)
        inverse, status = lapack(f"{prefix}getri")(*factors)
        matrices_at(y, PREFIXES[prefix], n, n, ldc)[...] = inverse
        array_at(statuses, np.int32, count)[at] = status


# Thrust's sorts are stable, and CuPy's comparisons put NaN last, as NumPy's do.


def order_of(values, descending):
    if not descending and values.ndim == 1 and values.dtype in (np.float32, np.float64):
        # Before CuPy 14.3, a vector of floats gets a radix sort, which puts negative NaNs first.
        return np.lexsort((values, ~(np.isnan(values) & np.signbit(values))))
    if not descending:
        return np.argsort(values, kind="stable")
    order = values.shape[-1] - 1 - np.argsort(values[..., ::-1], kind="stable")[..., ::-1]
    is_nan = np.take_along_axis(values != values, order, -1)
    return np.take_along_axis(order, np.argsort(is_nan, kind="stable"), -1)


def sort(dtype, data, row_keys, shape, descending=False):
    values = array_at(data, dtype, *shape)
    values[...] = np.take_along_axis(values, order_of(values, descending), -1)


def argsort(dtype, indices, data, row_keys, shape, descending=False):
    array_at(indices, np.int64, *shape)[...] = order_of(array_at(data, dtype, *shape), descending)
    sort(dtype, data, row_keys, shape, descending)


def lexsort(dtype, indices, keys, count, length):
    array_at(indices, np.int64, length)[...] = np.lexsort(array_at(keys, dtype, count, length))


def in_place_of_thrust(emulated, real):
    def call(dtype, *arguments):
        try:
            import_module("cupy.cuda.common")._get_dtype_id(dtype)
        except ValueError:  # CuPy refuses such a dtype before it reaches Thrust.
            return real(dtype, *arguments)
        record(f"thrust.{emulated.__name__}")
        return emulated(dtype, *arguments)

    return call


def for_each_prefix(**functions):
    return {p + name: partial(each, p) for name, each in functions.items() for p in PREFIXES}


def put_module(name, **members):
    package, attribute = name.rsplit(".", 1)
    sys.modules[name] = module = Library(name)
    vars(module).update(members)
    setattr(import_module(package), attribute, module)


def replace_bindings():
    """Replaces the modules that CuPy imports to reach the libraries. Call it before CuPy does."""
    nothing = dict.fromkeys(("destroy", "setStream", "setPointerMode"), lambda *arguments: None)
    handles = {"create": lambda: 1, **nothing}
    put_module(
        "cupy_backends.cuda.libs.cublas",
        **handles,
        **{f"CUBLAS_{name}": value for name, value in CUBLAS_CONSTANTS.items()},
        **for_each_prefix(gemm=gemm, gemmStridedBatched=gemm_strided, gemmBatched=gemm_batched),
        **for_each_prefix(getrfBatched=getrf_batched, getrsBatched=getrs_batched),
        **for_each_prefix(getriBatched=getri_batched),
        getVersion=lambda handle: 130000,
        getPointerMode=lambda handle: 0,
        gemmEx=gemm_ex,
        gemmStridedBatchedEx=gemm_strided_ex,
    )
    put_module(
        "cupy_backends.cuda.libs.cusolver",
        **handles,
        **for_each_prefix(getrf=getrf, getrs=getrs, getrf_bufferSize=lambda *arguments: 1),
    )
    for name in ("cusparse", "curand"):
        put_module(f"cupy_backends.cuda.libs.{name}")


def replace_in_cupy(cupy):
    """Replaces the parts of CuPy itself that are linked with a library."""
    put_module("cupy.cuda.cufft")
    put_module("cupyx.cusolver")
    for emulated in (sort, argsort, lexsort):
        real = getattr(cupy.cuda.thrust, emulated.__name__)
        setattr(cupy.cuda.thrust, emulated.__name__, in_place_of_thrust(emulated, real))
