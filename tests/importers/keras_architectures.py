"""Small Keras models, which between them use most kinds of layer."""

from functools import partial

import keras
from keras import layers, ops

from tests.importers.keras_models import VOCABULARY


def chain(shape, *steps, dtype="float32"):
    x = start = keras.Input(shape, dtype=dtype)
    for step in steps:
        x = step(x)
    return keras.Model(start, x)


class Padded(layers.Layer):
    """Turns a third of the tokens into 0, which an Embedding masks."""

    def call(self, tokens):
        return ops.where(tokens % 3 == 0, 0, tokens)


def masked_recurrence():
    return chain(
        (None,),
        Padded(),
        layers.Embedding(VOCABULARY, 6, mask_zero=True),
        layers.Bidirectional(layers.GRU(5, return_sequences=True)),
        layers.Bidirectional(layers.LSTM(4, return_sequences=True), merge_mode="mul"),
        layers.SimpleRNN(4, return_sequences=True, go_backwards=True),
        layers.TimeDistributed(layers.Dense(3)),
        layers.GlobalAveragePooling1D(),
        dtype="int32",
    )


def encoder_and_decoder():
    source, target = keras.Input((None, 3)), keras.Input((None, 2))
    memory, *state = layers.LSTM(4, return_sequences=True, return_state=True)(source)
    decoded = layers.LSTM(4, return_sequences=True)(target, initial_state=state)
    attended = layers.Attention(use_scale=True)([decoded, memory])
    added = layers.AdditiveAttention()([decoded, memory])
    grouped = layers.GroupQueryAttention(2, 4, 2)(decoded, memory)
    return keras.Model([source, target], [attended + added, layers.RMSNormalization()(grouped)])


def u_net():
    image = keras.Input((None, None, 3))
    skip = layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    x = layers.BatchNormalization()(layers.SeparableConv2D(8, 3, 2, "same")(skip))
    x = layers.Conv2D(8, 3, padding="same", dilation_rate=2, groups=2)(layers.MaxPooling2D()(x))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.GroupNormalization(2)(x))
    x = layers.Conv2DTranspose(4, 3, 2, "same", activation="mish")(x)
    return keras.Model(image, layers.Conv2D(2, 1, activation="softmax")(ops.append(x, skip, -1)))


def one_dimension():
    return chain(
        (20, 3),
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2),
        layers.PReLU(),
        layers.SeparableConv1D(4, 3, activation="hard_swish"),
        layers.DepthwiseConv1D(2, depth_multiplier=2),
        layers.AveragePooling1D(3, 2, "same"),
        layers.Conv1DTranspose(3, 4, 2),
        layers.Cropping1D(),
        layers.UpSampling1D(),
        layers.ZeroPadding1D(),
        layers.MaxPooling1D(),
        layers.UnitNormalization(),
    )


def three_dimensions():
    return chain(
        (5, 6, 6, 2),
        layers.Conv3D(3, 2, padding="same", activation="elu"),
        layers.BatchNormalization(),
        layers.MaxPooling3D(2, 1),
        layers.Conv3DTranspose(2, 2, (1, 2, 2)),
        layers.AveragePooling3D(2, padding="same"),
        layers.UpSampling3D((2, 1, 1)),
        layers.ConvLSTM2D(2, 2),
        layers.Flatten(),
    )


def preprocessing():
    return chain(
        (None, None, 3),
        layers.Resizing(10, 14, "bicubic", crop_to_aspect_ratio=True),
        layers.CenterCrop(8, 8),
        layers.Rescaling(2, -1),
        layers.Normalization(mean=[0.1, 0.2, 0.3], variance=[1, 2, 3]),
        layers.Discretization([-0.3, 0, 0.3]),
        layers.Reshape((-1,)),
        layers.CategoryEncoding(4, "count"),
    )


def mixed_precision():
    return chain(
        (8, 8, 3),
        layers.Conv2D(4, 3, activation="relu", dtype="mixed_float16"),
        layers.BatchNormalization(dtype="mixed_float16"),
        layers.GlobalAveragePooling2D(dtype="float32"),
    )


def spectrograms():
    sound = keras.Input((800,))
    mel = layers.MelSpectrogram(128, 64, num_mel_bins=8)(sound)
    return keras.Model(sound, [mel, layers.STFTSpectrogram("psd", 64, 32)(sound[..., None] - 0.5)])


def stateful_lstm():
    steps = keras.Input(batch_shape=(2, 4, 3))
    return keras.Model(steps, layers.LSTM(3, stateful=True)(steps))


def augmentation():
    """Random even when it is served, from seeds that are variables."""
    steps = [
        layers.RandomFlip(seed=1),
        layers.RandomRotation(0.1, seed=2),
        layers.RandomContrast(0.1, (0, 1), seed=3),
        layers.GaussianNoise(0.5, seed=4),
        layers.Dropout(0.5, seed=5),
    ]
    return chain((8, 8, 3), *(partial(step, training=True) for step in steps))
