"""Building .cu sources with g++ and launching them, behind CuPy's compiler and module calls."""

import ctypes
import hashlib
import platform
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

from tests.cuda.emulator.arrays import DeviceArray, check_margins

HERE = Path(__file__).parent
FLAGS = ["-std=c++20", "-O1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
# The C++ name of each dtype, as g++ spells it.
SPELLINGS = {
    "bool": "bool", "int8": "signed char", "int16": "short int", "int32": "int",
    "int64": "long long int", "uint8": "unsigned char", "uint16": "short unsigned int",
    "uint32": "unsigned int", "uint64": "long long unsigned int", "float16": "float16",
    "bfloat16": "bfloat16", "float32": "float", "float64": "double",
}  # fmt: skip

folder = tempfile.TemporaryDirectory()
one_grid_at_a_time = threading.Lock()
# The name of every kernel that has been launched.
launched = []


@cache
def toolchain():
    """Returns a digest of what a build depends on besides its source, for the disk cache's key."""
    version = subprocess.check_output(["g++", "--version"])
    files = Path(__file__).read_bytes() + (HERE / "device.h").read_bytes()
    return hashlib.sha256(version + platform.machine().encode() + files).hexdigest()


def build(source, *options):
    """The bytes of a shared library."""
    with tempfile.NamedTemporaryFile(dir=folder.name) as library:
        command = ["g++", *FLAGS, *options, "-x", "c++", "-", "-c", "-o", f"{library.name}.o"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        # Linked apart, to leave out the sanitizer's own library.
        subprocess.run(["g++", "-shared", f"{library.name}.o", "-o", library.name], check=True)
        return Path(library.name).read_bytes()


@cache
def load(code, mode=ctypes.RTLD_LOCAL):
    path = Path(folder.name, hashlib.sha256(code).hexdigest())
    path.write_bytes(code)
    return ctypes.CDLL(str(path), mode)


@cache
def scheduler():
    library = load(build((HERE / "scheduler.cpp").read_text(), f"-I{HERE}"), ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    return library


def compile_using_nvrtc(source, options, arch, filename):
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", source, re.M))
    kept = [option for option in options if option.startswith(("-D", "-I"))]
    checks = ["-fsanitize=alignment,bounds", "-fno-gnu-unique", "-include", str(HERE / "device.h")]
    return build(f'#line 1 "{filename}"\n{source}\n{exports}', *kept, *checks), None


class Module:
    def load(self, code):
        scheduler()
        self._library = load(code)

    def get_function(self, name):
        spell = getattr(self._library, f"{name}_parameters")
        spell.restype = ctypes.c_char_p
        parameters = re.search(r"Parameters = \{(.*)\}", spell().decode())[1].split(", ")
        thread = getattr(self._library, f"{name}_thread")

        def launch(grid, block, args):
            (blocks,), (size,) = grid, block
            assert 0 < blocks < 2**31 and 0 < size <= 1024 and size % 32 == 0, (grid, block)
            held = [as_parameter(*pair, name) for pair in zip(args, parameters, strict=True)]
            pointers = (ctypes.c_void_p * len(held))(*[each.ctypes.data for each in held])
            with one_grid_at_a_time:
                launched.append(name)
                fault = scheduler().run_grid(thread, pointers, blocks, size)
            if fault:
                raise RuntimeError(f"in {name}: {fault.decode()}")
            for each in args:
                if isinstance(each, DeviceArray):
                    check_margins(each, name)

        return launch


def as_parameter(argument, parameter, kernel):
    """CuPy passes an argument's bytes unchecked, so here its type must be exactly right."""
    complaint = f"{kernel} takes {parameter}, but was given {type(argument)}"
    if not parameter.endswith("*"):
        assert isinstance(argument, np.generic), complaint
        assert SPELLINGS[argument.dtype.name] == parameter, complaint
        return np.array(argument)
    if argument is None:
        return np.array(0, np.uintp)
    assert isinstance(argument, DeviceArray) and argument.flags.c_contiguous, complaint
    pointee = parameter.removeprefix("const ").removesuffix("*")
    assert pointee in ("void", SPELLINGS[argument.dtype.name]), f"{complaint} of {argument.dtype}"
    return np.array(argument.data.ptr, np.uintp)
