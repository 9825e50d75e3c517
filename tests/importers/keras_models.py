"""Keras models with random weights, written frozen and as SavedModels.

python tests/importers/keras_models.py FOLDER MobileNetV2 lstm transformer

writes FOLDER/NAME.pb and the SavedModel FOLDER/NAME. A name is one in keras.applications, or one
of the functions below. The batch size is left unknown.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

VOCABULARY = 10_000


def lstm(length=100):
    tokens = keras.Input((length,), dtype="int32")
    x = layers.LSTM(128)(layers.Embedding(VOCABULARY, 128)(tokens))
    x = layers.Dropout(0.5)(layers.Dense(64, activation="relu")(x))
    return keras.Model(tokens, layers.Dense(4, activation="softmax")(x))


def transformer(length=128, width=128, heads=4, blocks=2):
    tokens = keras.Input((length,), dtype="int32")
    x = Positions()(layers.Embedding(VOCABULARY, width)(tokens))
    for _ in range(blocks):
        attended = layers.MultiHeadAttention(heads, width // heads)(x, x, use_causal_mask=True)
        x = layers.LayerNormalization()(x + layers.Dropout(0.1)(attended))
        widened = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(widened))
    x = layers.GlobalAveragePooling1D()(x)
    return keras.Model(tokens, layers.Dense(4, activation="softmax")(x))


class Positions(layers.Layer):
    def build(self, shape):
        self.table = self.add_weight(shape=shape[1:], initializer="random_normal")

    def call(self, x):
        return x + self.table


def make(name, size=None):
    """The calibrated model. `size` is the side of its images, or the length of its sequences."""
    keras.utils.set_random_seed(0)
    own = {"lstm": lstm, "transformer": transformer}
    if name in own:
        return calibrate(own[name](size) if size else own[name]())
    shape = (size, size, 3) if size else None
    return calibrate(getattr(keras.applications, name)(weights=None, input_shape=shape))


def example_inputs(model, batch=2, seed=1):
    """One array for each input: tokens, or numbers in [0, 1). An unknown length is 12."""
    rng = np.random.default_rng(seed)

    def example(each):
        shape = (batch, *(size or 12 for size in each.shape[1:]))
        if "int" in each.dtype:
            return rng.integers(0, VOCABULARY, shape).astype(each.dtype)
        return rng.random(shape).astype(each.dtype)

    return list(map(example, model.inputs))


def calibrate(model):
    """Give it the statistics of random inputs, without which a deep model's outputs vanish.

    Weights that start as zeros or ones are moved too, so that leaving one out would show.
    """
    rng = np.random.default_rng(0)
    every = model._flatten_layers()
    for weight in model.trainable_weights:
        value = weight.numpy()
        if "embeddings" in weight.name:
            weight.assign(rng.normal(0, 1, value.shape).astype(value.dtype))
        elif np.all(value == value.flat[0]):
            weight.assign(value + rng.normal(0, 0.1, value.shape).astype(value.dtype))
    normalisations = [each for each in every if isinstance(each, layers.BatchNormalization)]
    for each in normalisations:
        each.momentum = 0.0
    if normalisations:
        _call(model, example_inputs(model, batch=4, seed=0), training=True)
    return model


def _call(model, inputs, training=False):
    return model(inputs[0] if len(inputs) == 1 else list(inputs), training=training)


def predict(model, inputs):
    """What TensorFlow makes of the traced model. Keras's eager results can differ from that."""
    return [each.numpy() for each in tf.nest.flatten(_traced(model)(*inputs))]


def _names(stem, count):
    return [stem] if count == 1 else [f"{stem}_{at}" for at in range(count)]


def input_names(model):
    return _names("input", len(model.inputs))


def _specs(model):
    named = zip(model.inputs, input_names(model), strict=True)
    return [tf.TensorSpec(each.shape, each.dtype, name) for each, name in named]


def _traced(model):
    function = tf.function(lambda *inputs: _call(model, inputs), autograph=False)
    return function.get_concrete_function(*_specs(model))


def write_frozen(model, path):
    """A GraphDef whose outputs are Identity, Identity_1 and so on."""
    frozen = convert_variables_to_constants_v2(_traced(model))
    Path(path).write_bytes(frozen.graph.as_graph_def().SerializeToString())


def write_saved_model(model, folder):
    """A SavedModel whose outputs are output_0, output_1 and so on."""
    specs = _specs(model)
    model.export(str(folder), input_signature=specs if len(specs) == 1 else [specs], verbose=False)


def main():
    parser = argparse.ArgumentParser(description="Write Keras models with random weights.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--frozen-only", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        model = make(name)
        write_frozen(model, options.folder / f"{name}.pb")
        if not options.frozen_only:
            write_saved_model(model, options.folder / name)
        keras.backend.clear_session()


if __name__ == "__main__":
    main()
