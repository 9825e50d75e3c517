import numpy as np
import pytest

import sdops


@sdops.declare(i_args=["count"], d_args=["dtype"])
def cli_fill(value: sdops.Spec, *, count: int, dtype: np.dtype = "int8") -> sdops.Spec:
    return sdops.Spec([count], dtype)


@cli_fill.body
def _fill(value, *, count, dtype):
    return np.full(count, value, dtype)


@pytest.mark.parametrize(
    "words",
    [
        ["-3", "count=2", "dtype=int16"],
        ["dtype=int16", "value=-3", "count=2"],
        ["--threads", "1", "-3e0", "--device", "cpu", "i_args=[2]", "d_args=[int16]"],
        ["value.npy", "count=2", "d_args=[8]"],
        ["value=value.npy", "count=2", "dtype='int16'"],
    ],
)
def test_values_go_by_position_name_or_number(shell, words):
    np.save("value.npy", -3)
    assert shell.output("exec", "cli_fill", *words) == "output: int16[2]\n[-3, -3]\n"


def test_results_are_saved_under_the_names_of_the_outputs(shell):
    shell.output("exec", "toy_pair", "4", "--save", "pair.npz")
    shell.output("exec", "toy_parts", "4", "count=2", "--save", "parts.npz")
    with np.load("pair.npz") as pair, np.load("parts.npz") as parts:
        assert {**pair, **parts} == {"doubled": 8, "negated": -4, "parts_0": 5, "parts_1": 5}


def test_the_seed_option_is_the_ops_seed(shell):
    assert shell.output("exec", "toy_seed", "--seed", "7") == "output: int64[]\n7\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["toy_ad"], "did you mean 'toy_add'"),
        (["toy_add", "1"], "toy_add: missing input 'y'"),
        (["cli_fill", "1", "count=two"], "argument 'count': expected an integer, got 'two'"),
        (["toy_seed", "seed=1", "--seed", "2"], "'seed' is given twice"),
        (["toy_seed", "--sead", "2"], "unrecognized arguments: --sead"),
        ([], "required: OP; see 'sdops exec --help'"),
    ],
)
def test_mistakes(shell, words, message):
    assert message in shell.error("exec", *words)


def test_an_integer_is_the_shape_of_a_vector(shell):
    integer, vector = (
        shell.output("exec", "random_normal", x, "--seed", "7") for x in ("3", "[3]")
    )
    assert integer == vector
    assert integer.startswith("output: float32[3]\n")
