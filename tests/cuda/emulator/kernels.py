"""Compiling, loading and launching kernels, behind CuPy's compiler and module calls."""

import ctypes
import itertools
import re
from functools import cache

import numpy as np

from tests.cuda.emulator import building
from tests.cuda.emulator.capsules import address_in, signature_of

# The C++ name of each dtype, as g++ spells it.
SPELLINGS = {
    "bool": "bool", "int8": "signed char", "int16": "short int", "int32": "int",
    "int64": "long long int", "uint8": "unsigned char", "uint16": "short unsigned int",
    "uint32": "unsigned int", "uint64": "long long unsigned int", "float16": "float16",
    "bfloat16": "bfloat16", "float32": "float", "float64": "double",
}  # fmt: skip

# A kernel is built again, with optimisation, when its arrays hold more bytes than this.
LARGE_BYTES = 1 << 17
# Odd launches take their blocks and threads in reverse.
launch_numbers = itertools.count()


class Parameter(ctypes.Structure):
    _fields_ = (("size", ctypes.c_long), ("spelling", ctypes.c_char_p))


class Description(ctypes.Structure):
    """This is `Kernel` in interface.h."""

    _fields_ = (
        ("run", ctypes.c_void_p),
        ("count", ctypes.c_long),
        ("parameters", ctypes.POINTER(Parameter)),
    )


class Launch(ctypes.Structure):
    """This is `Launch` in scheduler.cpp."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "arguments")),
        *((name, ctypes.c_uint * 3) for name in ("grid", "block")),
        *((name, ctypes.c_bool) for name in ("reversed", "can_wait", "is_strict")),
    )


class HostProgram:
    """Takes the place of CuPy's NVRTC program. Its machine code is a prepared source's name."""

    def __init__(self, source, name="", headers=(), includes=(), name_expressions=None, method=""):
        self._source, self._name, self._templates = source, name, name_expressions or ()

    def compile(self, options=(), log_stream=None):
        from cupy.cuda.compiler import CompileException

        if not self._source:  # CuPy looks for the compiler's version in the code of an empty file.
            return b"", None
        try:
            name, templates = building.prepare(self._source, options, self._templates)
            building.build(name)
        except building.BuildError as error:
            raise CompileException(str(error), self._source, self._name, options, "g++") from None
        return name.encode(), templates or None


@cache
def lend_from_scipy(name):
    """Points a variable in functions.h at SciPy's function of one double."""
    from scipy.special import cython_special

    (capsule,) = (
        capsule
        for key, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse_\d)?{name}", key)
        and signature_of(capsule).startswith(b"double (double,")
    )
    ctypes.c_void_p.in_dll(building.library(), f"scipy_{name}").value = address_in(capsule)


@cache
def load(name, level):
    """Returns a build's library, and whether its threads can wait for each other."""
    path = building.build(name, level)
    # The names that it takes from the emulator's library show what it needs.
    content = path.read_bytes()
    for function in set(re.findall(rb"\0scipy_([a-z0-9]+)(?=\0)", content)):
        lend_from_scipy(function.decode())
    return ctypes.CDLL(str(path)), b"emulator_meet_" in content


class Kernel:
    """A kernel in the prepared source that is named `module`."""

    def __init__(self, module, name):
        self._module, self.name = module, name
        self._description = self._find(0)

    def _find(self, level):
        library, _ = load(self._module, level)
        return Description.in_dll(library, f"kernel_{self.name}")

    def parameters(self):
        """Returns the C++ type and the size of each parameter."""
        every = self._description.parameters[: self._description.count]
        return [(re.search("T = (.*)]", x.spelling.decode())[1], x.size) for x in every]

    def launch(self, grid, block, arguments):
        launch = Launch(ctypes.addressof(self._description), arguments, grid, block)
        launch.reversed = next(launch_numbers) % 2
        launch.can_wait, launch.is_strict = load(self._module, 0)[1], "sdops" in self._module
        if scheduler().emulator_bytes_reached(ctypes.byref(launch)) > LARGE_BYTES:
            launch.kernel = ctypes.addressof(self._find(1))
        if fault := scheduler().emulator_launch(ctypes.byref(launch)):
            raise RuntimeError(f"in {self.name}: {fault.decode()}")


@cache
def scheduler():
    library = building.library()
    library.emulator_bytes_reached.restype = ctypes.c_long
    library.emulator_launch.restype = ctypes.c_char_p
    return library


def check_argument(argument, parameter, size, kernel):
    """CuPy passes an argument's bytes unchecked, so here its type must be exactly right."""
    from cupy import ndarray

    complaint = f"{kernel} takes {parameter}, but was given {type(argument)}"
    if parameter.endswith("*"):
        if argument is not None:
            assert isinstance(argument, ndarray) and argument.flags.c_contiguous, complaint
            pointee = parameter.removeprefix("const ").removesuffix("*")
            spelling = SPELLINGS.get(argument.dtype.name)
            assert pointee in ("void", spelling), f"{complaint} of {argument.dtype}"
    elif parameter in SPELLINGS.values():
        assert isinstance(argument, np.generic), complaint
        assert SPELLINGS.get(argument.dtype.name) == parameter, complaint
    else:  # A struct, which CuPy takes by value from a NumPy array of one element.
        assert isinstance(argument, np.ndarray) and argument.size == 1, complaint
        assert argument.nbytes == size, f"{complaint} of {argument.nbytes} bytes, not {size}"


class CheckedFunction:
    """Wraps a function of a `cupy.cuda.Module`, to check the arguments of each launch."""

    def __init__(self, function, kernel):
        self._function, self._name, self._parameters = function, kernel.name, kernel.parameters()

    def __getattr__(self, name):
        return getattr(self._function, name)

    def __call__(self, grid, block, args, *more, **options):
        assert len(args) == len(self._parameters), f"{self._name} was given {len(args)} arguments"
        for argument, (parameter, size) in zip(args, self._parameters, strict=True):
            check_argument(argument, parameter, size, self._name)
        self._function(grid, block, args, *more, **options)
