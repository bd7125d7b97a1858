"""ONNX's own node tests. Each passes, or is on a list of refusals, which may only shrink."""

import numpy as np
import pytest
from onnx import helper

import decant
import decant.onnx_backend as backend
from onnx_suite import NODE_TESTS, listed

REFUSED = listed("onnx_suite_refused.txt")


@pytest.mark.parametrize("device", ["REFERENCE", "CPU", "GPU"])
@pytest.mark.parametrize("name", NODE_TESTS)
def test_node(name, device):
    test = NODE_TESTS[name]
    if name in REFUSED:
        with pytest.raises(decant.Error):
            backend.prepare(test.model, device)
    else:
        test.check(backend.prepare(test.model, device).run(test.read("input")))


def test_run_node():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    outputs = backend.run_node(node, [np.arange(4), np.array(2)])
    assert outputs["y"].tolist() == outputs[0].tolist() == [0, 1, 2, 2]


def test_devices_and_compatibility():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    assert backend.is_compatible(NODE_TESTS["test_relu"].model)
    assert not backend.is_compatible(NODE_TESTS["test_adam"].model)
