"""A seeded sweep over the window attributes as IR has them, which ONNX cannot all express."""

import numpy as np
import pytest

from cases import Fixed, assert_same, noise
from ir_layers import layer
from runners import in_openvino
from tools.rivals import openvino

SEEDS = range(40)


def draw(rng):
    """The data, the kernel and the attributes of a window that always covers some data."""
    rank = rng.integers(1, 4)
    kernel, strides = rng.integers(1, 4, (2, rank))
    dilations = rng.choice([1, 1, 2], rank)
    attributes = {
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "pads_begin": rng.integers(0, kernel).tolist(),
        "pads_end": rng.integers(0, kernel).tolist(),
        "auto_pad": str(rng.choice(["explicit", "explicit", "valid", "same_upper", "same_lower"])),
    }
    sizes = (kernel - 1) * dilations + rng.integers(3, 8, rank)
    return noise(2, 6, *sizes), kernel.tolist(), attributes


def convolution(rng):
    x, kernel, attributes = draw(rng)
    if rng.integers(2):
        return layer("Convolution", 1, x, Fixed(noise(5, 6, *kernel)), **attributes)
    return layer("GroupConvolution", 1, x, Fixed(noise(2, 4, 3, *kernel)), **attributes)


def deconvolution(rng):
    x, kernel, attributes = draw(rng)
    strides = np.array(attributes["strides"])
    attributes["output_padding"] = rng.integers(0, strides).tolist()
    operands = [x, Fixed(noise(*((2, 3, 4) if rng.integers(2) else (6, 5)), *kernel))]
    if attributes["auto_pad"].startswith("same") and rng.integers(3):
        span = (np.array(kernel) - 1) * attributes["dilations"] + 1
        full = (np.array(x.shape[2:]) - 1) * strides + span + attributes["output_padding"]
        operands.append((full - rng.integers(0, kernel)).tolist())
    group = "Group" if operands[1].value.ndim > x.ndim else ""
    return layer(f"{group}ConvolutionBackpropData", 1, *operands, **attributes)


def pool(rng):
    x, kernel, attributes = draw(rng)
    attributes |= {"kernel": kernel, "rounding_type": str(rng.choice(["floor", "ceil_torch"]))}
    if rng.integers(2):
        return layer("MaxPool", 14, x, **attributes)
    # OpenVINO is no oracle for a window that hangs over padding that counts: its CPU device
    # miscounts it. The ONNX sweep checks those windows against ONNX Runtime.
    excludes = attributes["rounding_type"] != "floor" or bool(rng.integers(2))
    return layer("AvgPool", 16, x, **attributes, **{"exclude-pad": excludes})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [convolution, deconvolution, pool])
def test_window(runner, tmp_path, kind, seed):
    case = kind(np.random.default_rng(seed))
    path = tmp_path / "theirs.xml"
    openvino.save_model(case.model(), path, compress_to_fp16=False)
    assert_same(runner(path, case.inputs), in_openvino(path, case.inputs))
