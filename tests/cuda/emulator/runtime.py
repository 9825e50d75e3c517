"""The CUDA runtime and driver, as CuPy calls them. All work is done at once, on the host.

Whatever is not here fails as it does on any machine without a driver.
"""

import ctypes
import itertools
import math
import threading
import time

from cupy_backends.cuda.api import driver, runtime
from cupy_backends.cuda.libs import nvrtc

from tests.cuda.emulator import building, capsules, kernels
from tests.cuda.emulator.counts import open_counts

DEVICES = 2
MEMORY_BYTES, SHARED_BYTES = 4 << 30, 48 << 10
MAX_THREADS, MAX_BLOCK, MAX_GRID = 1024, (1024, 1024, 64), (2**31 - 1, 65535, 65535)
ATTRIBUTES = {
    "MaxThreadsPerBlock": MAX_THREADS,
    **{f"MaxBlockDim{axis}": size for axis, size in zip("XYZ", MAX_BLOCK, strict=True)},
    **{f"MaxGridDim{axis}": size for axis, size in zip("XYZ", MAX_GRID, strict=True)},
    "MaxSharedMemoryPerBlock": SHARED_BYTES,
    "MaxThreadsPerMultiProcessor": 2048,
    "MultiProcessorCount": 1,
    "WarpSize": 32,
}
ATTRIBUTES_BY_NUMBER = {getattr(runtime, f"cudaDevAttr{k}"): v for k, v in ATTRIBUTES.items()}
ATTRIBUTES_BY_NUMBER[75] = 8  # The major compute capability, which CuPy does not name.
# Where memory is, if it is not on a device.
PINNED, PAGEABLE = -1, -2
INVALID_VALUE, INVALID_DEVICE = 1, 101
VERSION = driver.get_build_version()

library = building.library()
library.emulator_allocate.restype = ctypes.c_void_p
library.emulator_allocate.argtypes = ctypes.c_long, ctypes.c_int
library.emulator_free.argtypes = (ctypes.c_void_p,)
library.emulator_device_of.argtypes = ctypes.c_void_p, ctypes.c_long, ctypes.c_int


class ThreadState(threading.local):
    device = 0
    # True just after a blocking copy, which CuPy follows with a synchronisation of the stream.
    has_waited = False


current = ThreadState()
handles = itertools.count(0x1000)
# Modules, kernels, and the times of events, by handle.
objects = {}


def replaces(*names, module=runtime):
    def decorate(function):
        for name in names:
            capsules.replace(module, name, function)
        return function

    return decorate


def answer(value, *names, module=runtime):
    replaces(*names, module=module)(lambda *ignored, **options: value)


def handle_for(value):
    objects[handle := next(handles)] = value
    return handle


