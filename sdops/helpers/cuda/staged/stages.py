"""The kinds of stage in a CUDA program. A View among their values stands for its address."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np

from sdops.compiler.views import Buffer, View
from sdops.core.dtypes import DType, name_of, working_dtype
from sdops.helpers.cuda.compiler import machine_code
from sdops.helpers.cuda.launch import Module

# Stands for the int32 that a kernel sets if it finds a bad input value.
FAULT_FLAG = View.input((), np.dtype("int32"))
# A kernel's parameters may take 4 KiB.
MAX_WORDS = 512
# The values of cudaDataType_t and cublasComputeType_t.
_DATA_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 14}
_COMPUTE_TYPES = {"float32": 68, "float64": 70}
_DEFAULT_ALGORITHM = -1

# Queues a stage's work on the current stream, given the numbers for its `leaves`.
Starter: TypeAlias = Callable[[list[int]], None]


@dataclass(frozen=True)
class Launch:
    """The launch of a generated kernel."""

    name: str
    source: str
    threads: int
    words: Sequence[Any]

    def leaves(self) -> Sequence[Any]:
        return *self.words, self.threads

    def load(self, cupy: Any, device: int) -> Starter:
        """Returns the function that starts the stage on the current device."""
        launch = _module(cupy, device, self.name, self.source).launch
        layout, name = struct.Struct(f"{len(self.words)}q"), self.name
        # CuPy passes a NumPy array of one element by value.
        dtype = np.dtype(f"V{layout.size}")

        def start(numbers: list[int]) -> None:
            launch(name, numbers.pop(), np.frombuffer(layout.pack(*numbers), dtype))

        return start


@cache
def _module(cupy: Any, device: int, name: str, source: str) -> Module:
    """Compiles and loads a generated kernel. `device` is only part of the cache key."""
    return Module(cupy, machine_code(cupy, f"{name}.cu", {}, source))


@dataclass(frozen=True)
class Matrices:
    """A batch of matrices in the form that cuBLAS takes."""

    view: View
    is_transposed: bool
    # The distances between neighbouring lines of a matrix, and between matrices.
    leading: int
    step: int


@dataclass(frozen=True)
class Product:
    """A batched matrix product by cuBLAS: `out = a @ b`, where `out` has contiguous rows."""

    a: Matrices
    b: Matrices
    out: Matrices
    # The numbers of products, of rows, of columns and of terms in each sum.
    sizes: tuple[int, int, int, int]
    name: ClassVar[str] = "cublas"

    def leaves(self) -> Sequence[Any]:
        operands = ((each.view, each.leading, each.step) for each in (self.a, self.b, self.out))
        return *self.sizes, *(leaf for each in operands for leaf in each)

    def load(self, cupy: Any, device: int) -> Starter:
        """Returns the function that starts the stage on the current device."""
        multiply, handle = cupy.cuda.cublas.gemmStridedBatchedEx, cupy.cuda.device.get_cublas_handle
        summed = working_dtype(self.a.view.dtype)
        kind, out_kind = (_DATA_TYPES[name_of(each.view.dtype)] for each in (self.a, self.out))
        compute, (zero, one) = _COMPUTE_TYPES[summed.name], _zero_and_one(summed)[0]
        flags = int(self.b.is_transposed), int(self.a.is_transposed)

        def start(numbers: list[int]) -> None:
            count, rows, columns, depth, a, *a_form, b, ldb, b_step, out, ldc, out_step = numbers
            # cuBLAS is column-major, so it is asked for the transpose: b's times a's.
            operands = b, kind, ldb, b_step, a, kind, *a_form
            result = out, out_kind, ldc, out_step, count, compute, _DEFAULT_ALGORITHM
            multiply(handle(), *flags, columns, rows, depth, one, *operands, zero, *result)

        return start


@cache
def _zero_and_one(dtype: DType) -> tuple[tuple[int, int], Any]:
    """Returns the host addresses of a 0 and a 1, and the array that holds them."""
    numbers = np.array([0, 1], dtype)
    return (numbers.ctypes.data, numbers.ctypes.data + dtype.itemsize), numbers


@dataclass(frozen=True)
class Repeat:
    """The start of a loop, which the host runs. Its body is the next `length` stages.

    It has `count` iterations or, if that is None, goes on while the bool `proceed` holds. The body
    may read `rows`, each a buffer that moves along its parent array.
    """

    length: int
    count: int | None
    proceed: View | None
    rows: Sequence[Buffer]
    name: ClassVar[str] = "loop"

    def leaves(self) -> Sequence[Any]:
        arrays: list[Any] = [each.parent for each in self.rows]
        steps = (each.strides[0] * each.dtype.itemsize for each in arrays)
        return self.proceed or self.count, *arrays, *steps
