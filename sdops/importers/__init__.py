"""Reading model files. An importer translates a file into a Dataflow, and stops."""

from pathlib import Path

from sdops.core.errors import raise_within
from sdops.core.files import read_bytes
from sdops.graph import file
from sdops.graph.dataflow import Dataflow


def read_model(path: Path) -> Dataflow:
    data = read_bytes(path)
    try:
        return file.parse(data)
    except Exception as error:
        raise_within(repr(str(path)), error)
