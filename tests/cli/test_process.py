"""What only a real process shows."""

import os
import signal
import subprocess
import sys

import pytest

import sdops

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")
SDOPS = [sys.executable, "-m", "sdops"]


@posix_only
@pytest.mark.parametrize("words", [["ops", "--proto"], ["ops"], ["ops", "lu"]])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([*SDOPS, *words], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_an_interrupt_ends_quietly(tmp_path):
    os.mkfifo(tmp_path / "x.npy")
    with subprocess.Popen(
        [*SDOPS, "exec", "identity", tmp_path / "x.npy"],
        stderr=subprocess.PIPE,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with (tmp_path / "x.npy").open("wb"):  # Opens once the command is reading.
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    builder = sdops.GraphBuilder()
    builder.build(builder.constant(1, name="é")).save(tmp_path / "model.sdg")
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([*SDOPS, "run", tmp_path / "model.sdg"], env=environment)
    assert output.splitlines() == [rb"\xe9: int64[]", b"1"]
