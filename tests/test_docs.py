"""The Python samples in the documentation run: a page's blocks in order, in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cuda.emulator.installing import why_no_emulator, why_no_gpu

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# This goes on the first line, which is a page's title.
ON_THE_EMULATOR = (
    f"import sys; sys.path.append({str(ROOT)!r}); "
    "import tests.cuda.emulator; tests.cuda.emulator.install()"
)


def program(page):
    """The page's code, on the lines that it has in the page, so that a traceback points there."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n"))
        code += re.sub(f"(?m)^{block[1]}", "", block[2])
    return code


def test_blocks_are_found_and_keep_their_lines(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\na\n```\n```sh\nb\n```\n- c\n  ```python\n  d\n  ```\n")
    assert program(page).splitlines() == ["", "a", *[""] * 6, "d"]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.parent == ROOT else pytest.mark.slow)
        for page in filter(program, PAGES)
    ],
)
def test_the_samples_run(page, tmp_path):
    is_emulated = page.name == "cuda.md" and why_no_gpu()
    if is_emulated and (reason := why_no_emulator()):
        pytest.skip(reason)
    script = tmp_path / f"{page.name}.py"
    script.write_text((ON_THE_EMULATOR if is_emulated else "") + program(page), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
