"""A stand-in for CuPy's arrays and functions. NumPy does the work, but only what CuPy would do.

The real CuPy, which imports without a GPU, says which names and arguments exist.
"""

import ast
import inspect
import math
import operator
from collections import Counter
from functools import cache
from types import SimpleNamespace

import cupy
import cupyx.scipy.special
import numpy as np

MARGIN, POISON = 256, 0xA5
# Transfers between host and device: "uploads", and "reads", each of which would stall a GPU.
traffic = Counter()
current = SimpleNamespace(device=0)


class Allocation(np.ndarray):
    """Memory with a margin on each side that no kernel may write to."""


def empty(shape, dtype=float, order="C"):
    shape, dtype = tuple(shape) if np.iterable(shape) else (shape,), np.dtype(dtype)
    size = math.prod(shape) * dtype.itemsize
    try:
        block = Allocation(size + 3 * MARGIN, np.uint8)
    except (MemoryError, ValueError):
        raise cupy.cuda.memory.OutOfMemoryError(size, 0) from None
    block.fill(POISON)
    start = MARGIN + -block.ctypes.data % MARGIN
    block.span = start, start + size
    return DeviceArray(np.ndarray(shape, dtype, block, start, order=order))


def root_of(host):
    while isinstance(host.base, np.ndarray):
        host = host.base
    return host


def check_margins(array, kernel):
    block = root_of(array._host)
    if isinstance(block, Allocation):
        start, stop = block.span
        if (block[:start] != POISON).any() or (block[stop:] != POISON).any():
            raise RuntimeError(f"in {kernel}: a write outside an array")


def asarray(value, dtype=None, order=None):
    """The one way to the device."""
    if isinstance(value, DeviceArray):
        return wrap(np.asarray(value._host, dtype, order))
    if not np.isscalar(value):
        traffic["uploads"] += 1
    host = np.asarray(unwrap(value, allow_host=True), dtype)
    array = empty(host.shape, host.dtype)
    array._host[...] = host
    return array


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(wrap, value))
    return value


def unwrap(value, allow_host=False):
    if isinstance(value, DeviceArray):
        return value._host
    if isinstance(value, np.ndarray) and not allow_host:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (tuple, list):
        return type(value)(unwrap(each, allow_host) for each in value)
    return value


@cache
def signature_of(real):
    """That of a CuPy function. A compiled one has it on the first line of its docstring."""
    if isinstance(real, cupy.ufunc):
        return inspect.signature(lambda *inputs, out=None, dtype=None, casting=None: None)
    if inspect.isfunction(real):
        return inspect.signature(real)
    line = (real.__doc__ or "").strip().partition("\n")[0]
    if not line.startswith(f"ndarray.{getattr(real, '__name__', '')}(") and "(self" not in line:
        return None
    words = line[line.index("(") + 1 : line.rindex(")")].replace("u'", "'").split(", ")
    plain = [word.split("=")[0].split()[-1] + "=None" * ("=" in word) for word in words]
    code = compile(ast.parse(f"lambda {', '.join(plain)}: None", mode="eval"), "", "eval")
    return inspect.signature(eval(code))


def adapted(function, real):
    """A NumPy function on stand-in arrays, held to the arguments that its CuPy twin takes."""

    def call(*inputs, **options):
        if signature := signature_of(real):
            signature.bind(*inputs, **options)
        result = function(*unwrap(inputs), **{k: unwrap(v) for k, v in options.items()})
        given = [*inputs, *options.values()]
        same = [each for each in given if isinstance(each, DeviceArray) and each._host is result]
        return same[0] if same else wrap(result)

    if isinstance(function, np.ufunc):
        # CuPy's `at` is left out, since its atomics add in any order.
        for method in ("outer", *["reduce", "accumulate"] * (function in (np.add, np.multiply))):
            setattr(call, method, adapted(getattr(function, method), len))
    return call


class DeviceArray:
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, host):
        self._host = host
        self.device = SimpleNamespace(id=current.device)

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous", "owndata")
        return SimpleNamespace(**{name: getattr(self._host.flags, name) for name in names})

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data)

    @property
    def base(self):
        # Only its identity is of use, and views of one allocation share that.
        return root_of(self._host)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        real, found = getattr(cupy.ndarray, name), getattr(self._host, name)
        if not callable(found):
            return wrap(found)
        method = adapted(getattr(np.ndarray, name), real)
        return lambda *inputs, **options: method(self, *inputs, **options)

    def get(self):
        traffic["reads"] += 1
        return self._host.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack__(self):
        return self

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        name = ufunc.__name__
        real = getattr(cupy, name, None) or getattr(cupyx.scipy.special, name, None)
        if real is None or method != "__call__":
            return NotImplemented
        return adapted(ufunc, real)(*inputs, **options)

    def __array_function__(self, function, types, inputs, options):
        module = cupy.linalg if function.__module__ == "numpy.linalg" else cupy
        if not hasattr(module, function.__name__):
            return NotImplemented
        return adapted(function, getattr(module, function.__name__))(*inputs, **options)

    def __getitem__(self, index):
        index = unwrap(index, allow_host=True)
        parts = index if isinstance(index, tuple) else (index,)
        # Even a single element is a view.
        return wrap(self._host[parts if any(each is ... for each in parts) else (*parts, ...)])

    def __setitem__(self, index, value):
        self._host[unwrap(index, allow_host=True)] = unwrap(value)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __format__(self, form):
        return format(self.get(), form)


def _forward(name, function):
    setattr(DeviceArray, f"__{name}__", function)


for _convert in (bool, int, float, complex, str, repr):
    _forward(_convert.__name__, lambda self, convert=_convert: convert(self.get()))
for _name in ("neg", "pos", "abs", "invert", "lt", "le", "eq", "ne", "gt", "ge"):
    _forward(_name, adapted(getattr(operator, _name), len))
for _name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():  # noqa: SIM905
    _plain = adapted(getattr(operator, f"__{_name}__"), len)
    _forward(_name, _plain)
    _forward(f"r{_name}", lambda self, other, plain=_plain: plain(other, self))
    _forward(f"i{_name}", adapted(getattr(operator, f"i{_name}"), len))
_forward("divmod", adapted(divmod, len))
