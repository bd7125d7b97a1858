"""The ONNX writer's slow tests: real models, all of ONNX's suite, and weights past 2 GiB."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto, helper

import decant
from cases import assert_same, declare, make_model, noise
from onnx_suite import NODE_TESTS
from runners import OPENVINO
from test_keras_models import NAMES as KERAS_MODELS
from test_keras_models import answer
from test_onnx_writer import as_onnx, check_onnx_suite
from test_real_models import assert_matches_onnxruntime
from tools.rivals import openvino, run_onnxruntime
from tools.zoo.catalog import MODELS
from tools.zoo.keras_models import export


@pytest.mark.parametrize("name", MODELS)
def test_their_ir_as_onnx(name, tmp_path):
    ir, written = tmp_path / "model.xml", tmp_path / "model.onnx"
    if name == "silero-vad":  # OpenVINO cannot convert it, so the IR is ours.
        decant.save_model(decant.convert_model(MODELS[name].fetch()), ir)
    else:
        openvino.save_model(OPENVINO.read_model(MODELS[name].fetch()), ir, compress_to_fp16=False)
    as_onnx(decant.convert_model(ir), written)
    ir.with_suffix(".bin").unlink()

    def run(inputs):
        return SimpleNamespace(to_tuple=lambda: run_onnxruntime(written, inputs))

    assert_matches_onnxruntime(name, run)
    written.unlink()


def test_all_of_the_onnx_suite(tmp_path):
    passed = check_onnx_suite(NODE_TESTS, tmp_path)
    print(f"{passed} node tests pass")
    assert passed > 1400


def test_weights_past_two_gibibytes_go_beside_it(tmp_path):
    rows, width = 2**19 + 1, 1024
    with (tmp_path / "table").open("wb") as file:
        file.seek((rows - 1) * width * 4)
        file.write(noise(width).tobytes())
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, width])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table")
    inputs = {"row": np.array([-1])}
    nodes = [helper.make_node("Gather", ["table", "row"], ["y"])]
    source = make_model(nodes, [declare("row", inputs["row"])], "y", [table])
    (tmp_path / "source.onnx").write_bytes(source.SerializeToString())
    try:
        written = as_onnx(decant.convert_model(tmp_path / "source.onnx"), tmp_path / "large.onnx")
        assert written.stat().st_size < 1000
        assert_same(run_onnxruntime(written, inputs), [noise(width)[None]], tolerance=0)
    finally:
        (tmp_path / "large.onnx.data").unlink(missing_ok=True)


@pytest.mark.parametrize("form", ["saved_model", "frozen.pb", "f32.tflite"])
@pytest.mark.parametrize("name", KERAS_MODELS)
def test_tensorflow_as_onnx(name, form, tmp_path):
    x, y = answer(name, 1)
    model = decant.convert_model(export(name, form))
    written = as_onnx(model, tmp_path / "model.onnx")
    assert_same(run_onnxruntime(written, {model.input().any_name: x}), [y], 1e-4)
    written.unlink()
