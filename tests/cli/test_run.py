import io
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sdops

TABLE = np.arange(6, dtype=np.float32).reshape(2, 3)


def save_echo(*names, dtype="float32"):
    """A model that gives back its inputs."""
    builder = sdops.GraphBuilder()
    builder.build([builder.input(name, None, dtype) for name in names]).save("model.sdg")


def saved(path="out.npz"):
    with np.load(path) as arrays:
        return dict(arrays)


def as_bytes(save, *arguments):
    save(buffer := io.BytesIO(), *arguments)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("literal", "printed"),
    [
        ("0.9", "float32[]\n0.9"),
        ("-1e-3", "float32[]\n-0.001"),
        ("-inf", "float32[]\n-inf"),
        ("[[1, nan]]", "float32[1, 2]\n[[ 1., nan]]"),
        ("true", "float32[]\n1."),
    ],
)
def test_a_literal_feeds_by_name_or_alone(shell, literal, printed):
    save_echo("x")
    for word in (literal, f"x={literal}"):
        assert shell.output("run", "-i", word, "model.sdg") == f"x: {printed}\n"


@pytest.mark.parametrize("path", ["é t.npy", "rate=0.1.npy", "1in.npy", "unsuffixed"])
@pytest.mark.parametrize("array", [np.asfortranarray(TABLE), TABLE.astype(">f8")])
def test_files_as_users_save_them(shell, path, array):
    save_echo("x")
    Path(path).write_bytes(as_bytes(np.save, array))
    for word in (path, f"x={path}"):
        assert shell.output("run", "model.sdg", "-i", word, "--save", "résultat 1") == ""
        np.testing.assert_array_equal(saved("résultat 1")["x"], TABLE, strict=True)


def test_awkward_keys_go_out_and_come_back(shell):
    save_echo("file", "allow_pickle", "scope/x")
    feeds = ["-i", "file=1", "-i", "allow_pickle=2", "--input", "scope/x=3"]
    fetches = ["-o", "file", "-o", "allow_pickle", "--output", "scope/x:0"]
    shell.output("run", "model.sdg", *feeds, *fetches, "--save", "in.npz")
    assert saved("in.npz") == {"file": 1, "allow_pickle": 2, "scope/x:0": 3}
    shell.output("run", "model.sdg", "-i", "in.npz", "--save", "out.npz")
    assert saved() == {"file": 1, "allow_pickle": 2, "scope/x": 3}


def save_doubling(x="x"):
    """A model whose output "y" is its node "twice", and whose node "more" adds 1 to that."""
    builder = sdops.GraphBuilder()
    twice = builder.op("multiply", builder.input(x, None), 2, name="twice")
    builder.op("add", twice, 1, name="more")
    builder.build({"y": twice}).save("model.sdg")


@pytest.mark.parametrize("key", ["y", "twice", "twice:0"])
@pytest.mark.parametrize("fetch", [None, "y", "twice", "twice:0"])
def test_labels_under_any_name_of_an_output_are_not_fed(shell, key, fetch):
    save_doubling()
    np.savez("in.npz", x=3, **{key: 100})
    words = ["-o", fetch] if fetch else []
    status, output, note = shell.run("run", "model.sdg", "-i", "in.npz", *words)
    assert (status, output) == (0, f"{fetch or 'y'}: float32[]\n6.\n")
    assert (
        note == f"sdops: note: the .npz key {key!r} names an output of this run, so it is not fed\n"
    )


def test_an_output_is_fed_if_it_is_not_fetched_or_is_given_by_name(shell):
    save_doubling()
    np.savez("in.npz", x=3, y=100)
    assert shell.output("run", "model.sdg", "-i", "in.npz", "-o", "more").endswith("\n101.\n")
    assert shell.output("run", "model.sdg", "-i", "y=7") == "y: float32[]\n7.\n"
    assert shell.run("run", "model.sdg", "-i", "in.npz", "-i", "y=7")[1] == "y: float32[]\n7.\n"


def test_a_key_that_names_both_an_input_and_an_output_feeds_the_input(shell):
    builder = sdops.GraphBuilder()
    x = builder.input("x", None)
    dataflow = builder.build({"state": x * 2})._session.dataflow
    sdops.Graph(replace(dataflow, named_inputs={"state": x._ref})).save("model.sdg")
    np.savez("in.npz", state=3)
    assert shell.output("run", "model.sdg", "-i", "in.npz") == "state: float32[]\n6.\n"


