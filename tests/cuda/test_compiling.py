"""Every kernel compiles with NVRTC, through the launcher's own call. That needs no GPU."""

import importlib
import itertools
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import sdops.helpers.cuda
from sdops.helpers.cuda import compiler
from sdops.helpers.cuda.launch import Program
from tests.cuda.emulator.installing import real_nvrtc

ARCHITECTURES = ("75", "80", "90")
PROGRAMS = {
    f"{module.name}.{name}": value
    for module in pkgutil.iter_modules(sdops.helpers.cuda.__path__)
    for name, value in vars(importlib.import_module(f"sdops.helpers.cuda.{module.name}")).items()
    if isinstance(value, Program)
}


def variants(program):
    """Every combination, except that matrix sizes take the dtypes in turn."""
    choices = dict(program.choices)
    sizes = choices.pop("SIZE", None)
    every = [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]
    if sizes is None:
        return every
    in_turn = [each | {"SIZE": size} for size, each in zip(sizes, itertools.cycle(every))]
    largest = [each | {"SIZE": max(sizes)} for each in every]
    return in_turn + [each for each in largest if each not in in_turn]


def test_every_source_is_a_program():
    files = {path.name for path in compiler.SOURCES.glob("*.cu")}
    assert {program.file for program in PROGRAMS.values()} == files


def test_no_source_depends_on_the_architecture():
    assert [x.name for x in compiler.SOURCES.iterdir() if "__CUDA_ARCH" in x.read_text()] == []


@cache
def assert_text_compiles(cupy, source):
    """Compiles a generated source with NVRTC and the launcher's options."""
    with real_nvrtc(cupy):
        code = compiler.compile_source(cupy, "generated.cu", {}, ARCHITECTURES[0], source)
    assert code.startswith(b"\x7fELF")


def test_nvrtc_judges_a_source_text(nvrtc):
    source = '#include "threads.cuh"\nKERNEL fill(%s* out) { out[thread_number()] = 1; }'
    assert_text_compiles(nvrtc, source % "float")
    with pytest.raises(nvrtc.cuda.compiler.CompileException, match='"real" is undefined'):
        assert_text_compiles(nvrtc, source % "real")


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_compiles(nvrtc, name):
    def build(job):
        return compiler.compile_source(nvrtc, PROGRAMS[name].file, *job)

    with ThreadPoolExecutor(sdops.get_num_threads()) as threads:
        every, (oldest, *newer) = variants(PROGRAMS[name]), ARCHITECTURES
        # The source is the same for each architecture, and the oldest allows the least.
        jobs = [(each, oldest) for each in every]
        jobs += itertools.product(every[:1] + every[1:][-1:], newer)
        assert all(code.startswith(b"\x7fELF") for code in threads.map(build, jobs))
