import numpy as np

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double

SIZES = {"a": 2, "b": 3, "c": 4, "d": 1, "e": 2, "z": 0}
EQUATIONS = [
    "ab,bc->ac", "ab,cb", "ba", "abc->", "aa->a", "aba->b", "aaab->ba", "a,b->ba", "ab,ab->ab",
    "ab,ab->", ",a->a", "->", "aebc,adbc->abde", "abc,cde->abde", "ab,bc,ce->ea", "a,a,a->",
    "ab,c,be,e->ac", "az,zb->ab", "za,ab->zb", "abb,ce->ac", "ad,db->ab",
]  # fmt: skip


def einsum_samples(make):
    for equation in EQUATIONS:
        terms = equation.partition("->")[0].split(",")
        arrays = [make(*(SIZES[letter] for letter in term), low=-1, high=2) for term in terms]
        yield Call(*arrays, equation=equation)
    yield Call(make(2, 1, 2, 3), make(4, 3, 2), equation="...ij, ...jk -> ...ik")
    yield Call(make(2, 4, 3), make(3), equation="i...j,j")
    yield Call(make(2, 1), make(3, 2), equation="ij,jk->ik")
    yield Call(make(2, 3), equation="ij->iji")
    yield Call(make(2, 3, 2), equation="i...->i")


def einsum(*arrays, equation):
    if equation == "ij->iji":  # NumPy cannot make a diagonal.
        return np.einsum("ij,ik->ijk", *arrays, np.eye(len(arrays[0]), dtype=arrays[0].dtype))
    return np.einsum("ijk->i" if equation == "i...->i" else equation, *arrays)


def bp_samples(make):
    for call in einsum_samples(make):
        shape = einsum(*(np.zeros(each.shape) for each in call.inputs), **call.arguments).shape
        yield Call(*call.inputs, grad=make(*shape, low=-1, high=1), **call.arguments)


def einsum_bp(*arrays, grad, equation):
    return by_complex_steps(lambda *moved: [einsum(*moved, equation=equation)], arrays, [grad])


CASES = [
    Case(
        "einsum_bp",
        einsum_bp,
        bp_samples,
        tolerance=2,
        gradient_of="einsum",
        errors=[(Call(X, grad=X, equation="ij->ji"), "and of grad must match")],
    ),
    Case(
        "einsum",
        in_double(einsum),
        einsum_samples,
        tolerance=2,
        errors=[
            (Call(X, X, equation="ij,jk->ik"), "'j' has both size 3 and size 2"),
            (Call(X, X.T, equation="...,...->..."), r"'\.\.\.' has both size 2 and size 3"),
            (Call(X, equation="ii"), "diagonal 'i' needs equal sizes, got 2 and 3"),
            (Call(X, equation="ij,jk"), "is for 2 arrays, got 1"),
            (Call(X, equation="ijk"), "'ijk' does not fit array 0, which has rank 2"),
            (Call(X, equation="i"), "'i' does not fit array 0"),
            (Call(X, equation="ij->k"), "'k' only in its result"),
            (Call(X, equation="i..j"), "got 'i..j'"),
        ],
    ),
]
