import numpy as np

from tests.ops.case import Call, Case

X = np.zeros((2, 3), np.float32)

CASES = [
    Case(
        "Assert",
        lambda *inputs, **arguments: (),
        lambda make: [Call(np.array([True, True]), make(2)), Call(np.zeros(0, bool)), Call(True)],
        [
            (Call([True, False]), "assertion failed$"),
            (Call(False, X, 7, message="x {} is", summarize=2), r"x \[0.0 0.0 \.\.\.\] is \[7\]$"),
            (Call(False, [1, 2, 3, 4], message="{} {}", summarize=-1), r": \[1 2 3 4\] {}$"),
            (Call(1), "condition must be bool"),
        ],
        dtypes=["float32", "int32"],
    ),
    Case(
        "ensure_shape",
        lambda x, shape: x,
        lambda make: [Call(make(2, 3), shape=(-1, 3)), Call(make(0), shape=(0,))],
        [(Call(X, shape=(-1, 2)), r"shape \[\?, 2\], got \[2, 3\]"), (Call(X, shape=()), "shape")],
    ),
    # Given arrays, which stand for frozen variables. test_control.py has real ones.
    Case(
        "read_variable",
        lambda variable: variable,
        lambda make: [Call(make(2, 3)), Call(make(0))],
        [(Call(object()), "expected an array of")],
    ),
    Case(
        "assign_variable",
        lambda variable, value: value,
        lambda make: [Call(make(2, 3), make(2, 3)), Call(make(2), make(0))],
        [(Call(X, X.astype(int)), "one dtype")],
    ),
    Case(
        "is_variable_set",
        lambda variable: np.True_,
        lambda make: [Call(make(2)), Call(make(0))],
        [(Call(), "missing input")],
    ),
]
