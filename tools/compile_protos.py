"""Compile proto/ into the descriptor set that sdops ships. Run after editing a schema."""

import sys
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ROOT / "sdops" / "core" / "schemas.binpb"


def compile_protos(target: Path) -> None:
    folder = ROOT / "proto"
    sources = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.proto"))
    options = [f"--proto_path={folder}", "--include_imports", f"--descriptor_set_out={target}"]
    if protoc.main(["protoc", *options, *sources]):
        sys.exit("protoc failed")


if __name__ == "__main__":
    compile_protos(SHIPPED)
