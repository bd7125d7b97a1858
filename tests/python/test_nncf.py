"""IR that NNCF has quantized or compressed gives OpenVINO's results."""

import nncf
import numpy as np
import pytest

from cases import assert_same, noise
from runners import in_openvino
from tools.rivals import openvino

ops = openvino.opset13


def convolutional():
    x = ops.parameter([1, 8, 10, 10], np.float32)
    window = [1, 1], [1, 1], [1, 1], [1, 1]
    y = ops.relu(ops.convolution(x, noise(16, 8, 3, 3) / 8, *window) + noise(1, 16, 1, 1))
    y = ops.group_convolution(y, noise(16, 1, 1, 3, 3) / 3, *window) + y
    pooled = ops.reduce_mean(y, [2, 3])
    return openvino.Model(ops.matmul(pooled, noise(5, 16), False, True).outputs(), [x])


def dense():
    x = ops.parameter([4, 64], np.float32)
    y = ops.gelu(ops.matmul(x, noise(128, 64) / 8, False, True), "erf")
    return openvino.Model(ops.matmul(y, noise(32, 128), False, True).outputs(), [x])


@pytest.mark.parametrize("preset", list(nncf.QuantizationPreset))
def test_quantized(runner, tmp_path, preset):
    images = [noise(1, 8, 10, 10, seed=seed) for seed in range(4)]
    model = nncf.quantize(convolutional(), nncf.Dataset(images), preset=preset, subset_size=4)
    path = tmp_path / "theirs.xml"
    openvino.save_model(model, path)
    assert "FakeQuantize" in path.read_text()
    assert_same(runner(path, images[:1]), in_openvino(path, images[:1]), 1e-4)


@pytest.mark.parametrize("mode", ["INT8_ASYM", "INT8_SYM", "INT4_ASYM", "INT4_SYM", "NF4", "MXFP4"])
def test_compressed_weights(runner, tmp_path, mode):
    options = {} if "8" in mode else {"group_size": 32, "all_layers": True}
    model = nncf.compress_weights(dense(), mode=nncf.CompressWeightsMode[mode], **options)
    path = tmp_path / "theirs.xml"
    openvino.save_model(model, path, compress_to_fp16=False)
    assert path.with_suffix(".bin").stat().st_size < 2 * (128 * 64 + 32 * 128)
    # The file says to multiply the weights out in f16, and OpenVINO's CPU device does it in f32.
    f16_step = np.finfo(np.float16).eps
    assert_same(runner(path, [noise(4, 64)]), in_openvino(path, [noise(4, 64)]), f16_step)
