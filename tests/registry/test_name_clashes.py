"""A user's op may have the name of any op that was not in the first release."""

import hashlib

import numpy as np
import pytest

import sdops
from sdops import Spec
from sdops.core.errors import UnsupportedError
from sdops.registry import catalog
from sdops.registry.names import RESERVED
from tests.onnx_import.support import parsed

NEWER = "change_precision"


@pytest.fixture(autouse=True)
def forget_declarations(monkeypatch):
    monkeypatch.setattr(catalog, "_user_ops", dict(catalog._user_ops))


def declare_own():
    @sdops.declare(NEWER)
    def own(x: Spec) -> Spec:
        """Twice `x`."""
        return x

    sdops.helper(NEWER)(lambda x: 2 * x)
    return own


def graph_of(op, **arguments):
    builder = sdops.GraphBuilder()
    return builder.build({"y": builder.op(op, builder.input("x", ()), **arguments)})


def test_the_reserved_names_never_change():
    digest = hashlib.sha256(" ".join(sorted(RESERVED)).encode()).hexdigest()
    assert (len(RESERVED), digest[:16]) == (484, "1a7b8b780b82fc96")
    assert set(dir(sdops.ops)) >= RESERVED


def test_it_serves_the_users_calls():
    ours = sdops.ops.change_precision
    declare_own()
    assert sdops.execute(NEWER, 3.0) == sdops.ops.change_precision(3.0) == 6
    assert graph_of(NEWER).run({"x": 3})["y"] == 6
    assert (sdops.describe(NEWER).doc, sdops.list_ops().count(NEWER)) == ("Twice `x`.", 1)
    assert ours(3.0, dtype="float16") == 3


def test_a_saved_graph_keeps_the_op_that_it_was_built_with(tmp_path):
    graph_of(NEWER, dtype="float16").save(tmp_path / "ours.sdg")
    declare_own()
    graph_of(NEWER).save(tmp_path / "own.sdg")
    results = [sdops.load(tmp_path / name).run({"x": 3})["y"] for name in ("ours.sdg", "own.sdg")]
    assert results == [3, 6]
    del catalog._user_ops[NEWER]
    with pytest.raises(UnsupportedError, match=NEWER):
        sdops.load(tmp_path / "own.sdg").run({"x": 3})


def test_importers_and_shipped_gradient_rules_get_ours():
    declare_own()
    graph = sdops.load(parsed("g (float16[1] x) => (float16[1] y) { y = HardSwish (x) }"))
    assert f"sdops.{NEWER}" in {node.op for node in graph._session.dataflow.nodes.values()}
    results = sdops.grad(graph).run({"x": np.float16([4])})
    assert (results["y"], results["grad/x"]) == (4, 1)


def test_the_users_gradient_rules_get_theirs():
    declare_own().gradient(lambda op, grad, x: op(NEWER, grad))
    assert sdops.grad(graph_of(NEWER)).run({"x": 3})["grad/x"] == 2


def test_a_plugin_is_asked_before_a_newer_op_is_used(monkeypatch):
    def load_plugins():
        monkeypatch.setattr(catalog, "load_plugins", lambda: None)
        declare_own()

    monkeypatch.setattr(catalog, "load_plugins", load_plugins)
    assert sdops.execute(NEWER, 3.0) == 6
