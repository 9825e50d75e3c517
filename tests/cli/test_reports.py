"""The commands that run nothing."""

from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

import sdops
from sdops.graph.dataflow import Dataflow, Node, Ref


def rows(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def save_model(name="x", missing="Absent"):
    nodes = {
        "sum": Node("toy_add", (Ref(name), Ref("c"))),
        "first": Node(missing, (Ref("sum"),)),
        "second": Node(missing),
        "third": Node("Gone"),
    }
    inputs, constants = {name: sdops.Spec((None, 1), "float64")}, {"c": np.ones(500)}
    outputs = {"total": Ref("sum"), "lost": Ref("first")}
    sdops.Graph(Dataflow(inputs, constants, nodes, outputs)).save("model.sdg")


def test_ops_gives_a_line_for_each_op(shell):
    assert [row.split()[0] for row in rows(shell.output("ops"))] == ["Op", *sdops.list_ops()]


def test_ops_documents_one_op(shell):
    output = shell.output("ops", "multinomial")
    assert output.startswith("random_multinomial(logits, num_samples, *, batch_axis=0")
    assert "Numbered: (logits, num_samples, i_args=[batch_axis, dtype]" in output
    assert ">>> sdops.ops.random_multinomial(" in output


def test_descriptors_are_protobuf_text(shell):
    def parse(text):
        return text_format.Parse(text, type(sdops.describe("lu"))())

    assert parse(shell.output("ops", "lu", "--proto")) == sdops.describe("lu")
    texts = shell.output("ops", "--proto").split("\n\n")
    assert list(map(parse, texts)) == list(map(sdops.describe, sdops.list_ops()))


def test_inspect(shell):
    save_model()
    assert rows(shell.output("inspect", "model.sdg")) == [
        "Nodes: 4", "Constants: 1 (4,000 bytes)", "Unsupported ops: 2", "",
        "Input Type", "x float64[?, 1]", "",
        "Output Type", "total float64[?, 500]", "lost unknown", "",
        "Op Nodes", "toy_add 1", "",
        "Unsupported op Nodes First node Outputs need it", "Absent 2 first yes", "Gone 1 third no",
    ]  # fmt: skip


def test_names_from_a_model_stay_plain_text(shell):
    name = "[red]é[/]\x1b[2J\n\x9b\u202e" + "x" * 200
    save_model(name, missing=name)
    for text in (
        shell.output("inspect", "model.sdg"),
        shell.output("run", "model.sdg", "-i", "[[1]]", "-o", name),
        shell.error("run", "model.sdg"),
    ):
        assert r"[red]é[/]\x1b[2J\n\x9b\u202e" + "x" * 200 in text
        assert text.replace("\n", "").isprintable()


def test_convert_writes_the_path_given_unless_it_names_another_format(shell):
    save_model()
    assert shell.output("convert", "model.sdg", "the copy") == ""
    assert "writes the .sdg format" in shell.error("convert", "model.sdg", "model.pb")
    assert {path.name for path in Path().iterdir()} == {"model.sdg", "the copy"}
    assert Path("the copy").read_bytes() == Path("model.sdg").read_bytes()


@pytest.mark.parametrize("words", [["run", "m"], ["inspect", "m"], ["convert", "m", "out.sdg"]])
def test_a_missing_model(shell, words):
    assert "cannot read 'm'" in shell.error(*words)


def test_info_version_and_help(shell):
    facts = rows(shell.output("info"))
    assert f"numpy: {np.__version__}" in facts
    assert f"Threads: {sdops.get_num_threads()}" in facts
    assert any(fact.startswith("GPU:") for fact in facts)
    assert shell.output("--version") == f"sdops {sdops.__version__}\n"
    assert shell.output().startswith("usage: sdops")
    assert "invalid choice: 'rnu'" in shell.error("rnu")
