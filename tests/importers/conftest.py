import pytest

import sdops


@pytest.fixture
def load(tmp_path):
    """Loads a file that holds these pieces of text, or these bytes."""

    def load(*pieces):
        path = tmp_path / "graph.pb"
        path.write_bytes(pieces[0] if isinstance(pieces[0], bytes) else "".join(pieces).encode())
        return sdops.load(path)

    return load
