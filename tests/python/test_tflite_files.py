"""What a TFLite file holds beside plain operators, and what is wrong with some files."""

import re

import numpy as np
import pytest

import decant
from cases import Fixed, assert_same, noise
from runners import RUNNERS, on_device
from tf_cases import CASES, X, case
from tflite_files import OneOperator, in_file_order, operators_in, options, parse, schema, serialize
from tools.tensorflow import run_litert, tf, tflite_converter

WEIGHTS = noise(700, 4)
PRODUCT = OneOperator("FULLY_CONNECTED", (X, Fixed(WEIGHTS), None), options("FullyConnected"))


@pytest.fixture
def write(tmp_path):
    def write(contents):
        (tmp_path / "model").write_bytes(contents)
        return tmp_path / "model"

    return write


def test_signatures_and_dynamic_shapes(write, tmp_path):
    def signature(function):
        specs = tf.TensorSpec([None, 4], name="a"), tf.TensorSpec([4], name="b")
        return tf.function(function, autograph=False).get_concrete_function(*specs)

    signatures = {
        "add": signature(lambda a, b: {"sum": tf.reshape(a + b, [tf.shape(a)[0] * 2, 2])}),
        "subtract": signature(lambda a, b: {"rest": a - b}),
    }
    tf.saved_model.save(tf.Module(), tmp_path / "saved", signatures)
    path = write(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert())
    with pytest.raises(decant.Error, match="--signature among: add, subtract"):
        decant.convert_model(path)
    add, subtract = (
        decant.compile_model(decant.convert_model(path, signature=s)) for s in signatures
    )
    for a in (X, noise(7, 4)):
        assert_same([add({"a": a, "b": X[0]})["sum"]], [(a + X[0]).reshape(-1, 2)])
        assert_same([subtract({"a": a, "b": X[0]})["rest"]], [a - X[0]])


def test_weights_behind_the_flatbuffer_past_2_gb(write):
    model = PRODUCT.model()
    model.buffers[1] = schema.BufferT(offset=5 << 30, size=WEIGHTS.nbytes)
    path = write(serialize(model))
    with pytest.raises(decant.Error, match="cut short"):
        decant.convert_model(path)
    with path.open("r+b") as file:  # The gap takes no room on the disk.
        file.seek(5 << 30)
        file.write(WEIGHTS.tobytes())
    assert_same(on_device("CPU", path, [X]), [X @ WEIGHTS.T])


def test_weights_quantized_in_blocks(write):
    stored = np.random.default_rng(0).integers(-8, 8, (3, 64), np.int8)
    scales, x = np.abs(noise(3, 2)).astype(np.float16), noise(2, 64)
    packed = stored[:, ::2] & 15 | stored[:, 1::2] << 4
    model = OneOperator("FULLY_CONNECTED", (x, Fixed(packed), Fixed(scales))).model()
    graph = model.subgraphs[0]
    graph.operators[0].inputs[2] = -1
    blocks = schema.BlockwiseQuantizationT(scales=2, zeroPoints=-1, blockSize=32)
    graph.tensors[1].shape, graph.tensors[1].type = [3, 64], schema.TensorType.INT4
    graph.tensors[1].quantization = schema.QuantizationParametersT(detailsType=2, details=blocks)
    expected = x @ (stored * scales.astype(np.float32).repeat(32, axis=1)).T
    assert_same(on_device("CPU", write(serialize(model)), [x]), [expected])


def test_variables_keep_their_values_between_inferences(write):
    module = tf.Module()
    module.total, module.decay = tf.Variable(X), tf.Variable(0.5)
    step = case(lambda x: module.total.assign(module.total * module.decay + x), X)
    path = write(tf.lite.TFLiteConverter.from_concrete_functions([step.traced()], module).convert())
    expected = {"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"}
    assert expected <= operators_in(path.read_bytes())
    request = decant.compile_model(path).create_infer_request()
    for _ in range(3):
        assert_same([request.infer([X])[0]], step.expected())


def test_composite_runs_its_decomposition(write):
    model = PRODUCT.model()
    outer = OneOperator("STABLEHLO_COMPOSITE", (X,)).model()
    operator = outer.subgraphs[0].operators[0]
    operator.opcodeIndex = 1
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("odml.anything", 1)
    model.operatorCodes += outer.operatorCodes
    model.subgraphs.insert(0, outer.subgraphs[0])
    assert_same(on_device("CPU", write(serialize(model)), [X]), [X @ WEIGHTS.T])


@pytest.mark.parametrize("name", ["Erf", "TensorListGather"])
def test_ops_of_tensorflow(write, name):
    converter = tflite_converter(CASES[name].traced())
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.TFLITE_BUILTINS,
        tf.lite.OpsSet.SELECT_TF_OPS,
    ]
    converter._experimental_lower_tensor_list_ops = False
    path = write(converter.convert())
    assert b"Flex" + name.encode() in path.read_bytes()
    inputs, expected = in_file_order(path, CASES[name])
    assert_same(on_device("CPU", path, inputs), expected)


def test_integer_ports_stay_integers(write):
    converter = tflite_converter(case(lambda x: tf.nn.relu(x @ WEIGHTS.T), X).traced())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[X]]
    converter.inference_input_type, converter.inference_output_type = tf.uint8, tf.int8
    path, x = write(converter.convert()), np.arange(5, 245, 20, np.uint8).reshape(3, 4)
    (expected,) = run_litert(path, [x])
    for runner in RUNNERS.values():
        (y,) = runner(path, [x])
        assert y.dtype == np.int8
        assert np.mean(y != expected) < 0.01 and np.abs(y.astype(int) - expected).max() <= 1


def test_unsupported_operators_come_with_a_cut_that_converts(write):
    model = parse(tflite_converter(case(lambda x: tf.sin(tf.exp(x)), X).traced()).convert())
    model.operatorCodes[1] = schema.OperatorCodeT(32, "MyOwn", 1, 32)
    path = write(serialize(model))
    with pytest.raises(decant.Error, match="MyOwn: 1 node") as refusal:
        decant.convert_model(path)
    cut = re.search("--output '([^']*)'", str(refusal.value))[1]
    assert_same([decant.compile_model(decant.convert_model(path, output=cut))(X)[0]], [np.exp(X)])


def test_damage_is_refused_or_harmless(write):
    whole = serialize(OneOperator("FULLY_CONNECTED", (X, Fixed(X), None)).model())
    with pytest.raises(decant.Error, match="damaged or cut short"):
        decant.convert_model(write(whole[:-40]))
    rng, refused = np.random.default_rng(0), 0
    for place in range(8, len(whole)):
        damaged = bytearray(whole)
        damaged[place] ^= int(rng.integers(1, 256))
        try:
            decant.convert_model(write(damaged))
        except decant.Error:
            refused += 1
    assert refused > len(whole) / 3
