"""Real models agree with ONNX Runtime, at several input sizes where they are dynamic.

The models that come from PyTorch take part once `./dev export` has made them.
"""

import functools

import numpy as np
import pytest
from onnx.utils import extract_model

import decant
from cases import assert_same
from runners import OPENVINO, RUNNERS, in_openvino, on_device
from tools.rivals import F32, openvino, run_onnxruntime
from tools.zoo.cache import model_path
from tools.zoo.catalog import EXPORTED, FETCHED, MODELS, UNQUANTIZED

TOLERANCE = 1e-4
# Piper magnifies rounding errors a hundredfold: on its own file, OpenVINO and ONNX Runtime differ
# by up to 5e-4. Each of its halves is held to the usual bound.
WHOLE_PIPER_TOLERANCE = 5e-4
NAMES = [*FETCHED, *(name for name in EXPORTED if model_path(name).exists())]


@functools.cache
def expected_outputs(name):
    return [run_onnxruntime(MODELS[name].fetch(), inputs) for inputs in MODELS[name].inputs()]


def assert_matches_onnxruntime(name, compiled):
    for case, inputs in enumerate(MODELS[name].inputs()):
        actual, expected = compiled(inputs).to_tuple(), expected_outputs(name)[case]
        if name not in UNQUANTIZED:
            assert_same(actual, expected, WHOLE_PIPER_TOLERANCE if name == "piper" else TOLERANCE)
            continue
        # A last-bit difference moves a value across a rounding step, and later layers spread that.
        # So right answers differ (ONNX Runtime's own two, with and without its optimizer, by half
        # of what quantization itself changes), and that change is the bound.
        unquantized = expected_outputs(UNQUANTIZED[name])[case]
        for ours, theirs, exact in zip(actual, expected, unquantized, strict=True):
            assert np.linalg.norm(ours - theirs) < np.linalg.norm(exact - theirs)


@pytest.mark.parametrize("name", NAMES)
def test_on_cpu(name):
    assert_matches_onnxruntime(name, decant.compile_model(MODELS[name].fetch(), "CPU"))


@pytest.mark.parametrize("name", NAMES)
def test_as_our_ir(name, tmp_path):
    ir = tmp_path / "model.xml"
    decant.save_model(decant.convert_model(MODELS[name].fetch()), ir)
    assert_matches_onnxruntime(name, OPENVINO.compile_model(ir, "CPU", F32))
    assert_matches_onnxruntime(name, decant.compile_model(ir, "CPU"))
    ir.with_suffix(".bin").unlink()  # pytest keeps its folders, and these add up to gigabytes.


@pytest.mark.parametrize("way", ["cpu", "openvino"])
def test_each_half_of_piper(way, tmp_path):
    path, latent = tmp_path / "half.onnx", "/Mul_7_output_0"
    inputs = MODELS["piper"].inputs()[0]
    for output in (latent, "output"):
        extract_model(MODELS["piper"].fetch(), path, list(inputs), [output])
        expected = run_onnxruntime(path, inputs)
        assert_same(RUNNERS[way](path, inputs), expected, TOLERANCE)
        inputs = {latent: expected[0]}


@pytest.mark.parametrize("name", NAMES)
def test_as_their_ir(name, tmp_path):
    if name == "silero-vad":
        with pytest.raises(RuntimeError, match="wasn't fully converted"):
            OPENVINO.read_model(MODELS[name].fetch())
        return
    ir = tmp_path / "model.xml"
    openvino.save_model(OPENVINO.read_model(MODELS[name].fetch()), ir, compress_to_fp16=False)
    assert_matches_onnxruntime(name, decant.compile_model(ir, "CPU"))
    ir.with_suffix(".bin").unlink()


@pytest.mark.parametrize("name", ["minilm", "resnet50-batchnorm", "ocr-recognition"])
def test_as_their_ir_with_f16_weights(name, tmp_path):
    ir = tmp_path / "model.xml"
    openvino.save_model(OPENVINO.read_model(MODELS[name].fetch()), ir, compress_to_fp16=True)
    inputs = MODELS[name].inputs()[0]
    assert_same(on_device("CPU", ir, inputs), in_openvino(ir, inputs), TOLERANCE)


def test_fixed_shapes_that_rule_a_branch_out(tmp_path):
    """Silero VAD has a network for each sample rate, and each takes only its own chunk size."""
    inputs = MODELS["silero-vad"].inputs()[0]
    shapes = {name: array.shape for name, array in inputs.items()}
    model = decant.convert_model(MODELS["silero-vad"].fetch(), input=shapes)
    decant.save_model(model, tmp_path / "model.xml")
    assert_same(
        in_openvino(tmp_path / "model.xml", inputs), expected_outputs("silero-vad")[0], TOLERANCE
    )
    with pytest.raises(decant.Error, match="other branch"):
        decant.compile_model(model)(inputs | {"sr": np.array(8000)})
