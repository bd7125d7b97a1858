"""ONNX's node tests with plain tensors, by way of IR in both directions."""

import pytest

import decant
from onnx_suite import NODE_TESTS, listed
from runners import OPENVINO, in_openvino, on_device
from tools.rivals import openvino

PLAIN = [name for name, test in NODE_TESTS.items() if test.is_plain]
REFUSED = listed("onnx_suite_refused.txt") | listed("onnx_suite_not_in_ir.txt")
BEYOND_OPENVINO = listed("onnx_suite_beyond_openvino.txt")


@pytest.mark.parametrize("name", PLAIN)
def test_our_ir(name, tmp_path):
    test, path = NODE_TESTS[name], tmp_path / "ours.xml"
    if name in REFUSED:
        with pytest.raises(decant.Error, match="node"):
            decant.save_model(decant.convert_model(test.path), path)
        return
    decant.save_model(decant.convert_model(test.path), path)
    test.check(on_device("CPU", path, test.read("input")))
    if name not in BEYOND_OPENVINO:
        test.check(in_openvino(path, test.read("input")))


def as_their_ir(test, path):
    """Whether OpenVINO can convert the test's model, and then gets the right answer from its IR."""
    try:
        openvino.save_model(OPENVINO.read_model(test.path), path, compress_to_fp16=False)
        test.check(in_openvino(path, test.read("input")))
    except (AssertionError, RuntimeError, openvino.frontend.GeneralFailure):
        return False
    return True


def test_their_ir(tmp_path):
    # OpenVINO's IR for this one says to round down, as we do, and its CPU device truncates.
    misconverted = "test_div_int32_trunc"
    path, passed = tmp_path / "theirs.xml", 0
    for test in (NODE_TESTS[name] for name in PLAIN if name != misconverted):
        if as_their_ir(test, path):
            try:
                test.check(on_device("CPU", path, test.read("input")))
            except (AssertionError, decant.Error) as error:
                pytest.fail(f"{test.name}: {error}")
            passed += 1
    assert passed > 1200
