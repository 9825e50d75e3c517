"""Compiled kernels are kept between processes, and nothing that befalls the files is fatal."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kernels.support import ROOT, run_python

pytestmark = pytest.mark.slow

COUNT_COMPILES = """
import sys
import numpy as np
import sdops
from sdops.helpers.cpu.simd import machine_code

compiles, compile_code = [], machine_code._compile
machine_code._compile = lambda *given: compiles.append(given) or compile_code(*given)
"""
DETERMINANTS = """
for _ in range(2):
    for dtype in sys.argv[1:]:
        x = np.array([[1, 2], [4, 6.5]], sdops.Spec((), dtype).dtype)
        assert sdops.execute("matrix_determinant", x) == -1.5, dtype
print(len(compiles))
"""
SQUARES = """
from sdops.helpers.cpu.simd.kernel import Kernel

@Kernel
def write_squares(work, out):
    for unit in work:
        out[unit] = unit * unit

out = np.zeros(4, np.int64)
write_squares(4, 4, out)
assert out.tolist() == [0, 1, 4, 9]
print(len(compiles))
"""


def compiles_in_new_process(folder, *dtypes, **options):
    arguments = "-c", COUNT_COMPILES + DETERMINANTS, *(dtypes or ["float32"])
    return int(run_python(*arguments, NUMBA_CACHE_DIR=folder, **options))


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def package(tmp_path):
    """A copy of the sources, which a process that starts in `tmp_path` imports."""
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "sdops", tmp_path / "sdops", ignore=ignore)


def test_processes_fill_the_cache_at_once_and_a_later_one_compiles_nothing(tmp_path):
    dtypes = ["float32", "float32", "float16", "bfloat16"]
    with ThreadPoolExecutor(len(dtypes)) as threads:
        counts = list(threads.map(lambda dtype: compiles_in_new_process(tmp_path, dtype), dtypes))
    assert sorted(counts) in ([0, 1, 1, 1], [1, 1, 1, 1])
    assert [path.suffix for path in files_in(tmp_path)] == [".o"] * 3
    # Kernels that were compiled apart must not be taken for each other when they meet.
    assert compiles_in_new_process(tmp_path, *dtypes) == 0


def test_an_edit_to_anything_that_a_kernel_is_built_from_compiles_it_again(tmp_path, package):
    assert compiles_in_new_process(tmp_path / "cache", cwd=tmp_path) == 1
    for name in ("helpers/cpu/simd/vector.py", "helpers/common/pivoting.py"):
        (package / name).write_text((package / name).read_text() + "\n")
        assert compiles_in_new_process(tmp_path / "cache", cwd=tmp_path) == 1


def test_kernels_run_with_nowhere_to_write(tmp_path, package):
    # Nobody can make a folder under a file, whereas permissions do not stop root.
    blocker = package / "helpers/cpu/simd/__pycache__"
    blocker.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], blocker)
    assert compiles_in_new_process(blocker / "cache", cwd=tmp_path, **homes) == 1
    assert not list(tmp_path.rglob("*.o"))


def compiles_of_squares(folder):
    return int(run_python("-c", COUNT_COMPILES + SQUARES, NUMBA_CACHE_DIR=folder))


@pytest.fixture
def cached_file(tmp_path):
    assert compiles_of_squares(tmp_path) == 1
    (path,) = files_in(tmp_path)
    return path


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="emptied"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut short"),
        pytest.param(lambda data: b"I1\n.", id="another file"),
        pytest.param(lambda data: data[:200] + bytes(400) + data[600:], id="a hole in the code"),
        pytest.param(lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:], id="one bit"),
    ],
)
def test_a_damaged_file_is_replaced(tmp_path, cached_file, damage):
    cached_file.write_bytes(damage(cached_file.read_bytes()))
    assert compiles_of_squares(tmp_path) == 1
    assert compiles_of_squares(tmp_path) == 0


def test_a_file_that_cannot_be_written_costs_only_a_compile(tmp_path, cached_file):
    cached_file.unlink()
    cached_file.mkdir()
    assert compiles_of_squares(tmp_path) == 1
    assert not files_in(cached_file.parent)
