import os

import pytest

from sdops import SdopsError
from sdops.core.files import as_path, atomic_writer

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and pipes")


def write(path, data):
    with atomic_writer(as_path(path)) as file:
        file.write(data)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write(tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


@posix_only
def test_replacing_a_file_keeps_its_mode_and_links_to_it(tmp_path):
    target, link = tmp_path / "a", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


@posix_only
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SdopsError, match="not a regular file"):
        write(tmp_path / "pipe", b"")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("name", [".", "absent/a", "a\0b", "a" * 5000], ids=lambda name: name[:8])
def test_a_path_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(OSError, match=tmp_path.name) as caught:
        write(tmp_path / name, b"")
    assert isinstance(caught.value, SdopsError)
    assert not any(tmp_path.iterdir())
