"""Imports point one way."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import sdops

PACKAGE = Path(sdops.__file__).parent
# Lowest first. The members of one layer do not import each other.
LAYERS = [
    {"core"},
    {"registry"},
    {"declarable", "ops"},
    {"graph"},
    {"compiler"},
    {"helpers"},
    {"executor", "importers"},
    {"models", "generator"},
    {"bridging"},
    {"dask", "jax", "torch"},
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


def test_helpers_meet_the_ops_only_in_the_registry():
    pairs = {(source.parts[0], *names[1:2]) for source, names in imports() if names[0] == "sdops"}
    assert not pairs & {("helpers", "declarable"), ("helpers", "graph"), ("importers", "helpers")}


def test_the_package_imports_nothing_that_is_for_tests():
    """Only the bridge to a library may import it."""
    pairs = [(source, top) for source, (top, *_) in imports() if top in FOR_TESTS_ONLY]
    assert [str(source) for source, top in pairs if source.parts[0] != top] == []


def test_every_late_import_is_in_a_critical_section():
    """Ctrl-C or a fork in the middle of one would leave the module unusable."""

    def unprotected(node, is_late):
        if isinstance(node, ast.With) and "critical_section()" in ast.unparse(node.items[0]):
            return
        if is_late and isinstance(node, ast.Import | ast.ImportFrom):
            yield ast.unparse(node)
        for child in ast.iter_child_nodes(node):
            yield from unprotected(child, is_late or isinstance(node, ast.FunctionDef))

    # The command line ends when it is interrupted.
    sources = [path for path in PACKAGE.rglob("*.py") if path.parent.name != "cli"]
    assert [x for path in sources for x in unprotected(ast.parse(path.read_bytes()), False)] == []


def test_no_cached_property_holds_a_lock():
    users = [source for source, names in imports() if names == ["functools", "cached_property"]]
    assert users == []


def test_the_modules_of_ops_can_be_imported_in_any_order():
    """Each is imported when one of its ops is first needed, so they must form no cycle."""
    needs = defaultdict(set)
    for source, names in imports():
        if source.parts[0] == "declarable":
            importer = ".".join(["sdops", *source.with_suffix("").parts])
            needs[importer] |= {".".join(names), ".".join(names[:-1])}
    assert "sdops.declarable.nn.activation" in TopologicalSorter(needs).static_order()
