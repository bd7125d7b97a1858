"""The commands and the module, on one model in each format that needs a library of its own."""

import sysconfig

import numpy as np
import onnx.parser
import pytest

from tools.tensorflow import tf, tflite_converter

X = np.array([[1.5, -2]], np.float32)
WEIGHTS = np.array([[1, 2], [3, -4]], np.float32)
EXPECTED = np.maximum(X @ WEIGHTS, 0)
FILES = ["model.onnx", "model.tflite", "model.pbtxt"]

ONNX_TEXT = """
<ir_version: 10, opset_import: ["" : 21]>
layer (float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {1, 2, 3, -4}> {
    product = MatMul(x, w)
    y = Relu(product)
}"""

USES = {
    "decant": f"""
import decant
for path in {FILES}:
    decant.save_model(decant.convert_model(path), "model.xml")
    assert decant.compile_model("model.xml", "CPU")(x)[0].tolist() == expected
""",
    "others": """
import onnx, onnxruntime, openvino, tensorflow as tf
from google.protobuf import text_format
onnx.checker.check_model("model.onnx")
assert onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0].tolist() == expected
assert openvino.compile_model("model.onnx", "CPU")(x)[0].tolist() == expected
graph = text_format.Parse(open("model.pbtxt").read(), tf.compat.v1.GraphDef())
function = tf.function(lambda x: tf.graph_util.import_graph_def(graph, {"x": x}, ["Relu:0"]))
assert function(x)[0].numpy().tolist() == expected
""",
}


def script(*parts):
    start = f"import numpy\nx = numpy.load('x.npy')\nexpected = {EXPECTED.tolist()}\n"
    return start + "".join(USES[part] for part in parts)


@pytest.fixture(scope="module")
def contents():
    layer = tf.function(lambda x: tf.nn.relu(x @ WEIGHTS), autograph=False)
    traced = layer.get_concrete_function(tf.TensorSpec(X.shape, name="x"))
    return {
        "model.onnx": onnx.parser.parse_model(ONNX_TEXT).SerializeToString(),
        "model.tflite": tflite_converter(traced).convert(),
        "model.pbtxt": str(traced.graph.as_graph_def()).encode(),
    }


@pytest.fixture(autouse=True)
def files(contents, tmp_path):
    np.save(tmp_path / "x.npy", X)
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("program", ["decant", "mo"])
def test_command(run, tmp_path, program, file):
    if program == "mo":
        run("mo", "--input_model", file)
    else:
        run("decant", "convert", file, "--output_model", "model.xml")
    run("decant", "run", "model.xml", "--input", "x=x.npy", "--output_dir", "results")
    (result,) = (tmp_path / "results").iterdir()
    np.testing.assert_array_equal(np.load(result), EXPECTED)


@pytest.mark.parametrize("program", ["decant", "mo"])
def test_the_commands_are_native(prefix, program):
    assert (prefix / "bin" / program).read_bytes().startswith(b"\x7fELF")


def test_module(run):
    run("python", "-c", script("decant"))


@pytest.mark.parametrize("order", ["decant others decant", "others decant others"])
def test_beside_other_frameworks(run, order):
    run("python", "-c", script(*order.split()), PYTHONPATH=sysconfig.get_path("platlib"))
