import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call
from tests.ops.cases.random.random import each_shape, everywhere, extreme_scales, sampler
from tests.random import specification_of_transforms as specification

PLACE = {"seed": 5, "offset": 1}


def location_and_scale_samples(make):
    yield from each_shape(make.array(0.5), make.array(2))
    yield from everywhere([2], make(3, 1), make(5, low=0.1))
    yield Call([9], dtype=make.dtype, **PLACE)
    yield Call([9], 0.3, 1.7, dtype=make.dtype, **PLACE)
    yield Call([], make(70), make(70, low=0.1), **PLACE)
    yield Call([4], make(0), make(1, low=0.1), **PLACE)
    places = make.array([[0], [-95], [-730], [dtypes.finfo(make.dtype).max], [-np.inf], [np.nan]])
    yield Call([2], places, extreme_scales(make), **PLACE)
    yield Call([3], np.array([0.1, 3]), np.array([0.7, 1]), dtype=make.dtype, **PLACE)


def scale_errors(name, *before):
    return [
        (Call(shape, *before, scale), f"{name} must be at least 0, got {bad}{where}$")
        for bad in (-1.0, -np.inf)
        for scale, where in [(bad, ""), ([1.0] * 70 + [bad], rf" at {name}\[70\]")]
        for shape in ([2], [0])
    ]


def one_parameter_samples(lowest):
    def samples(make):
        yield from each_shape(make.array(2.5))
        yield from everywhere([2], make(3, 5, low=0.5))
        yield Call([9], 0.7, dtype=make.dtype, **PLACE)
        yield Call([4], make(0), **PLACE)
        yield Call([9], extreme_scales(make)[lowest:], **PLACE)
        yield Call([30], make.array([0.002, 0.02, 1000]), **PLACE)

    return samples


def geometric_samples(make):
    info = dtypes.finfo(make.dtype)
    yield from each_shape(make.array(0.25))
    yield from everywhere([2], make(3, 5, low=0.01, high=1))
    yield Call([9], 0.1, **PLACE)
    yield Call([4], make(0), **PLACE)
    chances = make.array([info.smallest_subnormal, 1e-7, 0.29, 0.3, 1 - info.epsneg, 1])
    for dtype in ("int32", "int64"):
        yield Call([9], chances, dtype=dtype, **PLACE)
        yield Call([9], np.array([2.0**-31, 2.0**-63]), dtype=dtype, **PLACE)


def integer_samples(make):
    info, dtype = np.iinfo(make.dtype), make.dtype
    yield from each_shape(make.array(3), make.array(100), dtype=dtype)
    yield from everywhere([2], make(3, 1, low=-9, high=9), make(5, low=9, high=99), dtype=dtype)
    yield Call([4], make(0), make(0), dtype=dtype, **PLACE)
    bounds = [(info.min, info.max), (info.max, info.max), (0, info.max // 3), (0, info.max >> 20)]
    yield Call([21], *np.array(bounds, dtype).T, dtype=dtype, **PLACE)
    for low, high in bounds:
        yield Call([21], low, high, dtype=dtype, **PLACE)


def case(op, samples, errors, parameters=(), allowed=dtypes.FLOATS):
    return sampler(op, samples, errors, (), allowed, parameters, module=specification)


CASES = [
    *(
        case(op, location_and_scale_samples, scale_errors(name, 0.0))
        for op, name in [
            ("random_lognormal", "sigma"),
            ("random_laplace", "scale"),
            ("random_gumbel", "scale"),
            ("random_logistic", "scale"),
        ]
    ),
    case("random_weibull", one_parameter_samples(0), scale_errors("a"), [2.0]),
    case(
        "random_student_t",
        one_parameter_samples(1),
        [
            (Call([2], 0.0), "df must be positive, got 0.0"),
            (Call([2], [1.0] * 70 + [-1.0]), r"df must be positive, got -1.0 at df\[70\]"),
            (Call([2], np.array(1e-60), dtype="float32"), "positive in float32, got 1e-60"),
        ],
        [2.0],
    ),
    case(
        "random_geometric",
        geometric_samples,
        [
            *(
                (Call([2], p), rf"p must be in \(0, 1\], got {bad}")
                for bad in (0.0, 1.5, np.nan)
                for p in (bad, [0.5] * 70 + [bad])
            ),
            (Call([2], 0.5, dtype="uint8"), "dtype must be int32 or int64, got uint8"),
        ],
        [0.5],
    ),
    case(
        "random_integers",
        integer_samples,
        [
            (Call([2], 5, 4), "low must not exceed high, got 5 and 4"),
            (Call([2], [0] * 70 + [9], 8), "low must not exceed high, got 9 and 8"),
            (Call([2], 2**63, 1, dtype="uint64"), "got 9223372036854775808 and 1"),
            (Call([2], 0, 300, dtype="int8"), "'high'.*300"),
            (Call([2], np.int8(0), 3), "low must be int64, got int8"),
            (Call([2], 0.0, 1.0), "0.0 cannot be held as int64"),
        ],
        [np.int64(0), np.int64(9)],
        dtypes.INTEGERS,
    ),
]
