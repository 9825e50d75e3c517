"""Products, solvers and decompositions."""

from tests.importers.samples import samples
from tests.ops.case import Call


@samples("Einsum")
def einsum(make):
    yield Call([make(2, 1, 2, 3), make(4, 3, 2)], equation="...ij,...jk->...ik")
    yield from (Call([make(2, 3)], equation=each) for each in ("ij->iji", "ij->", "ii->i"))
    yield Call([make(2, 0), make(0, 3)], equation="ij,jk->ki")
    rng = make.rng
    for _ in range(150 if make.dtype == "float32" else 4):
        sizes = dict(zip("abcde", rng.integers(1, 4, 5), strict=True))
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(1, 3))
        ]
        letters = rng.permutation(sorted(set("".join(terms))))
        output = "".join(letters[: rng.integers(len(letters) + 1)])
        arrays = [make(*(sizes[letter] for letter in term), low=0, high=1) for term in terms]
        yield Call(arrays, equation=f"{','.join(terms)}->{output}")


@samples("Cross")
def cross(make):
    yield from (Call(make(*shape), make(*shape)) for shape in [(3,), (2, 4, 3), (0, 3), (2,)])
