"""The root conftest.py selects the tier that a command line asks for."""

import shutil

import pytest

from tests.kernels.support import ROOT, run_python

TESTS = """
import pytest

@pytest.fixture
def model(torch): ...

def test_plain(): ...
def test_fixture(model): ...
@pytest.mark.slow
def test_slow(): ...
@pytest.mark.peer
def test_peer(): ...
@pytest.mark.gpu
def test_gpu(): ...
"""


@pytest.mark.parametrize(
    ("words", "selected"),
    [
        ("", "plain"),
        ("tests", "plain"),
        ("--tier second", "fixture slow peer gpu"),
        ("--tier both", "plain fixture slow peer gpu"),
        ("tests/test_a.py", "plain fixture slow peer gpu"),
        ("tests/test_a.py --tier first", "plain"),
        ("./tests/../tests/test_a.py::test_slow", "slow"),
        ("-m gpu", "gpu"),
        ("-m peer", "fixture peer"),
    ],
)
def test_a_command_line_selects(words, selected, tmp_path):
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "test_a.py").write_text(TESTS)
    command = ["-m", "pytest", "--collect-only", "-q", *words.split()]
    lines = run_python(*command, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1).splitlines()
    assert [line.partition("::test_")[2] for line in lines if "::" in line] == selected.split()
