"""Every real model, from OpenVINO's own IR to ONNX and into ONNX Runtime."""

from types import SimpleNamespace

import onnx
import pytest

import decant
from runners import OPENVINO
from test_real_models import assert_matches_onnxruntime
from tools.rivals import openvino, run_onnxruntime
from tools.zoo.catalog import MODELS


@pytest.mark.parametrize("name", MODELS)
def test_their_ir_as_onnx(name, tmp_path):
    ir, written = tmp_path / "model.xml", tmp_path / "model.onnx"
    if name == "silero-vad":  # OpenVINO cannot convert it, so the IR is ours.
        decant.save_model(decant.convert_model(MODELS[name].fetch()), ir)
    else:
        openvino.save_model(OPENVINO.read_model(MODELS[name].fetch()), ir, compress_to_fp16=False)
    decant.save_model(decant.convert_model(ir), written)
    ir.with_suffix(".bin").unlink()
    onnx.checker.check_model(written, full_check=True)

    def run(inputs):
        return SimpleNamespace(to_tuple=lambda: run_onnxruntime(written, inputs))

    assert_matches_onnxruntime(name, run)
    written.unlink()
