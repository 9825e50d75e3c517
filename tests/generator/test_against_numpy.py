"""The Generator takes, gives and refuses what NumPy's does."""

import copy
import inspect
import itertools

import numpy as np
import pytest

import sdops
from sdops.core.errors import shown
from tests.generator.calls import CERTAIN, FORMS, ORDINARY, listed, outcome

METHODS = """
    beta binomial chisquare choice dirichlet exponential gamma geometric gumbel integers laplace
    logistic lognormal multinomial multivariate_normal negative_binomial normal permutation poisson
    random shuffle spawn standard_exponential standard_gamma standard_normal standard_t uniform
    weibull
""".split()  # noqa: SIM905


def test_the_public_methods():
    """Each is a permanent promise."""
    names = [name for name in dir(sdops.Generator) if not name.startswith("_")]
    assert names == sorted([*METHODS, "device"])


@pytest.mark.parametrize("name", METHODS)
def test_parameters_have_numpys_names_and_defaults(name):
    def parameters(generator):
        signature = inspect.signature(getattr(generator, name))
        return [(each.name, each.kind, each.default) for each in signature.parameters.values()]

    try:
        expected = parameters(np.random.default_rng())
    except ValueError:
        pytest.skip("this NumPy has no signatures for its Generator")
    assert parameters(sdops.default_rng()) == expected


def assert_same_form(call):
    got = outcome(call, sdops.default_rng(1))
    with np.errstate(over="ignore"):
        want = outcome(call, np.random.default_rng(1))
    if isinstance(want, Warning):
        assert (type(got), got.args) == (type(want), want.args)
    elif isinstance(want, Exception):
        assert isinstance(got, type(want)) and isinstance(got, sdops.SdopsError), repr(got)
        assert not isinstance(got, sdops.InternalError)
        assert str(got).startswith(call.partition("(")[0] + ": ")
    else:
        assert type(got) is type(want), repr(got)
        if isinstance(want, np.ndarray):
            assert (got.dtype, got.shape, got.flags.writeable) == (want.dtype, want.shape, True)
    return got, want


# These compile kernels for many dtypes and mixes of scalars and arrays.
@pytest.mark.slow
@pytest.mark.parametrize("call", listed(ORDINARY) + listed(FORMS))
def test_results_and_errors_have_numpys_form(call):
    assert_same_form(call)


@pytest.mark.slow
@pytest.mark.parametrize("call", listed(CERTAIN))
def test_edge_values_are_numpys(call):
    got, want = assert_same_form(call)
    assert not isinstance(want, Exception)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gamma([1, -2])", "gamma: shape must be at least 0, got -2.0"),
        ("gamma(1, -0.5)", "gamma: scale must be at least 0, got -0.5"),
        ("binomial(3, 1.5)", "binomial: p must be in [0, 1], got 1.5"),
        ("poisson(nan)", "poisson: lam must be at least 0, got nan"),
        ("integers(5, 5)", "integers: low must be below high"),
        ("normal([1, 2], 1, 3)", "normal: parameters of shape (2,) do not broadcast to size (3,)"),
        ("choice(2, p=[0.5, 0.25])", "choice: p must sum to 1, got 0.75"),
    ],
)
def test_an_error_names_numpys_parameter(call, message):
    assert str(outcome(call, sdops.default_rng(1))) == message


@pytest.mark.parametrize(
    "call", ["random(10**15)", "permutation(10**15)", "choice(10**18, 10**15, False)"]
)
def test_a_vast_request_is_refused_at_once(call):
    error = outcome(call, sdops.default_rng(1))
    assert isinstance(error, MemoryError) and isinstance(error, sdops.SdopsError)


JUNK = [None, -1, 2**70, 10**5000, np.nan, 1j, "x", {}, object(), [[1], [1, 2]], [None], [2**70]]
JUNK += [np.ones(2), np.ones((2, 2), int), np.array(["x"]), np.ones(0), (1,) * 70, (0, 2**62, 4)]
# Valid values for the parameters that have no default.
REQUIRED = {"alpha": [1, 2], "pvals": [0.5, 0.5], "p": 0.5, "x": [1, 2], "mean": [0], "cov": [[1]]}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:covariance is not")
@pytest.mark.parametrize("name", METHODS)
def test_no_argument_causes_an_internal_error(name):
    method = getattr(sdops.default_rng(1), name)
    parameters = inspect.signature(method).parameters
    valid = {x: REQUIRED.get(x, 2) for x, each in parameters.items() if each.default is each.empty}
    faults = []
    for parameter, junk in itertools.product(parameters, JUNK):
        try:
            method(**valid | {parameter: copy.copy(junk)})
        except sdops.InternalError as error:
            faults.append(f"{parameter}={shown(junk)}: {error}")
        except sdops.SdopsError as error:
            assert str(error).startswith(f"{name}: ")
    assert faults == []


def test_out_is_returned_with_the_draws_whatever_its_order():
    out = np.empty((2, 3), order="F")
    assert sdops.default_rng(1).standard_normal(out=out) is out
    np.testing.assert_array_equal(out, sdops.default_rng(1).standard_normal((2, 3)))


def test_parameters_broadcast_to_size_element_by_element():
    loc, scale = np.arange(3.0).reshape(3, 1, 1), np.array([[1.0], [2.0]])
    draws = sdops.default_rng(1).normal(loc, scale, (5, 3, 2, 4))
    standard = sdops.default_rng(1).standard_normal((5, 3, 2, 4))
    np.testing.assert_array_equal(draws, loc + scale * standard)


def test_the_callers_error_state_does_not_reach_the_generators_own_arithmetic():
    with np.errstate(all="raise"):
        assert sdops.default_rng(1).gamma(1, np.array([0, 1e-310, 1e308]))[0] == 0
        assert sdops.default_rng(1).chisquare(np.array([5e-324]))[0] == 0
        assert sdops.default_rng(1).choice(3, p=[5e-324, 1 - 1e-9, 0]) == 1


@pytest.mark.parametrize(
    "make",
    [
        list,
        np.array,
        lambda x: np.array(x)[::-1],
        lambda x: np.array(x, str),
        lambda x: np.array(x, object),
        lambda x: np.array(x).repeat(2).reshape(-1, 2),
        bytearray,
    ],
)
def test_shuffle_puts_anything_in_the_order_of_permutation(make):
    order, x = sdops.default_rng(1).permutation(20), make(range(20))
    expected = np.array(x)[order]
    np.testing.assert_array_equal(sdops.default_rng(1).permutation(x), expected)
    assert sdops.default_rng(1).shuffle(x) is None
    np.testing.assert_array_equal(x, expected)


def test_shuffle_moves_a_mask_and_takes_an_axis():
    x = np.ma.masked_greater(np.arange(20).reshape(2, 10), 14)
    sdops.default_rng(1).shuffle(x, axis=-1)
    np.testing.assert_array_equal(x.data[0], sdops.default_rng(1).permutation(10))
    np.testing.assert_array_equal(x.mask, x.data > 14)


def test_shuffle_keeps_every_row_of_a_tensor(torch):
    x = torch.arange(20).reshape(10, 2)
    sdops.default_rng(1).shuffle(x)
    np.testing.assert_array_equal(x[:, 0] // 2, sdops.default_rng(1).permutation(10))
