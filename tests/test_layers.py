"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import sdops

PACKAGE = Path(sdops.__file__).parent
# Lowest first. The members of one layer do not import each other.
LAYERS = [
    {"core"},
    {"registry"},
    {"declarable", "helpers", "ops"},
    {"graph"},
    {"executor", "importers"},
    {"models"},
    {"dask"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
# ONNX's backend interface asks one module both to translate a model and to run it.
UPWARD = ["importers/onnx/backend.py imports models"]
FOR_TESTS_ONLY = {"jax", "mpmath", "onnxruntime", "pytest", "tensorflow", "tests", "torch"}


def imports():
    """Each source file, with every dotted name that it imports, inside functions too."""
    for path in PACKAGE.rglob("*.py"):
        source = path.relative_to(PACKAGE)
        package = ".".join(["sdops", *source.parent.parts])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((source, each.name.split(".")) for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((source, [*module.split("."), each.name]) for each in node.names)


def test_imports_point_down():
    upward = []
    for source, (top, *rest) in imports():
        importer = source.parts[0].removesuffix(".py")
        imported = rest[0] if rest and rest[0] in HEIGHT else "__init__"
        if top == "sdops" and imported != importer and HEIGHT[imported] >= HEIGHT[importer]:
            upward.append(f"{source.as_posix()} imports {imported}")
    assert upward == UPWARD


def test_the_package_imports_nothing_that_is_for_tests():
    assert [str(source) for source, (top, *_) in imports() if top in FOR_TESTS_ONLY] == []
