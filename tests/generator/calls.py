"""Calls of a Generator's methods, as source text in which `r` is the Generator."""

import warnings
from collections import deque
from fractions import Fraction

import numpy as np

# One call of each method, on each path that draws differently. Their results are pinned.
ORDINARY = """
binomial([5, 500], 0.3, (9, 2)) | negative_binomial(2.5, 0.3, 9)
multinomial(50, [0.2, 0.5, 0.3], 4) | random(9) | random(9, "float32") | uniform(-1, [2, 3], (4, 2))
integers(1000, size=9) | integers(-2**63, 2**63, 9) | integers([1, 2], 200, (9, 2), "uint8", True)
integers(2, size=9, dtype=bool) | normal([[1], [2]], 3, (4, 2, 5)) | standard_normal(9)
lognormal(1, 0.5, 9) | exponential(3, 9) | standard_exponential(9, "float32")
gamma([0.3, 4], 3, (9, 2)) | gamma([0, 2, 2], [1, 3, 1e-310]) | standard_gamma(2.5, 9, "float32")
beta(2, [0.5, 3], (9, 2)) | beta([2, 1e20], 1e19) | dirichlet([1, 2, 3], 4)
dirichlet([1, 0, 3], 4) | dirichlet([1e20, 3e20], 4) | chisquare(3, 9) | standard_t(3, 9)
laplace(1, 2, 9) | gumbel(1, 2, 9) | logistic(1, 2, 9) | weibull(1.5, 9) | poisson(4, 9)
poisson(1009, 9) | poisson(1010, 9) | poisson([4, 400], (9, 2)) | geometric(0.1, 9)
choice(1000, 9) | choice(40, 10, False) | choice(39, 10, False) | choice(4, 9, p=[0.1, 0.2, 0, 0.7])
choice(5, 3, False, [0.1, 0.2, 0, 0.4, 0.3]) | choice(np.arange(12).reshape(3, 4), (2, 2), axis=1)
permutation(9) | permutation(np.arange(12).reshape(3, 4), 1) | permutation(np.arange(9.0))
normal() | gamma(2.5) | integers(1000) | poisson(1e6) | choice([4, 5, 6], p=[0.2, 0.3, 0.5])
"""
# NumPy is the oracle for these: for the type, dtype and shape of a result, or the kind of error.
FORMS = """
binomial(3, 0.5) | binomial(3.7, 0.5) | binomial([3.7], 0.5) | binomial(np.array([3.7]), 0.5)
binomial(np.float64(3), 0.5) | binomial(np.array(3), 0.5) | binomial(np.uint64([3]), 0.5)
binomial(np.int32([3]), [[0.5]], (2, 3)) | binomial(np.array([True]), 0.5) | binomial(-1, 0.5)
binomial([-1], 0.5) | binomial(3, nan) | binomial(3, [1.5]) | binomial(2**63, 0.5)
binomial([2**63], 0.5) | binomial([], 0.5) | binomial([1, 2], 0.5, 3) | negative_binomial(1, 0.5)
negative_binomial([1, 2], [[0.5]]) | negative_binomial(0, 0.5) | negative_binomial(1, 0)
negative_binomial(nan, 0.5) | negative_binomial(inf, 0.5) | negative_binomial(1, 1e-18)
multinomial(5, [0.5, 0.1]) | multinomial(5, [0.9, 0.9], ()) | multinomial(5.5, [0.5, 0.5], (2, 0))
multinomial(5, [0.5, 0.6, 0]) | multinomial(5, [0.5, 1.1]) | multinomial(5, [nan, 1])
multinomial(5, []) | multinomial(5, 1.0) | multinomial(-1, [1])
multinomial([5, 6], [0.5, 0.5], (3, 2)) | multinomial([5, 6], [0.5, 0.5], 3)
multinomial([[5], [6]], [[0.5, 0.5]] * 3) | multinomial([[5], [6]], [0.5, 0.5], (2, 3))
multinomial(5, [[0.5, 0.5]], 3) | random() | random(()) | random(0) | random((2, 0))
random(np.int8(2)) | random(np.array([2, 3])) | random(dtype="f4") | random(dtype=None)
random(2.0) | random(True) | random(-1) | random([2, -1]) | random(dtype="f2") | random(dtype=">f8")
random(dtype="nothing") | random(out=np.empty(())) | random(out=np.empty((2, 3), order="F"))
random(3, out=np.empty(3)) | random(3, out=np.empty(4)) | random(out=np.empty(6)[::2])
random(out=np.empty(3, "f4")) | random(out=[1.0]) | random(out=np.broadcast_to(1.0, 1))
standard_normal(out=np.empty(3, "f4"), dtype="f4") | standard_exponential(method="inv")
standard_exponential(out=np.empty((0, 2))) | uniform() | uniform(2, 1) | uniform([0, 2], 1)
uniform(0, inf) | uniform(0, nan) | uniform(-1e308, [1e308]) | uniform("1", 2) | uniform(None)
uniform(1j) | uniform([0, 0], [1, 1, 1]) | normal(np.array(1.0)) | normal(np.float32(1), np.int8(2))
normal(True) | normal([]) | normal([1]) | normal(np.float32([1, 2]), [[1], [2]]) | normal(range(3))
normal(Fraction(1, 3)) | normal([1, 2], 1, 3) | normal([[1], [2]], 1, 2) | normal([1], 1, ())
normal([1], 1, 0) | normal([1, 2], [1, 2, 3]) | normal([[1], [2]], [1, 2, 3], (5, 2, 3))
normal(0, -1) | normal(0, -1, 0) | normal(0, [1, -1]) | normal(np.array([1j])) | normal(10**400)
normal([[1], [1, 2]]) | lognormal(0, -1) | exponential(-1) | laplace(0, -1) | gumbel(0, [-1])
logistic(0, -1) | weibull(-1) | lognormal() | exponential() | laplace() | gumbel() | logistic()
weibull([1, 2]) | standard_t([1, 2]) | standard_t(0) | chisquare(0) | chisquare([1, -1])
chisquare(2) | chisquare([1, 2], (3, 2)) | integers(3, dtype=int) | integers(2, dtype=bool)
integers(2, dtype=np.bool_) | integers(3, dtype="u1") | integers(3, size=2, dtype=int)
integers(3, size=()) | integers(np.array(3)) | integers([3]) | integers(0) | integers(5, 5)
integers([1, 5], 5) | integers(6, 5, endpoint=True) | integers([]) | integers(0, size=0)
integers([0, 0], size=(0, 2)) | integers(2**63) | integers(2**63 + 1) | integers(2**64, dtype="u8")
integers([2**64], dtype="u8") | integers([2**63]) | integers([2**63 + 1])
integers(np.array([256]), dtype="u1") | integers(np.array([257]), dtype="u1")
integers(0, dtype="u1") | integers(np.uint8([0])) | integers(-1, 3, dtype="u1")
integers(3, dtype=bool) | integers(3, dtype=float) | integers(3, dtype=None) | integers(nan)
integers([nan]) | integers(inf) | integers(None) | integers([1, 2], size=3)
integers([1, 2], [4, 5, 6]) | integers(256, dtype="u1", endpoint=True) | gamma(-1) | gamma(1, -1)
gamma([1, -1]) | gamma([1, 2], 1, 3) | gamma(0, 1, 2) | gamma(0, 1, ()) | gamma([0, 1], [1, 2, 3])
gamma(-1, 1, 0) | standard_gamma(2, dtype="f4") | standard_gamma(-1)
standard_gamma([2.0], dtype="f4") | standard_gamma([2, 0], out=np.empty((3, 2)))
standard_gamma([2, 3], out=np.empty(3)) | standard_gamma(2, out=np.empty((3, 2), order="F"))
standard_gamma([0.0], dtype="f4") | beta(1, 2) | beta(0, 1) | beta(1, [-1])
beta([nan, 1], [1, 2, 3]) | dirichlet([1, 2]) | dirichlet([1, 2], ()) | dirichlet([1, 2], (3, 0))
dirichlet([]) | dirichlet(1) | dirichlet([[1, 2]]) | dirichlet([-1, 1]) | poisson() | poisson(nan)
poisson(-1, 0) | poisson([1, -1]) | poisson(1e19) | poisson(inf) | poisson(9.223372006484771e18)
poisson(1e6, ()) | poisson(1e6, 0) | geometric(0.5) | geometric(0) | geometric(1.5)
geometric([nan]) | geometric([0.5], (2, 3)) | multivariate_normal([0, 1], np.eye(2))
multivariate_normal([0, 1], np.eye(2), (3, 0))
multivariate_normal([0, 1], np.eye(2), 3, method="eigh")
multivariate_normal([0], [[1]], method="lu") | multivariate_normal([0], [[1]], check_valid="no")
multivariate_normal(0, 1) | multivariate_normal([0], [1]) | multivariate_normal([0], np.eye(2))
multivariate_normal([1j], [[1]]) | multivariate_normal([0], [[nan]])
multivariate_normal([0], [[-1]]) | multivariate_normal([0], [[-1]], method="eigh")
multivariate_normal([0], [[-1]], check_valid="raise")
multivariate_normal([0], [[-1]], None, "ignore") | multivariate_normal([0], [[-1e-6]], tol=1e-3)
multivariate_normal([0], [[0]], method="cholesky")
multivariate_normal([0, 0], [[1, 0.9], [0, 1]], check_valid="raise") | choice(5)
choice(np.int8(5)) | choice([1, 2]) | choice(["a", "b"]) | choice(["a", "b"], 3) | choice(5, ())
choice([1, 2], ()) | choice([{}, {}]) | choice([{}, {}], ()) | choice(0) | choice(0, 0)
choice(-1, 0) | choice([], 0) | choice([]) | choice(5.0) | choice("abc") | choice({1, 2})
choice(5, 6, False) | choice(0, 0, False) | choice(2, replace=False) | choice(2**62, 2, False)
choice(2**63) | choice(2**64) | choice(np.ones((2, 3))) | choice(np.ones((2, 3)), axis=-1)
choice(np.ones((2, 3)), (4, 5), axis=1) | choice(np.ones((2, 3)), (), axis=1)
choice([1, 2], axis=1) | choice(5, axis=1) | choice(2, -1) | choice(2, p=[0.5, 0.5])
choice(2, p=[0.5, 0.4]) | choice(2, p=[1]) | choice(2, p=[[0.5, 0.5]]) | choice(2, p=[-1, 2])
choice(2, p=[nan, 1]) | choice(2, p=[inf, 0]) | choice(2, p=1) | choice(0, 0, p=[])
choice(2, p=np.float32([0.5, 0.5001])) | choice(2, 2, False, [1, 0]) | choice(2, 0, False, [1, 0])
choice(2, None, False, [0.5, 0.5]) | choice(9, (2, 2), False, shuffle=False)
choice(2, 0, p=[1, 0]) | permutation(np.int8(3)) | permutation(0) | permutation(-1)
permutation(3, 1) | permutation(3.0) | permutation("abc") | permutation([]) | permutation([1, 2], 1)
permutation(["a", "b"]) | permutation(np.ones((2, 0))) | permutation(np.ones((0, 2)), 1)
permutation(np.ones(3, ">i4")) | permutation(np.zeros(3, "M8[s]")) | shuffle([]) | shuffle(())
shuffle(3) | shuffle((1, 2)) | shuffle("ab") | shuffle([1, 2], 1) | shuffle(np.array(1))
shuffle(np.ones(2), 1) | shuffle(np.broadcast_to(1, 2)) | shuffle(deque([1, 2])) | spawn(0)
spawn(-1)
"""
# For these, chance plays no part, so NumPy gives the values too.
CERTAIN = """
binomial([0, 7], [[0], [1]]) | binomial(2**63 - 1, 1) | negative_binomial(1.5, 1)
multinomial([[0], [4]], [0, 1, 0], (2, 3)) | multinomial(3, [0, 0]) | uniform(1, 1)
uniform([0, 3], [0, 3]) | normal(nan) | normal(inf) | normal(0, nan) | normal(2, 0, 3)
lognormal(1000) | lognormal(-1000) | lognormal(nan) | lognormal(0, 0) | exponential([0, inf, nan])
laplace(2, [0, nan]) | gumbel(2, [0, nan]) | logistic(2, [0, nan]) | weibull([0, inf, nan])
standard_t([inf, nan]) | gamma(0) | gamma(nan) | gamma(inf) | gamma(1, 0) | gamma(1, inf)
gamma(0, inf) | gamma([[0], [inf], [nan]], [0, 1, inf, nan], (2, 3, 4))
standard_gamma(1e-60, dtype="f4") | standard_gamma(1e60, dtype="f4")
standard_gamma([0, inf, nan], out=np.ones(3)) | chisquare([inf, nan]) | chisquare(5e-324)
beta(nan, 1) | beta([inf, 1, inf], [1, inf, inf]) | beta(1e300, 1e300) | dirichlet([0, 1])
dirichlet([0, 0], 2) | dirichlet([0, 0.01]) | dirichlet([nan, 1]) | dirichlet([inf, 1])
dirichlet([1e300, 1e300]) | poisson(0) | poisson([0, 0]) | geometric(1) | geometric(1e-300)
integers(1.7) | integers([1.5], [2.5]) | integers(5, 5, endpoint=True) | integers(np.array([True]))
integers(2**64 - 1, [2**64], dtype="u8") | integers([127, -128], [128, -127], dtype="i1")
integers(1, 2, 3, bool) | choice(3, 4, p=[0, 1, 0]) | choice(3, 1, False, [0, 0, 1]) | choice(True)
multivariate_normal([1, 2], np.zeros((2, 2)), 3)
"""
_NAMES = {
    "np": np,
    "nan": np.nan,
    "inf": np.inf,
    "Fraction": Fraction,
    "deque": deque,
}


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(" | ")]


def run(call, generator):
    return eval(f"r.{call}", _NAMES | {"r": generator})


def outcome(call, generator):
    """Returns the call's result, or else the error or warning that it raises."""
    with warnings.catch_warnings(action="error"):
        try:
            return run(call, generator)
        except Exception as error:
            return error
