"""The command line on TensorFlow's models."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli.conftest import shell  # noqa: F401 (a fixture)
from tests.importers.programs import BESIDE_TENSORFLOW, each_form, export
from tests.importers.text import node, placeholder

# A fixture that is imported is named again by each test that uses it.
# ruff: noqa: F811

pytestmark = BESIDE_TENSORFLOW


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def branch_in_a_loop(tf, x, n):
    def body(i, y):
        return i + 1, tf.cond(i > 1, lambda: tf.tanh(y), lambda: tf.sqrt(y))

    return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]


def drawn(path):
    """The labels in a drawing, whose edges must all join nodes that it has."""
    text = Path(path).read_text(encoding="utf-8")
    labels = dict(re.findall(r'^ *(n\d+) \[label="(.*)"', text, re.MULTILINE))
    assert {end for edge in re.findall(r"(n\d+) -> (n\d+)", text) for end in edge} <= set(labels)
    assert text.count("{\n") == text.count("}\n") == text.count("subgraph cluster_") + 1
    return text, list(labels.values())


@each_form
def test_control_flow(tf, shell, form):
    graph_def, inputs, (output,) = export(
        tf, form, branch_in_a_loop, ([np.float32(1)], np.int32(3))
    )
    Path("model.pb").write_bytes(graph_def.SerializeToString())
    shown = rows(shell.output("inspect", "model.pb", "--dot", "model.dot"))
    assert {"Unsupported ops: none", "while_loop 1", "if_else 1", "tanh 1", "sqrt 1"} <= set(shown)
    assert f"{output[:-2]} float32[?]" in shown
    assert shown.index("Output Type") - shown.index("Input Type") == len(inputs) + 2
    text, labels = drawn("model.dot")
    assert text.count("subgraph") == 4
    assert sum(label.endswith(r"\ntanh") for label in labels) == 1


def test_signatures(tf, shell):
    model = tf.Module()
    model.total = tf.Variable(1.0)
    specs = [tf.TensorSpec([None, 2], name="rows")]
    signatures = {
        "add": lambda x: {"total": model.total.assign_add(tf.reduce_sum(x))},
        "text": lambda x: {"words": tf.io.serialize_tensor(x)},
    }
    traced = {name: tf.function(each, specs, autograph=False) for name, each in signatures.items()}
    tf.saved_model.save(model, "model", traced)

    shown = rows(shell.output("inspect", "model", "--dot", "model.dot"))
    assert {"add (shown) rows total", "text rows words", "Variables: 1 (4 bytes)"} <= set(shown)
    assert {"rows float32[?, 2]", "total float32[]", "Unsupported ops: none"} <= set(shown)
    assert {"rows", r"total\nfloat32[]"} <= set(drawn("model.dot")[1])

    shown = rows(shell.output("inspect", "model", "--signature", "text"))
    assert {"text (shown) rows words", "words unknown"} <= set(shown)
    assert re.fullmatch(r"SerializeTensor 1 \S+ yes", shown[-1])

    assert "choose one of ['add', 'text']" in shell.error("run", "model", "-i", "[[1,2]]")
    assert "did you mean 'text'" in shell.error("inspect", "model", "--signature", "txt")
    assert "4." in shell.output("run", "model", "--signature", "add", "-i", "[[1,2]]")
    shell.output("convert", "model", "add.sdg", "--signature", "add")
    assert "4." in shell.output("run", "add.sdg", "-i", "rows=[[1,2]]", "-o", "total")


def test_saving_training_and_logging_are_no_likely_outputs(tf, shell):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], name="x")
        y = tf.matmul(x, v1.get_variable("w", [3, 2]), name="y")
        v1.summary.scalar("mean", tf.reduce_mean(x))
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y, name="loss"))
        tf.nn.softmax(y, name="probabilities")
        v1.summary.merge_all()
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "./model")
    shown = rows(shell.output("inspect", "model.meta"))
    outputs = shown[shown.index("Output Type") + 1 : shown.index("Op Nodes") - 1]
    assert outputs == ["loss float32[]", "probabilities float32[?, 2]"]
    assert "SaveV2 (it touches files) 1 save/SaveV2 no" in shown


@pytest.mark.parametrize("name", ['a"]; x -> y [', "a\\", "&lt;\n"])
def test_a_name_stays_inside_its_label(shell, name):
    escaped = name.encode("unicode_escape").decode().replace('"', '\\"')
    Path("model.pb").write_text(placeholder("x") + node(escaped, "Neg", "x"))
    shell.output("inspect", "model.pb", "--dot", "model.dot")
    bare = re.sub(r'"(\\.|[^"\\\n])*"', "", drawn("model.dot")[0])
    assert (bare.count("->"), bare.count('"')) == (2, 0)
