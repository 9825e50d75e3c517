"""Keras models, frozen and as SavedModels, give what TensorFlow gives."""

import numpy as np
import pytest

import sdops
from sdops.core.spec import compatible
from tests.importers.programs import BESIDE_TENSORFLOW

pytestmark = [*BESIDE_TENSORFLOW, pytest.mark.filterwarnings("ignore:::keras")]


@pytest.fixture
def models(tf):
    from tests.importers import keras_models

    return keras_models


@pytest.fixture
def architectures(tf):
    from tests.importers import keras_architectures

    return keras_architectures


def assert_near(results, expected):
    """To 1e-3 of the largest output. The examples of a batch differ by far more."""
    for got, want in zip(results.values(), expected, strict=True):
        largest = np.abs(want).max()
        assert np.abs(want[0] - want[1]).max() > 0.02 * largest
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-3 * largest, strict=True)


def compare_both_forms(models, model, folder):
    inputs = models.example_inputs(model)
    feeds = dict(zip(models.input_names(model), inputs, strict=True))
    expected = models.predict(model, inputs)
    models.write_frozen(model, folder / "frozen.pb")
    models.write_saved_model(model, folder / "saved")
    for graph in map(sdops.load, (folder / "frozen.pb", folder / "saved")):
        assert list(graph.inputs) == list(feeds)
        assert_near(graph.run(feeds), expected)
        for spec, output in zip(graph.outputs.values(), expected, strict=True):
            assert compatible(spec.shape, output.shape)
    return expected


@pytest.mark.parametrize(
    ("name", "size"), [("MobileNetV2", 64), ("ResNet50", 64), ("lstm", 30), ("transformer", 16)]
)
def test_a_standard_model(models, tmp_path, name, size):
    (chances,) = compare_both_forms(models, models.make(name, size), tmp_path)
    # A saturated softmax would hide errors.
    assert chances.max() < 0.9


@pytest.mark.parametrize(
    "name",
    [
        "masked_recurrence", "encoder_and_decoder", "u_net", "one_dimension", "three_dimensions",
        "preprocessing", "mixed_precision", "spectrograms",
    ],
)  # fmt: skip
def test_other_architectures(models, architectures, tmp_path, name):
    compare_both_forms(models, models.calibrate(getattr(architectures, name)()), tmp_path)


@pytest.mark.parametrize("name", ["stateful_lstm", "augmentation"])
def test_a_model_whose_state_moves_on(models, architectures, tmp_path, name):
    model = getattr(architectures, name)()
    models.write_saved_model(model, tmp_path)
    graph, inputs = sdops.load(tmp_path), models.example_inputs(model)
    first, second = (models.predict(model, inputs) for _ in range(2))
    assert not np.allclose(first, second, atol=0.01)
    for expected in (first, second):
        assert_near(graph.run({"input": inputs[0]}), expected)
