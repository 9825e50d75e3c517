import numpy as np
from scipy import special

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double

CUBE = np.arange(1, 13, dtype=np.float32).reshape(2, 3, 2)


def scan_samples(make):
    for exclusive in (False, True):
        for reverse in (False, True):
            x = make(2, 5, 3, low=0, high=2)
            yield Call(x, np.array(-2), exclusive=exclusive, reverse=reverse)
    yield from (Call(make(length, low=0, high=1), np.array(0)) for length in (1, 2, 7, 8, 13, 24))
    yield from (Call(make(2, 3), reverse=True), Call(make()), Call(make(0, 2), np.array(0)))
    if make.is_float:
        yield Call(make.array([-np.inf, -np.inf, -896, 1, 896, np.nan, 1]))


def scan_case(op, reduce):
    def reference(x, axis=None, exclusive=False, reverse=False):
        def running(line):
            line = line[::-1] if reverse else line
            totals = [reduce(line[: end + (not exclusive)]) for end in range(len(line))]
            return np.array(totals[::-1] if reverse else totals)

        def whole(x):
            if axis is None or not x.size:
                return running(x.ravel()).reshape(x.shape)
            return np.apply_along_axis(running, int(axis), x)

        return in_double(whole)(x)

    x = X + 2
    rows = reference(CUBE.transpose(1, 0, 2).reshape(3, 4), 1, reverse=True)
    as_one = rows.reshape(3, 2, 2).transpose(1, 0, 2)
    several = [
        (Call(CUBE, i_args=[0, 1, -1, 0]), as_one),
        (Call(CUBE, [0, 2], i_args=[0, 1]), as_one),
    ]
    return Case(
        op,
        reference,
        scan_samples,
        tolerance=1,
        numbered=[
            (Call(x, i_args=[1, 0, 1]), Call(x, 1, exclusive=True)),
            *(several if op != "cumlogsumexp" else []),
        ],
        errors=[(Call(x, 2), "axis 2 is out of range"), (Call(x, [0, 1]), "axis must be a scalar")],
    )


def scan_bp_case(name, accumulate):
    def reference(x, grad, axis=None, exclusive=False, reverse=False):
        def scan(x):
            line, along = (x.ravel(), 0) if axis is None else (x, int(axis))
            line = np.flip(line, along) if reverse else line
            if exclusive:
                line = np.delete(np.insert(line, 0, accumulate.identity, along), -1, along)
            totals = accumulate.accumulate(line, along)
            return [(np.flip(totals, along) if reverse else totals).reshape(x.shape)]

        return by_complex_steps(scan, [x], [grad])

    def samples(make):
        yield Call(make.array([[2, 0, 3, 0], [1, 2, 3, 0.5]]), make(2, 4), np.array(-1))
        yield Call(make(2, 3), make(2, 3), exclusive=True, reverse=True)
        yield Call(make(0), make(0))

    x = CUBE / 4
    return Case(
        f"{name}_bp",
        reference,
        samples,
        numbered=[
            (Call(x, x, i_args=[1, 0, 2]), Call(x, x, 2, exclusive=True)),
            (Call(x, x, i_args=[0, 1, 0, 1, 2]), Call(x, x, reverse=True)),
            (Call(x, np.array(1), x, i_args=[0, 0]), (*reference(x, x, 1), np.array(1))),
        ],
        errors=[(Call(x, x[0]), "the forward result and of grad must match")],
        dtypes=("float32", "float64"),
        tolerance=4,
        gradient_of=name,
    )


CASES = [
    scan_case("cumsum", np.sum),
    scan_case("cumprod", np.prod),
    scan_case("cumlogsumexp", lambda x: special.logsumexp(np.append(x, -np.inf))),
    scan_bp_case("cumsum", np.add),
    scan_bp_case("cumprod", np.multiply),
]
