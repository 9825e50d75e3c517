import numpy as np
from scipy import special

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double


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
    return Case(
        op,
        reference,
        scan_samples,
        tolerance=1,
        numbered=[(Call(x, i_args=[1, 0, 1]), Call(x, 1, exclusive=True))],
        errors=[(Call(x, 2), "axis 2 is out of range"), (Call(x, [0, 1]), "axis must be a scalar")],
    )


CASES = [
    scan_case("cumsum", np.sum),
    scan_case("cumprod", np.prod),
    scan_case("cumlogsumexp", lambda x: special.logsumexp(np.append(x, -np.inf))),
]
