"""Written ONNX passes the checker, and gives the right answer in ONNX Runtime."""

import numpy as np
import onnx
import pytest

import decant
from cases import Fixed, assert_same, noise, one_node
from onnx_suite import NODE_TESTS, RANDOM, listed
from runners import on_device
from tools.rivals import openvino, run_onnxruntime

ops = decant.ops


def as_onnx(model, path, **options):
    decant.save_model(model, path, **options)
    onnx.checker.check_model(path, full_check=True)
    return path


def check_onnx_suite(names, tmp_path):
    """A plain node test must pass if Decant reads it, and ONNX Runtime passes it as it is."""
    refused = listed("onnx_suite_refused.txt")
    beyond, passed = {}, 0
    for name in names:
        test = NODE_TESTS[name]
        if name in refused | RANDOM or not test.is_plain:
            continue
        ports = [port.name for port in test.model.graph.input]
        inputs = dict(zip(ports, test.read("input"), strict=True))
        try:
            written = as_onnx(decant.convert_model(test.path), tmp_path / "model.onnx")
            test.check(run_onnxruntime(written, inputs))
            passed += 1
        except Exception as error:
            if passes_as_it_is(test, inputs):
                beyond[name] = error
    assert beyond.keys() == listed("onnx_suite_not_written.txt") & set(names), beyond
    return passed


def test_every_fifth_of_the_onnx_suite(tmp_path):
    """`./dev compare` runs all of it."""
    assert check_onnx_suite(list(NODE_TESTS)[::5], tmp_path) > 280


def passes_as_it_is(test, inputs):
    try:
        test.check(run_onnxruntime(test.path, inputs))
    except Exception:
        return False
    return True


X = noise(2, 3, 4, 5)
INDICES = np.random.default_rng(0).integers(-4, 4, (2, 6, 2))
WINDOW = {"strides": [2, 2], "kernel": [3, 3]}

# What OpenVINO's ops can say and no ONNX model imports as.
OWN_FORMS = {
    "gather by batch": lambda x: ops.gather(x, INDICES, 2, batch_dims=1),
    "symmetric pad": lambda x: ops.pad(x, [0, 1, 3, 0], [0, 0, 2, 5], "symmetric"),
    "round away": lambda x: ops.round(ops.floor(x * 4) / 2, "half_away_from_zero"),
    "floor divide": lambda x: ops.divide(ops.convert(x * 9, np.int32), -2),
    "floor mod": lambda x: ops.floor_mod(x, -0.7),
    "rest of a split": lambda x: ops.variadic_split(x, 3, [2, -1]).output(1),
    "mvn": lambda x: ops.mvn(x, [1, 3], True, 0.1, "OUTSIDE_SQRT"),
    "causal": lambda x: ops.scaled_dot_product_attention(x, x * 2, -x, causal=True),
    "truth mask": lambda x: ops.scaled_dot_product_attention(x, x, x, np.tri(4, dtype=bool), 0.3),
    "by index": lambda x: ops.topk(x, 3, 3, "min", "index").output(0),
    "fake quantize": lambda x: ops.node("FakeQuantize", x, -1.0, 1.3, 0.0, 5.0, levels=16),
    "same pool": lambda x: ops.node("AvgPool", x, auto_pad="same_lower", **WINDOW),
    "pool indices": lambda x: ops.node("MaxPool", x, axis=2, **WINDOW).output(1),
    "pillow": lambda x: ops.interpolate(x, [3, 2], "bicubic_pillow", "sizes", axes=[2, 3]),
    "grouped deconvolution": lambda x: ops.node(
        "GroupConvolutionBackpropData",
        x,
        noise(3, 1, 2, 3, 3),
        [8, 10],
        strides=[2, 2],
        auto_pad="same_upper",
    ),
    "two axes": lambda x: ops.node("RDFT", x, [1, -1], [4, -1]),
    "more repeats": lambda x: ops.tile(x, [2, 1, 1, 1, 2]),
}


@pytest.mark.parametrize("name", OWN_FORMS)
def test_forms_that_only_ir_has(tmp_path, name):
    x = ops.parameter(X.shape, name="x")
    model = decant.Model(OWN_FORMS[name](x), [x])
    decant.save_model(model, tmp_path / "model.xml")
    expected = on_device("REFERENCE", tmp_path / "model.xml", [X])
    assert_same(run_onnxruntime(as_onnx(model, tmp_path / "model.onnx"), {"x": X}), expected)


def test_f16_weights(save, tmp_path):
    case = one_node("MatMul", noise(2, 64), Fixed(noise(64, 64)))
    openvino.save_model(openvino.convert_model(save(case.model)), tmp_path / "theirs.xml")
    for source in (tmp_path / "theirs.xml", tmp_path / "model.onnx"):
        model = decant.convert_model(source)
        written = as_onnx(model, tmp_path / "half.onnx", compress_to_fp16=True)
        assert written.stat().st_size < 64 * 64 * 2 + 1000
        assert_same(run_onnxruntime(written, case.inputs), case.onnxruntime(), 1e-3)


def test_refusals(save, tmp_path):
    path = save(one_node("Relu", X).model)
    with pytest.raises(decant.Error, match="part of the source model"):
        decant.save_model(decant.convert_model(path), path)
    inverse = ops.node("Inverse", ops.parameter([2, 2]), name="odd")
    with pytest.raises(decant.Error, match=r"node 'odd' \(Inverse\): it cannot be written as ONNX"):
        decant.save_model(decant.Model(inverse), tmp_path / "out.onnx")
    assert not (tmp_path / "out.onnx").exists()
