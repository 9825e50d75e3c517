"""The stand-in for the `cupy` module."""

import contextlib
import inspect
import time
import warnings
from types import ModuleType, SimpleNamespace

import cupy
import numpy as np
import scipy.linalg
from cupy.cuda import compiler

from tests.cuda.emulator import arrays, kernels


class Namespace(ModuleType):
    """NumPy's members, as far as the CuPy module `real` has them, and some of its own."""

    def __init__(self, real, numpy=None, **own):
        super().__init__(real.__name__)
        assert all(hasattr(real, name) for name in own), own
        vars(self).update(own, _real=real, _numpy=numpy)

    def __getattr__(self, name):
        real, found = getattr(self._real, name), getattr(self._numpy, name)
        if inspect.ismodule(found):
            return Namespace(real, found)
        if real is found or not callable(found):
            return real
        return arrays.adapted(found, real)


def quietly(function):
    """On a singular member CuPy raises nothing, and its result is not specified."""

    def each_member(a, *rest):
        try:
            return function(a, *rest)
        except np.linalg.LinAlgError:
            if a.ndim > 2:
                return np.stack(list(map(each_member, a, *rest)))
            return np.full((*rest, a)[0].shape, np.nan, a.dtype)

    return arrays.adapted(each_member, getattr(cupy.linalg, function.__name__))


def lu_factor(a_t, dtype):
    """The matrices and their factors are transposed, and swaps and faults count from 1."""
    factors = a_t.astype(dtype, order="C")
    swaps, faults = np.empty(a_t.shape[:-1], np.int32), np.empty(a_t.shape[:-2], np.int32)
    getrf = scipy.linalg.get_lapack_funcs("getrf", dtype=dtype)
    for member in np.ndindex(faults.shape):
        with warnings.catch_warnings(action="ignore"):
            factors[member].T[...], swaps[member], faults[member] = getrf(factors[member].T)
    return factors, swaps + 1, faults


class Event:
    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass


def stand_in():
    decomposition = cupy.linalg._decomposition
    device = SimpleNamespace(compute_capability="host", attributes={"MultiProcessorCount": 1})
    return Namespace(
        cupy,
        np,
        ndarray=arrays.DeviceArray,
        empty=arrays.empty,
        asarray=arrays.asarray,
        array=lambda value, dtype=None: arrays.asarray(value, dtype).copy(),
        from_dlpack=lambda value: value.__dlpack__(),
        linalg=Namespace(
            cupy.linalg,
            np.linalg,
            inv=quietly(np.linalg.inv),
            solve=quietly(np.linalg.solve),
            cholesky=quietly(np.linalg.cholesky),
            _decomposition=Namespace(
                decomposition, _lu_factor=arrays.adapted(lu_factor, decomposition._lu_factor)
            ),
        ),
        cuda=Namespace(
            cupy.cuda,
            Module=kernels.Module,
            Device=lambda: device,
            Event=Event,
            get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
            Stream=lambda non_blocking: contextlib.nullcontext(),
            get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
            compiler=Namespace(compiler, compile_using_nvrtc=kernels.compile_using_nvrtc),
            nvrtc=Namespace(cupy.cuda.nvrtc, getVersion=kernels.toolchain),
            runtime=Namespace(
                cupy.cuda.runtime, getDeviceCount=lambda: 2, getDevice=lambda: arrays.current.device
            ),
        ),
    )
