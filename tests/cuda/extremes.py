"""Calls with extreme values, made from an op's record, and the rules for comparing their results.

These results are unspecified, or depend on the order of the arithmetic, and are not compared:

- Subnormal floats, which CuPy flushes to 0. None is planted, and a subnormal result may be 0.
- The cast to an integer of a float that is NaN or out of range.
- The sign of a zero, except in an op that moves data or is elementwise on real numbers. Of 0 and
  -0, a commutative op such as `maximum` may give either. SciPy's special functions promise no sign.
- Which parts of a complex result are infinite and which NaN, unless the op only moves data.
- In an elementwise op that rounds, what would change with the last bits of an input.
"""

import ml_dtypes
import numpy as np

from sdops.core import dtypes
from sdops.registry.catalog import find_op
from sdops.registry.traits import Trait
from tests.cuda.support import on_cpu
from tests.ops.case import TOLERANCES, Call, Maker

# Roots, poles, the ends of domains, and where `exp` overflows or loses its precision.
LANDMARKS = [0.5, 1, 2, 2.5, 30, 95, 800, 1e-4]


def extremes(dtype):
    """Returns lists of a dtype's extreme values. Each list is planted on its own."""
    if dtype.kind == "b":
        return [[False], [True]]
    if dtypes.is_integer(dtype):
        limits = np.iinfo(dtype)
        # In 64 bits these are past 2^53, and in 32 bits past 2^24, where floats skip integers.
        large = limits.max // 5 | 1
        return [[limits.max, limits.min], [large, large + 1], [-large if limits.min else 0]]
    # The square of this overflows, but a short sum of its multiples does not.
    huge = float(ml_dtypes.finfo(dtype).max) ** 0.75
    return [[-0.0, 0.0, -0.0], [np.inf], [-np.inf], [np.nan, np.nan], [huge], [-1 / huge]]


class PlantingMaker(Maker):
    """Makes a record's usual arrays, with the given values at random places in each."""

    def __init__(self, dtype, values):
        super().__init__(dtype)
        self.values = np.array(values, self.dtype)
        self.places = np.random.default_rng(1)

    def __call__(self, *shape, **bounds):
        return self.plant(super().__call__(*shape, **bounds))

    def plant(self, array):
        if array.dtype != self.dtype:
            return array
        array = array.copy()
        places = self.places.permutation(array.size)[: self.values.size]
        array.put(places, self.values[: places.size])
        return array


def every_extreme(dtype):
    """Returns a vector of all the extreme values of a dtype, and some ordinary ones."""
    values = [value for group in extremes(dtype) for value in group]
    if dtypes.is_integer(dtype):
        bits = 8 * dtype.itemsize
        values += [0, 1, 2, 7, bits - 1, bits, bits + 1, *([-1, -7] if dtype.kind == "i" else [])]
    elif dtype.kind != "b":
        limits = ml_dtypes.finfo(dtype)
        values += [*LANDMARKS, float(limits.max), 8 * float(limits.tiny), float(limits.eps) ** 1.5]
        values += [-value for value in values]
    # Unlike numbers, their texts tell 0 from -0, and one NaN equals another.
    vector = np.array(list({str(value): value for value in values}.values()), dtype)
    if dtype.kind != "c":
        return vector
    parts = np.array([0, -0.5, 2, 1e-10, -95, 800, np.inf, np.nan])
    plane = np.empty((vector.size, parts.size), dtype)
    plane.real, plane.imag = vector.real[:, None], parts
    return plane.ravel()


def elementwise_calls(sample, dtype):
    """Yields the sample with every combination of extremes, and then with some 0-d ones."""
    varied = [
        position
        for position, value in enumerate(sample.inputs)
        if isinstance(value, np.ndarray) and value.dtype == dtype
    ]

    def call_with(columns):
        shape = columns[0].shape
        inputs = list(sample.map(lambda array: np.resize(array, shape)).inputs)
        for position, column in zip(varied, columns, strict=True):
            inputs[position] = column
        return Call(*inputs, **sample.arguments)

    if not varied:
        return
    vector = every_extreme(dtype)
    # One bad divisor or exponent fails a whole call, so there are also calls without any.
    fewer = [vector[vector != 0], vector[vector > 0]] if dtypes.is_integer(dtype) else []
    rng = np.random.default_rng(0)
    for last in (vector, *fewer):
        axes = [*[vector] * (len(varied) - 1), last]
        places = np.indices([axis.size for axis in axes], sparse=True)
        if np.prod([axis.size for axis in axes]) > 40_000:
            places = [rng.integers(axis.size, size=40_000) for axis in axes]
        places = np.broadcast_arrays(*places)
        yield call_with([axis[at.ravel()] for axis, at in zip(axes, places, strict=True)])
    for first, *_ in extremes(dtype):
        yield call_with([np.array(first, dtype)] * len(varied))


