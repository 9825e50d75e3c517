import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import sdops


def descriptors(path):
    return {file.name: file for file in FileDescriptorSet.FromString(path.read_bytes()).file}


@pytest.mark.peer
def test_the_shipped_descriptors_match_the_schemas(tmp_path):
    """If this fails, run tools/compile_protos.py."""
    program = "import sys, compile_protos; compile_protos.compile_protos(sys.argv[1])"
    tools = Path(__file__).parents[2] / "tools"
    subprocess.run([sys.executable, "-c", program, tmp_path / "fresh"], cwd=tools, check=True)
    shipped = Path(sdops.__file__).parent / "core" / "schemas.binpb"
    assert descriptors(shipped) == descriptors(tmp_path / "fresh")
