"""sdops as it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--quiet"]
GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "MatrixInverse" input: "x" }
"""


def python(*words, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, *words],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


def from_a_wheel(folder):
    python("-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """A repository of its own, since the checkout may not be one."""
    for name in ("sdops", "proto"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", folder]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Add"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.peer
@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_an_install_runs_a_model(source, tmp_path):
    site, made = tmp_path / "site", tmp_path / "made"
    made.mkdir()
    python("-m", "pip", "install", *OFFLINE, "--no-compile", "--target", site, source(made))
    for pattern in ("*.cu", "*.cuh", "*.binpb", "py.typed", "*.pyi", "*.txt", "*.proto"):
        wanted = [*(ROOT / "sdops").rglob(pattern), *(ROOT / "proto").rglob(pattern)]
        assert len(list((site / "sdops").rglob(pattern))) == len(wanted) > 0
    assert "Apache License" in next(site.glob("*.dist-info/licenses/LICENSE")).read_text()

    # A file in place of the home folder, so that nothing can be written there.
    (tmp_path / "graph.pbtxt").write_text(GRAPH)
    away = {"cwd": tmp_path, "PYTHONPATH": str(site), "HOME": str(tmp_path / "graph.pbtxt")}
    assert python("-c", "import sdops; print(sdops.__file__)", **away).stdout.startswith(str(site))
    shown = python(site / "bin" / "sdops", "run", "graph.pbtxt", "-i", "[[2,0],[0,4]]", **away)
    assert "0.25" in shown.stdout


def test_another_package_adds_ops(tmp_path):
    (tmp_path / "extra_ops.py").write_text(
        "import sdops\n"
        "@sdops.declare\n"
        "def triple(x: sdops.Spec):\n    return x\n"
        "sdops.helper('triple')(lambda x: 3 * x)\n"
    )
    info = tmp_path / "extra-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sdops.ops]\nbroken = nowhere\nextra = extra_ops\n")
    where = {"cwd": tmp_path, "PYTHONPATH": str(ROOT)}
    done = python("-m", "sdops", "exec", "triple", "[7]", **where)
    assert "[21]" in done.stdout
    assert "the ops of 'broken' (nowhere) did not load" in done.stderr
    assert "triple" in python("-m", "sdops", "ops", **where).stdout
    assert python("-m", "sdops", "exec", "negative", "[7]", **where).stderr == ""
