"""Calls whose results are pinned in digests.json, each large enough to occupy seven threads.

`python -m tests.random.pinned [NAME...]` prints their digests. One may be added, never changed.
"""

import json
import sys
from pathlib import Path

import numpy as np

import sdops
from sdops.core import dtypes
from tests.kernels.support import digest

PLACE = {"seed": 0x0123456789ABCDEF, "offset": 2**32 - 100_003}
ROWS, WIDTH = 142_861, 7
ALPHA = {"a": 0.886, "b": 0.779, "s": -1.7580993408}


def _pattern(dtype, rows):
    """Multiples of 1/8, which are the same on any machine."""
    return (np.arange(rows * WIDTH) * 37 % 101 / 8 - 6).astype(dtype).reshape(rows, WIDTH)


def _transform_calls(values, rows):
    dtype = values.dtype
    yield "uniform_arrays", "randomuniform", [[rows]], {"low": -values, "high": values}
    yield "normal_arrays", "random_normal", [[rows]], {"loc": values, "scale": 2, "dtype": dtype}
    yield "exponential_arrays", "random_exponential", [[rows]], {"scale": values, "dtype": dtype}
    for name in ("lognormal", "laplace", "gumbel", "logistic"):
        yield name, f"random_{name}", [[rows], np.array(0.5, dtype), values], {}
    for name in ("weibull", "student_t"):
        yield name, f"random_{name}", [[rows], values], {}


def _float_calls(dtype, rows):
    x, shape, keep = _pattern(dtype, rows), [rows, WIDTH], {"keep_prob": 0.7}
    alphas = np.array([0.001, 0.3, 0.99, 1, 2.5, 40, 3e4], dtype)
    yield "normal", "random_normal", [shape], {"mean": 0.1, "stddev": 2.3, "dtype": dtype}
    yield "exponential", "random_exponential", [shape], {"rate": 0.3, "dtype": dtype}
    yield "gamma", "random_gamma", [[rows], alphas, np.array(1.7, dtype)], {}
    yield "log_gamma", "random_log_gamma", [[rows], alphas, np.array(1.7, dtype)], {}
    yield "beta", "random_beta", [[rows], alphas, np.array(0.01, dtype)], {}
    yield "dirichlet", "random_dirichlet", [[rows], alphas], {}
    if dtype.itemsize > 2:
        yield from _transform_calls(alphas, rows)
    yield "multinomial_distinct", "random_multinomial", [x, WIDTH], {"replacement": False}
    yield "multinomial", "random_multinomial", [x, WIDTH], {}
    yield "dropout", "dropout", [x], keep
    yield "dropout_bp", "dropout_bp", [x, x], keep
    yield "dropout_rows", "dropout", [x, [rows, 1]], keep
    yield "alpha_dropout", "alpha_dropout", [x], keep | ALPHA
    yield "alpha_dropout_bp", "alpha_dropout_bp", [x, x], keep | ALPHA


def _count_calls(dtype, rows):
    highest, options = int(np.iinfo(dtype).max), {"dtype": dtype}
    counts = np.array([1, 20, 64, 1000, 1000, highest, highest])
    chances = np.array([0.5, 0.9, 0.5, 0.0319, 0.7, 1e-9, 0.3])
    successes = np.array([0.001, 0.5, 1, 2.5, 40, 40, 1e6])
    shares = np.array([0.3, 0, 1e-8, 0.001, 0.45, 0.1, 0])
    yield "binomial", "random_binomial", [[rows], counts, chances], options
    yield "binomial_one", "random_binomial", [[rows, WIDTH], 50, np.array(0.6)], options
    inputs = [[rows], successes, chances + 0.01]
    yield "negative_binomial", "random_negative_binomial", inputs, options
    yield "multinomial_counts", "random_multinomial_counts", [[rows], highest, shares], options


def calls(dtype, rows=ROWS):
    """A label, op, inputs and arguments. Rows of each result are drawn one after another."""
    dtype, shape = dtypes.as_dtype(dtype), [rows, WIDTH]
    yield "bernoulli", "random_bernoulli", [shape], {"p": 0.3, "dtype": dtype}
    if dtype.kind != "b":
        high = 40.7 if dtype.itemsize <= 2 else 2e9
        rates = np.array([0, 0.3, 4, 31.9, 32, min(high, 1000.3), high])
        yield "uniform", "randomuniform", [shape, 3, 100], {"dtype": dtype}
        yield "poisson_table", "random_poisson", [shape, np.array(40.7)], {"dtype": dtype}
        yield "poisson", "random_poisson", [[rows], rates], {"dtype": dtype}
    if dtype in (np.int32, np.int64):
        yield from _count_calls(dtype, rows)
    if dtype.name in ("uint8", "int32", "int64", "uint64"):
        highs = np.array([np.iinfo(dtype).max // 3**each for each in range(0, 35, 5)], dtype)
        yield "integers", "random_integers", [[rows], 0, highs], {"dtype": dtype}
    if dtype.name in ("int32", "int64"):
        chances = np.array([1e-19, 1e-9, 0.01, 0.29, 0.3, 0.9, 1])
        yield "geometric", "random_geometric", [[rows], chances], {"dtype": dtype}
    if dtypes.is_float(dtype):
        yield from _float_calls(dtype, rows)


def _whole_calls(dtype):
    yield "shuffle", "random_shuffle", [(np.arange(ROWS * 2) % 127).astype(dtype)], {}
    if dtype == np.float32:
        yield (
            "crop",
            "random_crop",
            [np.arange(10**6, dtype=dtype).reshape(-1, 50, 40), [9, 7, 5]],
            {},
        )
    if dtypes.is_float(dtype):
        yield "multinomial_few", "random_multinomial", [_pattern(dtype, ROWS).T, 50], {}
        inputs = [_pattern(dtype, ROWS).T, 300]
        yield "multinomial_distinct_few", "random_multinomial", inputs, {"replacement": False}


DTYPES = dtypes.BOOL + dtypes.REALS


def digests(dtype_name, wanted=lambda name: True):
    dtype = dtypes.as_dtype(dtype_name)
    return {
        name: digest(sdops.execute(op, *inputs, **arguments, **PLACE))[:16]
        for label, op, inputs, arguments in (*calls(dtype), *_whole_calls(dtype))
        if wanted(name := f"{label} {dtype_name}")
    }


def pinned():
    return json.loads(Path(__file__).with_name("digests.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    names, found = sys.argv[1:], {}
    for each in DTYPES:
        found |= digests(each, lambda name: not names or name in names)
    print(json.dumps(found, indent=1, sort_keys=True))
