import pytest

import sdops
from sdops.cli import main
from tests.registry import toy_ops  # noqa: F401


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        return status, *self._capsys.readouterr()

    def output(self, *words):
        status, output, error = self.run(*words)
        assert (status, error) == (0, "")
        return output

    def error(self, *words):
        status, output, error = self.run(*words)
        assert (status in (1, 2), output) == (True, "")
        assert error.startswith("sdops: error: ")
        return error


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Runs command lines in an empty folder."""
    monkeypatch.chdir(tmp_path)
    threads = sdops.get_num_threads()
    yield Shell(capsys)
    sdops.set_num_threads(threads)
