"""Compiling a traced function of 64-bit words straight to machine code, and loading that code.

This uses only llvmlite, Numba's binding of LLVM. Numba itself takes far longer to import than a
first call takes without it.
"""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from llvmlite.binding import ffi

from sdops.core.critical import critical_section, hold_during_fork
from sdops.helpers.cpu.simd.control import with_reported_faults
from sdops.helpers.cpu.simd.disk_cache import CacheFiles, environment_key
from sdops.helpers.cpu.simd.processor import checks_bounds, target_processor
from sdops.helpers.cpu.simd.vector import I64, Trace, Vector, llvm_type, tracing, tracing_lock

# What a function returns at once if a bounds check fails.
OUT_OF_BOUNDS = -1
_addresses: dict[str, int] = {}

hold_during_fork(ffi.lib._lock)


def function_type(word_count: int) -> Any:
    """Returns the LLVM type of a function of so many int64s, which returns an int64."""
    return ir.FunctionType(llvm_type(I64), [llvm_type(I64)] * word_count)


def load(name: str, word_count: int, function: Callable[..., Vector | None]) -> int:
    """Returns the address of the code that `function` emits, which stays loaded for good.

    `name` must be unique: it identifies the code in the disk cache and in this process.
    """
    with critical_section(), tracing_lock:
        if name not in _addresses:
            key = repr((environment_key(), target_processor(), checks_bounds()))
            caches = [CacheFiles(folder, name, ".o") for folder in _cache_folders()]
            code = next(filter(None, (each.load(key) for each in caches)), None)
            if code is None:
                code = _compile(name, word_count, function)
                any(each.save(key, code) for each in caches)
            engine = _engine()
            engine.add_object_file(binding.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _addresses[name] = engine.get_function_address(name)
        return _addresses[name]


def _cache_folders() -> list[Path]:
    """Returns the folders to keep code in. As for Numba, the first that can be written is used."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "sdops")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (it cannot fail)
    return [Path(__file__).parent / "__pycache__", Path(home, "numba", "sdops")]


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, name, features = target_processor()
    relocation = "static" if triple.startswith("x86") else "default"
    return binding.Target.from_triple(triple).create_target_machine(
        name, features, opt=2, reloc=relocation, codemodel="jitdefault", jit=True
    )


@cache
def _engine() -> Any:
    machine = _target_machine()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    # Worker threads may still be in the code when the interpreter ends, so it is never freed.
    engine.close = lambda: None
    return engine


def _compile(name: str, word_count: int, function: Callable[..., Vector | None]) -> bytes:
    """Traces the function, and returns its object file."""
    machine, module = _target_machine(), ir.Module()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    emitted = ir.Function(module, function_type(word_count), name)
    emitted.attributes.add("nounwind")
    entry = ir.IRBuilder(emitted.append_basic_block("entry"))
    body = ir.IRBuilder(emitted.append_basic_block("start"))
    entry.branch(body.block)
    fail = lambda: body.ret(llvm_type(I64)(OUT_OF_BOUNDS))  # noqa: E731
    with tracing(Trace(body, target_processor(), fail if checks_bounds() else None)):
        body.ret(with_reported_faults(function(*(Vector(x, I64) for x in emitted.args))).value)
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False  # The code is vectorised already.
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    code: bytes = machine.emit_object(parsed)
    return code