def planted_samples(case, dtype, values):
    """Returns those of an op's samples in which the values could be planted.

    They go in as the arrays are made, so that a sample that sorts one, say, stays valid. Only if a
    record makes no array at random do they go into its finished inputs.
    """
    usual, maker = list(case.samples(Maker(dtype))), PlantingMaker(dtype, values)

    def changed(calls):
        pairs = zip(calls, usual, strict=True)
        return [call for call, before in pairs if contents(call) != contents(before)]

    def contents(call):
        return [array.tobytes() for array in call.arrays()]

    with np.errstate(all="ignore"):
        return changed(case.samples(maker)) or changed(call.map(maker.plant) for call in usual)


def extreme_calls(case, dtype_name):
    """Yields calls of an op that have extreme values in them. Some may be errors."""
    dtype = dtypes.as_dtype(dtype_name)
    if dtype == dtypes.STRING:  # It has no extremes, and stays on the host.
        return
    if Trait.ELEMENTWISE in find_op(case.op).traits:
        samples = [s for s in case.samples(Maker(dtype)) if all(x.size for x in s.arrays())]
        for sample in {repr(each.arguments): each for each in reversed(samples)}.values():
            yield from elementwise_calls(sample, dtype)
        return
    groups = extremes(dtype)
    for turn, values in enumerate(groups):
        for position, call in enumerate(planted_samples(case, dtype, values)):
            # A large sample is slow to emulate, so it gets only one of the lists.
            if position % len(groups) == turn or all(x.size <= 1000 for x in call.arrays()):
                yield call


def sensitivity(op, call):
    """Returns how far an elementwise result moves when an input changes in its last bits."""
    wide = call.map(lambda array: array.astype(dtypes.working_dtype(array.dtype)))

    def result(array, steps):
        smaller = np.asarray(array * (1 - steps * np.finfo(array.dtype).eps))
        moved = wide.map(lambda each: smaller if each is array else each)
        return on_cpu(op, *moved.inputs, **moved.arguments)[0]

    largest = 0
    for array in (each for each in wide.arrays() if each.dtype.kind in "fc"):
        # The input itself is left out, so that a jump there excuses nothing.
        first, *rest = (result(array, steps) for steps in range(1, 8))
        largest = np.fmax(largest, np.max([abs(each - first) for each in rest], axis=0))
    return np.where(np.isfinite(largest), largest, 0)


def differences(case, call, got, want):
    """Returns a mask of the elements in which a result on cuda is not the CPU's."""
    traits = find_op(case.op).traits
    is_elementwise, moves = Trait.ELEMENTWISE in traits, Trait.MOVES in traits
    if want.dtype.name not in TOLERANCES:
        wrong = got != want
        if (
            is_elementwise
            and dtypes.is_integer(want.dtype)
            and call.inputs[0].dtype.kind not in "biu"
        ):
            whole, limits = np.trunc(call.inputs[0].real.astype("float64")), np.iinfo(want.dtype)
            wrong &= (whole >= limits.min) & (whole < float(limits.max + 1))
        return wrong

    is_complex, tiny = want.dtype.kind == "c", float(ml_dtypes.finfo(want.dtype).tiny)
    tolerance = 0 if moves else 4 * max(case.tolerance, 1) * TOLERANCES[want.dtype.name]
    got, want = (x.astype("complex128" if is_complex else "float64") for x in (got, want))
    finite = np.isfinite(want)
    # A sum is only as accurate as its largest term, which the largest result stands for.
    scale = abs(want) if is_elementwise else abs(want[finite]).max(initial=1)
    close = finite & (abs(got - want) <= tolerance * scale + (0 if moves else tiny))
    if find_op(case.op).family == "scatter" and np.shape(old := call.inputs[0]) == want.shape:
        # An update may cancel a huge old value. The order of the sum then decides what is left.
        old = np.asarray(old)
        if old.dtype.name in TOLERANCES:
            last_bit = np.finfo(dtypes.working_dtype(old.dtype)).eps * abs(old.astype(want.dtype))
            close |= finite & np.isfinite(last_bit) & (abs(got - want) <= last_bit)
    wrong = ~(close | (got == want) | (np.isnan(got) & np.isnan(want)))
    if is_complex and not moves:
        wrong &= finite | np.isfinite(got)
    if is_elementwise and case.tolerance and wrong.any():
        wrong &= ~(abs(got - want) <= 2 * sensitivity(case.op, call))
    is_real = all(x.dtype.kind != "c" for x in (*call.arrays(), want))
    if moves or (is_elementwise and is_real and find_op(case.op).family != "special"):
        signed = (want == 0) & (got == 0)
        if Trait.COMMUTATIVE in traits:
            signed &= (call.inputs[0] != 0) | (call.inputs[1] != 0)
        wrong |= signed & (np.signbit(got.real) != np.signbit(want.real))
    return wrong
