"""A Generator on cuda gives the bits that it gives on the CPU."""

import pickle

import numpy as np
import pytest

import sdops
from sdops.core.gpu import to_host
from tests.generator.calls import CERTAIN, ORDINARY, listed, run

pytestmark = pytest.mark.slow


def on_both(device_call, host_call=None):
    """Returns the results of a function of a Generator on cuda, and on the CPU."""
    host_call = host_call or device_call
    return device_call(sdops.default_rng(7, "cuda")), host_call(sdops.default_rng(7))


@pytest.mark.parametrize("call", listed(ORDINARY) + [x for x in listed(CERTAIN) if "out=" not in x])
def test_every_method(cupy, call):
    got, want = on_both(lambda generator: run(call, generator))
    assert type(got) is (cupy.ndarray if type(want) is np.ndarray else type(want))
    np.testing.assert_array_equal(to_host(got), want, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "method", ["normal", "uniform", "gamma", "beta", "integers", "lognormal", "logistic"]
)
def test_parameters_on_the_device(cupy, method, dtype):
    a, b = np.array([[0.5], [1.7]], dtype), np.array([2.1, 3, 9], dtype)
    got, want = on_both(
        lambda r: getattr(r, method)(cupy.asarray(a), cupy.asarray(b), (4, 2, 3)),
        lambda r: getattr(r, method)(a, b, (4, 2, 3)),
    )
    np.testing.assert_array_equal(got.get(), want, strict=True)


def test_arrays_on_the_device_are_filled_shuffled_and_chosen_from(cupy):
    def program(r, xp):
        x = r.standard_gamma([0, 2.5], out=xp.empty((9, 2)))
        r.shuffle(x)
        filled = r.random(out=xp.empty(5))
        return x, r.permutation(x, 1), r.choice(x, 3), r.choice(x), r.choice(filled, p=[0.2] * 5)

    for got, want in zip(
        *on_both(lambda r: program(r, cupy), lambda r: program(r, np)), strict=True
    ):
        np.testing.assert_array_equal(to_host(got), want, strict=True)


def test_multivariate_normal_agrees_to_rounding(cupy):
    got, want = on_both(lambda r: r.multivariate_normal([1, 2], [[2, 1], [1, 3]], 50))
    np.testing.assert_allclose(got.get(), want, rtol=1e-14, atol=1e-14)


def test_children_and_pickles_keep_the_device(cupy):
    generator = sdops.default_rng(7, "cuda")
    assert generator.spawn(1)[0].device == pickle.loads(pickle.dumps(generator)).device == "cuda"
    assert sdops.default_rng(generator) is generator
    with pytest.raises(TypeError, match="out must be on the Generator's device, 'cuda'"):
        generator.standard_gamma(0, out=np.empty(2))
    assert generator.choice(["a"], 2).tolist() == ["a", "a"]