answer(VERSION, "driverGetVersion", "runtimeGetVersion")
answer((VERSION // 1000, VERSION % 1000 // 10), "getVersion", module=nvrtc)
answer(DEVICES, "getDeviceCount")
answer((MEMORY_BYTES, MEMORY_BYTES), "memGetInfo")
answer(0, "deviceCanAccessPeer", "streamIsCapturing", "streamQuery", "eventQuery")
answer(None, "_ensure_context", "streamDestroy", "streamWaitEvent")
answer(None, "moduleUnload", "funcSetAttribute", module=driver)
answer(1, "ctxGetCurrent", module=driver)


@replaces("getDevice")
@replaces("ctxGetDevice", module=driver)
def get_device():
    return current.device


@replaces("setDevice")
def set_device(device):
    if not 0 <= device < DEVICES:
        runtime.check_status(INVALID_DEVICE)
    current.device = device


@replaces("deviceGetAttribute")
def get_attribute(attribute, device):
    return ATTRIBUTES_BY_NUMBER.get(attribute, 0)


@replaces("getDeviceProperties")
def get_properties(device):
    properties = {name[0].lower() + name[1:]: value for name, value in ATTRIBUTES.items()}
    return properties | {
        "name": b"Emulator",
        "major": 8,
        "minor": 0,
        "totalGlobalMem": MEMORY_BYTES,
    }


def allocate(size, place):
    if size <= MEMORY_BYTES and (address := library.emulator_allocate(size, place)):
        return address
    from cupy.cuda.memory import OutOfMemoryError

    # CuPy's memory pool raises this. It is off here, since it would hide each array's margins.
    raise OutOfMemoryError(size, 0)


@replaces("malloc")
def allocate_on_device(size):
    return allocate(size, current.device)


@replaces("hostAlloc")
def allocate_pinned(size, flags):
    return allocate(size, PINNED)


@replaces("free", "freeHost")
def free(address):
    library.emulator_free(address)


def place_of(address, size=0):
    return library.emulator_device_of(address, size, PAGEABLE)


@replaces("pointerGetMemoryType")
def get_memory_type(address):
    known = {PAGEABLE: runtime.memoryTypeUnregistered, PINNED: runtime.memoryTypeHost}
    return known.get(place_of(address), runtime.memoryTypeDevice)


@replaces("pointerGetAttributes")
def get_pointer_attributes(address):
    return runtime.PointerAttributes(place_of(address), address, address, get_memory_type(address))


def count_wait():
    for counts in open_counts:
        counts.waits += 1


@replaces("memsetAsync")
def fill_in_stream(address, byte, size, stream):
    if size and place_of(address, size) < 0:
        runtime.check_status(INVALID_VALUE)
    ctypes.memset(address, byte, size)
    current.has_waited = False


@replaces("memset")
def fill(address, byte, size):
    fill_in_stream(address, byte, size, 0)


def copy(target, source, size, is_blocking):
    to, origin = place_of(target, size), place_of(source, size)
    if (to, origin) != (place_of(target), place_of(source)):  # It would pass an array's end.
        runtime.check_status(INVALID_VALUE)
    ctypes.memmove(target, source, size)
    current.has_waited = to < 0 <= origin and (is_blocking or to == PAGEABLE)
    if current.has_waited:
        count_wait()
    for counts in open_counts:
        counts.uploads += origin < 0 <= to


replaces("memcpy")(lambda target, source, size, kind: copy(target, source, size, True))
replaces("memcpyAsync")(lambda target, source, size, kind, _: copy(target, source, size, False))
replaces("memcpyPeer", "memcpyPeerAsync")(lambda to, _, source, __, n: copy(to, source, n, False))


@replaces("deviceSynchronize", "streamSynchronize", "eventSynchronize")
def synchronize(*handle):
    if not current.has_waited:
        count_wait()
    current.has_waited = False


@replaces("streamCreate", "streamCreateWithFlags", "streamCreateWithPriority")
@replaces("eventCreate", "eventCreateWithFlags")
def create(*options):
    return next(handles)


@replaces("eventRecord")
def record_event(event, stream):
    objects[event] = time.perf_counter()


@replaces("eventElapsedTime")
def milliseconds_between(start, end):
    return 1000 * (objects[end] - objects[start])


@replaces("eventDestroy")
def destroy_event(event):
    objects.pop(event, None)


@replaces("moduleLoadData", module=driver)
def load_module(code):
    return handle_for(code.decode())


@replaces("moduleGetFunction", module=driver)
def get_function(module, name):
    return handle_for(kernels.Kernel(objects[module], name))


@replaces("funcGetAttribute", module=driver)
def get_function_attribute(attribute, function):
    return MAX_THREADS if attribute == driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK else 0


@replaces("launchKernel", module=driver)
def launch(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments):
    grid, block = (gx, gy, gz), (bx, by, bz)
    fits = all(0 < x <= limit for x, limit in zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True))
    if not fits or math.prod(block) > MAX_THREADS or shared_bytes > SHARED_BYTES:
        runtime.check_status(INVALID_VALUE)
    kernel = objects[function]
    for counts in open_counts:
        counts.launches.append(kernel.name)
    current.has_waited = False
    kernel.launch(grid, block, arguments)