def test_an_output_that_is_an_input_is_fed_under_the_name_of_the_input_first(shell):
    builder = sdops.GraphBuilder()
    builder.build({"y": builder.input("x", None)}).save("model.sdg")
    np.savez("both.npz", y=100, x=3)
    status, output, note = shell.run("run", "model.sdg", "-i", "both.npz")
    assert (status, output, "'y' names an output" in note) == (0, "y: float32[]\n3.\n", True)
    np.savez("one.npz", y=100)
    assert shell.output("run", "model.sdg", "-i", "one.npz") == "y: float32[]\n100.\n"


def test_one_unnamed_array_feeds_the_sole_input(shell):
    np.savez("in.npz", 3)
    for name in ("x", "arr_0"):
        save_doubling(name)
        assert shell.output("run", "model.sdg", "-i", "in.npz") == "y: float32[]\n6.\n"
    save_echo("x", "y")
    assert "say what 'in.npz' feeds" in shell.error("run", "model.sdg", "-i", "in.npz")
    save_echo("arr_0", "y")
    output = shell.output("run", "model.sdg", "-i", "in.npz", "-i", "y=1")
    assert output == "arr_0: float32[]\n3.\ny: float32[]\n1.\n"


def test_bfloat16_is_saved_exactly_as_float32(shell):
    save_echo("x", dtype="bfloat16")
    status, _, note = shell.run("run", "model.sdg", "-i", "[1.0078125]", "--save", "out.npz")
    assert (status, "no bfloat16, so float32" in note) == (0, True)
    np.testing.assert_array_equal(saved()["x"], np.float32([1.0078125]), strict=True)
    assert shell.output("run", "model.sdg", "-i", "out.npz") == "x: bfloat16[1]\n[1.0078125]\n"


def test_seed_and_threads_are_passed_on(shell):
    builder = sdops.GraphBuilder()
    graph = builder.build(builder.op("toy_seed"))
    graph.save("model.sdg")
    shell.output("run", "model.sdg", "--seed", "-7", "--threads", "3", "--save", "-1")
    assert saved("-1") == graph.run(seed=-7)
    assert sdops.get_num_threads() == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no value was fed for input 'x' (float32[...]), 'y'"),
        (["-i", "1"], "say what '1' feeds, as in -i NAME=VALUE; the model's inputs are ['x', 'y']"),
        (["-i", "x=1", "-i", "x=2"], "'x' is given twice"),
        (["-i", "xx=1"], "unknown tensor 'xx'; did you mean 'x'?"),
        (["-i", "x=[1,2"], "'[1,2' is neither a file nor a literal"),
        (["-i", "x=print(1)"], "neither a file nor a literal"),
        (["-i", "x=" + "[" * 5000], "neither a file nor a literal"),
        (["-i", "x="], "'' is neither"),
        (["-i", "{x: 1}"], "expected numbers or a file"),
        (["-i", "x=[[1],[2,3]]"], "feed 'x': [[1], [2, 3]] is ragged"),
        (["-i", "x=absent.npy"], "cannot read 'absent.npy': No such file"),
        (["-i", "x=1", "-o", "x", "--save", "absent/out.npz"], "cannot write 'absent/out.npz'"),
        (["--device", "cdua"], "did you mean 'cuda'"),
        (["--threads", "0"], "thread count"),
        (["--seed", "x"], "argument --seed"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(shell, words, message):
    save_echo("x", "y")
    error = shell.error("run", "model.sdg", "--save", "out.npz", *words)
    assert (message in error, error.count("\n")) == (True, 1), error
    assert [path.name for path in Path().iterdir()] == ["model.sdg"]


class MakesFolder:
    def __reduce__(self):
        return Path.mkdir, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "not a .npy or .npz file"),
        (pickle.dumps(MakesFolder()), "not a .npy or .npz file"),
        (as_bytes(np.save, np.array([MakesFolder()])), "Object arrays"),
        (as_bytes(np.savez, np.array([MakesFolder()])), "Object arrays"),
        (as_bytes(np.save, TABLE)[:-1], "cut short"),
        (as_bytes(np.savez, TABLE)[:-30], "cut short"),
        (as_bytes(np.savez, TABLE, TABLE), "holds ['arr_0', 'arr_1']"),
        (as_bytes(np.save, np.zeros(2, "V2")), "cannot hold bfloat16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_never_unpickled(shell, contents, message):
    save_echo("x")
    Path("bad.npy").write_bytes(contents)
    error = shell.error("run", "model.sdg", "-i", "x=bad.npy")
    assert ("'bad.npy'" in error, message in error) == (True, True), error
    assert not Path("unpickled").exists()
