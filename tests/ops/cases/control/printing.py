import numpy as np

from tests.ops.case import Call, Case

CASES = [
    Case(
        "print_variable",
        reference=lambda x, message="": np.int32(0),
        samples=lambda make: [Call(make(2, 3), message="x"), Call(make(0))],
        numbered=[(Call([1], b_args=[True]), np.int32(0))],
        errors=[(Call([1], message=1), "message")],
        dtypes=("float32",),
    )
]
