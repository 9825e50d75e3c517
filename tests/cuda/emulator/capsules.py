"""Replaces the functions that a Cython module exports to other Cython modules.

A module takes their addresses from capsules as it is imported, so only later imports see this.
"""

import ctypes
import re

from tests.cuda.emulator import building


def from_python_api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


POINTER, OBJECT = ctypes.c_void_p, ctypes.py_object
name_in = from_python_api("PyCapsule_GetName", POINTER, OBJECT)
pointer_in = from_python_api("PyCapsule_GetPointer", POINTER, OBJECT, POINTER)
make_capsule = from_python_api("PyCapsule_New", OBJECT, POINTER, POINTER, POINTER)


def signature_of(capsule):
    return ctypes.string_at(name_in(capsule))


def address_in(capsule):
    return pointer_in(capsule, name_in(capsule))


def letter_for(c_type):
    """Returns the letter by which bindings.cpp knows a C type."""
    if c_type.endswith("*"):
        return "O"
    return {"intptr_t": "w", "size_t": "w", "float": "f"}.get(c_type, "i")


def replace(module, name, function):
    """Makes both compiled code and Python call `function` for `module.name`."""
    setattr(module, name, function)
    if (capsule := module.__pyx_capi__.get(name)) is None:
        return
    result, *parameters = re.split(r" ?\(|, ", signature_of(capsule).decode().removesuffix(")"))
    # The function is given as many of the leading arguments as it has parameters.
    letters = "".join(map(letter_for, parameters[: function.__code__.co_argcount]))
    bind = building.library().emulator_bind
    bind.restype, bind.argtypes = POINTER, (OBJECT, ctypes.c_char, ctypes.c_char_p)
    address = bind(function, letter_for(result).encode(), letters.encode())
    module.__pyx_capi__[name] = make_capsule(address, name_in(capsule), None)
