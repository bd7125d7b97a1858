"""Keras models match TensorFlow in each of their forms, and MediaPipe's models match LiteRT.

The large Keras models take part once `./dev export-keras` has made them.
"""

import re

import numpy as np
import pytest

import decant
from cases import assert_same
from runners import RUNNERS
from tflite_files import with_float_weights
from tools.tensorflow import OpResolverType, run_litert, tf
from tools.zoo.cache import ROOT
from tools.zoo.keras_models import APPLICATIONS, SMALL, export
from tools.zoo.mediapipe import MEDIAPIPE, fetch_mediapipe, fetch_portrait

NAMES = [*SMALL, *(name for name in APPLICATIONS if (ROOT / f"{name}.answer.npz").exists())]
TOLERANCE = 1e-4
WAYS = ["cpu", "openvino"]


def answer(name, count):
    with np.load(export(name, "answer.npz")) as saved:
        return saved["x"][:count], saved["y"][:count]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("form", ["saved_model", "frozen.pb", "f32.tflite"])
@pytest.mark.parametrize("name", NAMES)
def test_matches_tensorflow(name, form, way):
    x, y = answer(name, 1 if "tflite" in form else 2)
    assert_same(RUNNERS[way](export(name, form), [x]), [y], TOLERANCE)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", SMALL)
def test_f16_weights(name, way):
    path, (x, _) = export(name, "f16.tflite"), answer(name, 1)
    assert_same(RUNNERS[way](path, [x]), run_litert(path, [x]), TOLERANCE)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", SMALL)
def test_int8_weights(name, way, tmp_path):
    """LiteRT is given the weights as floats, or it would round the activations as well."""
    path, (x, _) = export(name, "dynamic.tflite"), answer(name, 1)
    (tmp_path / "float").write_bytes(with_float_weights(path.read_bytes()))
    assert (tmp_path / "float").stat().st_size > path.stat().st_size
    assert_same(RUNNERS[way](path, [x]), run_litert(tmp_path / "float", [x]), TOLERANCE)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["lstm-unrolled" if name == "lstm" else name for name in NAMES])
def test_int8_is_as_close_to_litert_as_its_own_reference_kernels_are(name, way):
    path, samples = export(name, "int8.tflite"), answer(name, 2)[0][:, None]
    usual = np.array([run_litert(path, [x], OpResolverType.AUTO) for x in samples])
    reference = np.array([run_litert(path, [x]) for x in samples])
    ours = np.array([RUNNERS[way](path, [x]) for x in samples])
    assert np.linalg.norm(ours - usual) <= np.linalg.norm(reference - usual)


@pytest.mark.parametrize("form", ["saved_model", "frozen.pb", "f32.tflite", "int8.tflite"])
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("lstm", "transformer")])
def test_one_transpose_for_each_port(name, form, tmp_path):
    decant.save_model(decant.convert_model(export(name, form)), tmp_path / "model.xml")
    (tmp_path / "model.bin").unlink()
    assert len(re.findall('type="Transpose"', (tmp_path / "model.xml").read_text())) <= 2


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", MEDIAPIPE)
def test_mediapipe(name, way):
    path = fetch_mediapipe(name)
    shape = decant.convert_model(path).inputs[0].shape
    portrait = tf.io.decode_jpeg(fetch_portrait().read_bytes()).numpy() / 255
    x = tf.image.resize(portrait[None], list(shape)[1:3]).numpy()
    ours, expected = RUNNERS[way](path, [x]), run_litert(path, [x], OpResolverType.AUTO)
    if "pose_landmark" in name:
        # XNNPACK is 8e-5 from LiteRT's reference kernels on its score, and a hundredth on its mask.
        usual_mask, expected = expected[2], run_litert(path, [x])
        mask, reference_mask = ours.pop(2), expected.pop(2)
        assert np.linalg.norm(mask - usual_mask) <= np.linalg.norm(reference_mask - usual_mask)
    assert_same(ours, expected, TOLERANCE)
