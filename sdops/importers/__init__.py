"""Reading model files. An importer translates a file into a Dataflow, and stops."""

from pathlib import Path

from sdops.core.errors import raise_within
from sdops.core.files import read_bytes
from sdops.graph import file
from sdops.graph.dataflow import Dataflow


def read_model(path: Path) -> Dataflow:
    """The graph in a file. Its contents say what kind it is; its name does not matter."""
    # Imported here, so that a program which loads no model does not pay for the importers.
    from sdops.importers import formats
    from sdops.importers.tensorflow.graph import translate_graph

    formats.refuse_saved_model_folder(path)
    data = read_bytes(path)
    try:
        if file.is_graph_file(data):
            return file.parse(data)
        return translate_graph(formats.parse_graph_def(data))
    except Exception as error:
        raise_within(repr(str(path)), error)
