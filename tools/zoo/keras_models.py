"""Keras models with seeded random weights, in each of TensorFlow's and TFLite's forms."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.tensorflow import frozen, quantize_fully, tf, tflite_converter
from tools.zoo.cache import cached

keras = tf.keras
layers = keras.layers


def unet() -> Any:
    def block(x: Any, width: int) -> Any:
        x = layers.Conv2D(width, 3, padding="same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
        return layers.Conv2D(width, 3, padding="same", activation="relu")(x)

    image = keras.Input((64, 64, 3), name="x")
    top = block(image, 16)
    middle = block(layers.MaxPooling2D()(top), 32)
    bottom = block(layers.MaxPooling2D()(middle), 64)
    up = layers.Conv2DTranspose(32, 3, strides=2, padding="same")(bottom)
    up = layers.UpSampling2D(interpolation="bilinear")(
        block(layers.Concatenate()([up, middle]), 32)
    )
    return keras.Model(image, layers.Conv2D(5, 1)(block(layers.Concatenate()([up, top]), 16)))


def lstm_classifier(unroll: bool = False) -> Any:
    steps = keras.Input((20, 16), name="x")
    x = layers.Bidirectional(layers.LSTM(24, return_sequences=True, unroll=unroll))(steps)
    return keras.Model(
        steps, layers.Dense(6, activation="softmax")(layers.LSTM(32, unroll=unroll)(x))
    )


def transformer_block() -> Any:
    tokens = keras.Input((24, 64), name="x")
    attended = layers.MultiHeadAttention(4, 16)(tokens, tokens, use_causal_mask=True)
    x = layers.LayerNormalization()(tokens + attended)
    mixed = layers.Dense(64)(layers.Dense(256, activation="gelu")(x))
    return keras.Model(tokens, layers.LayerNormalization()(x + mixed))


def application(name: str, **options: Any) -> Callable[[], Any]:
    """Without the softmax, behind which random weights would hide every error."""

    def build() -> Any:
        make = getattr(keras.applications, name)
        return make(input_shape=(224, 224, 3), weights=None, classifier_activation=None, **options)

    return build


SMALL = {"unet": unet, "lstm": lstm_classifier, "transformer": transformer_block}
# TensorFlow's calibration crashes on a loop.
UNROLLED = {"lstm-unrolled": partial(lstm_classifier, unroll=True)}
APPLICATIONS = {
    "keras-mobilenet-v2": application("MobileNetV2"),
    "keras-mobilenet-v3": application("MobileNetV3Large", include_preprocessing=False),
    "keras-resnet50": application("ResNet50"),
    "keras-efficientnet-b0": application("EfficientNetB0"),
    "keras-densenet121": application("DenseNet121"),
}


def samples(model: Any, count: int, seed: int) -> NDArray[np.float32]:
    """Noise. EfficientNet scales its own input down, and so takes pixels."""
    noise = np.random.default_rng(seed).standard_normal((count, *model.input_shape[1:]), np.float32)
    return noise * 60 + 128 if "efficientnet" in model.name else noise


@cache
def build(name: str) -> Any:
    """Every parameter is perturbed, and BatchNorm is calibrated on one batch."""
    keras.utils.set_random_seed(0)
    model = (SMALL | UNROLLED | APPLICATIONS)[name]()
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign_add(0.1 * rng.standard_normal(weight.shape, np.float32))
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(samples(model, 4, seed=1), training=True)
    return model


def traced(model: Any, batch: int | None) -> Any:
    spec = tf.TensorSpec((batch, *model.input_shape[1:]), name="x")
    return tf.function(
        lambda x: {"y": model(x, training=False)}, autograph=False
    ).get_concrete_function(spec)


def write_saved_model(model: Any, path: Path) -> None:
    model.export(path, verbose=False)


def write_frozen(model: Any, path: Path) -> None:
    path.write_bytes(frozen(traced(model, None)))


def write_tflite(weights: str, model: Any, path: Path) -> None:
    converter = tflite_converter(traced(model, 1))
    if weights != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if weights == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if weights == "int8":
        quantize_fully(converter, [[x[None]] for x in samples(model, 4, seed=1)])
    path.write_bytes(converter.convert())


def write_answer(model: Any, path: Path) -> None:
    x = samples(model, 2, seed=2)
    with path.open("wb") as file:
        np.savez(file, x=x, y=model(x, training=False))


FORMS: dict[str, Callable[[Any, Path], None]] = {
    "saved_model": write_saved_model,
    "frozen.pb": write_frozen,
    "f32.tflite": partial(write_tflite, "f32"),
    "f16.tflite": partial(write_tflite, "f16"),
    "dynamic.tflite": partial(write_tflite, "dynamic"),
    "int8.tflite": partial(write_tflite, "int8"),
    "answer.npz": write_answer,
}


def export(name: str, form: str) -> Path:
    """The path of one form of a model, which is made if it is not there."""
    return cached(f"{name}.{form}", lambda path: FORMS[form](build(name), path), file=form)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev export-keras", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(APPLICATIONS))
    for name in parser.parse_args().names or APPLICATIONS:
        for form in ("saved_model", "frozen.pb", "f32.tflite", "int8.tflite", "answer.npz"):
            print(export(name, form), flush=True)


if __name__ == "__main__":
    main()
