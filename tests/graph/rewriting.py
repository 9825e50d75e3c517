"""Editing the message of a .sdg file, and giving the file valid checksums again."""

import io
from contextlib import contextmanager

from sdops.graph import file


@contextmanager
def edited(data):
    """Gives the file's message, and a stream that holds the new file once the block ends."""
    source, result = io.BytesIO(data[len(file.OPENING) :]), io.BytesIO()
    message, arrays = file.read_parts(source)
    yield message, result
    file.write_parts(result, message, arrays)
