import numpy as np

from tests.ops.case import Call, Case

X = np.float32([1, 5, 3])
DTYPES = ("float32", "float64")


def samples(make):
    yield Call(make(2, 3), make(2, 3), make(2, 3))
    yield from (Call(make(2)), Call(make(0), make(0)))


def backward_case(name, shares):
    """`shares` takes the stacked arrays, and gives the part of the gradient that each gets."""

    def reference(*arrays, grad):
        return list((shares(np.stack(arrays)) * grad).astype(grad.dtype))

    return Case(
        f"{name}_bp",
        reference,
        lambda make: [Call(*x.inputs, grad=make(*x.inputs[0].shape)) for x in samples(make)],
        numbered=[(Call(X, X[::-1], X, i_args=[]), tuple(reference(X, X[::-1], grad=X)))],
        errors=[(Call(X, X, grad=X[:2]), "the forward result and of grad must match")],
        dtypes=DTYPES,
        tolerance=1,
        gradient_of=name,
    )


def is_first_maximum(stacked):
    return np.array([stacked.argmax(0) == at for at in range(len(stacked))])


ERRORS = [(Call(X, X[:1]), "the shapes of the arrays must match")]
CASES = [
    Case("mergeavg", lambda *x: np.mean(x, 0), samples, ERRORS, dtypes=DTYPES, tolerance=1),
    Case("mergemax", lambda *x: np.max(x, 0), samples, ERRORS, dtypes=(*DTYPES, "int32")),
    backward_case("mergeadd", np.ones_like),
    backward_case("mergeavg", lambda stacked: np.ones_like(stacked) / len(stacked)),
    backward_case("mergemax", is_first_maximum),
]
