"""A seeded sweep of convolution and pooling windows in one to three dimensions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from cases import Fixed, assert_same, noise, one_node
from runners import RUNNERS, on_device

SEEDS = range(60)


@pytest.fixture(params=[*RUNNERS, "gpu"])
def runner(request):
    return RUNNERS.get(request.param, partial(on_device, "GPU"))


@dataclass
class Window:
    sizes: np.ndarray
    kernel: np.ndarray
    strides: np.ndarray
    dilations: np.ndarray
    pads: np.ndarray
    auto_pad: str

    @classmethod
    def draw(cls, rng):
        rank = rng.integers(1, 4)
        kernel, strides = rng.integers(1, 4, (2, rank))
        dilations = rng.choice([1, 1, 2], rank)
        sizes = (kernel - 1) * dilations + rng.integers(1, 7, rank)
        auto_pad = rng.choice(["NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
        pads = rng.integers(0, np.tile(kernel, 2)) * (auto_pad == "NOTSET")
        return cls(sizes, kernel, strides, dilations, pads, str(auto_pad))

    @property
    def span(self):
        return (self.kernel - 1) * self.dilations + 1

    def split(self, total):
        small, large = total // 2, total - total // 2
        return np.concatenate([small, large] if self.auto_pad == "SAME_UPPER" else [large, small])

    def attributes(self):
        padding = {"pads": self.pads} if self.auto_pad == "NOTSET" else {"auto_pad": self.auto_pad}
        geometry = {"kernel_shape": self.kernel, "strides": self.strides}
        return geometry | {"dilations": self.dilations} | padding

    def explicit_attributes(self):
        """For ONNX Runtime, which refuses or misplaces SAME padding with dilations."""
        if not self.auto_pad.startswith("SAME") or (self.dilations == 1).all():
            return self.attributes()
        steps = -(-self.sizes // self.strides) - 1
        pads = self.split(np.maximum(steps * self.strides + self.span - self.sizes, 0))
        return Window(**vars(self) | {"pads": pads, "auto_pad": "NOTSET"}).attributes()


def check(run, rng, op, operands, window, **options):
    expected = one_node(op, *operands, **window.explicit_attributes(), **options).onnxruntime()
    dynamic = bool(rng.integers(2))
    case = one_node(op, *operands, dynamic=dynamic, **window.attributes(), **options)
    assert_same(run(case), expected)


def draw_channels(rng):
    groups = int(rng.choice([1, 1, 2, 5]))
    return groups, *rng.choice([1, 3, 4, 18], 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_convolution(run, seed):
    rng = np.random.default_rng([0, seed])
    window = Window.draw(rng)
    groups, inputs, outputs = draw_channels(rng)
    x = noise(2, groups * inputs, *window.sizes)
    weights = Fixed(noise(groups * outputs, inputs, *window.kernel))
    bias = Fixed(noise(groups * outputs)) if rng.integers(2) else None
    check(run, rng, "Conv", [x, weights, bias], window, group=groups)


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_convolution(run, seed):
    rng = np.random.default_rng([1, seed])
    window = Window.draw(rng)
    groups, inputs, outputs = draw_channels(rng)
    options = {"group": groups, "output_padding": rng.integers(0, window.strides)}
    if window.auto_pad.startswith("SAME"):
        window.strides = np.minimum(window.strides, window.span)
        options["output_padding"] = np.zeros_like(window.strides)
    elif window.auto_pad == "NOTSET" and rng.integers(3) == 0:
        full = window.strides * (window.sizes - 1) + window.span + options["output_padding"]
        options["output_shape"] = full - rng.integers(0, window.kernel)
    x = noise(2, groups * inputs, *window.sizes)
    weights = Fixed(noise(groups * inputs, outputs, *window.kernel))
    bias = Fixed(noise(groups * outputs)) if rng.integers(2) else None
    options |= window.attributes() | {"dynamic": bool(rng.integers(2))}
    case = one_node("ConvTranspose", x, weights, bias, **options)
    assert_same(run(case), case.onnxruntime())


def draw_pool(rng):
    window = Window.draw(rng)
    if window.auto_pad.startswith("SAME"):
        # ONNX Runtime wants pads that are smaller than the kernel, and not negative.
        window.dilations = np.where(window.kernel == 2, 1, window.dilations)
        window.strides = np.minimum(window.strides, window.span)
    ceil_mode = int(window.auto_pad == "NOTSET" and rng.integers(2))
    return window, noise(2, rng.choice([1, 3, 20]), *window.sizes), ceil_mode


@pytest.mark.parametrize("seed", SEEDS)
def test_max_pool(run, seed):
    rng = np.random.default_rng([2, seed])
    window, x, ceil_mode = draw_pool(rng)
    options = {"outputs": rng.integers(1, 3), "storage_order": int(rng.integers(2))}
    check(run, rng, "MaxPool", [x], window, ceil_mode=ceil_mode, **options)


@pytest.mark.parametrize("seed", SEEDS)
def test_average_pool(run, seed):
    rng = np.random.default_rng([3, seed])
    window, x, ceil_mode = draw_pool(rng)
    options = {"ceil_mode": ceil_mode, "count_include_pad": int(rng.integers(2))}
    check(run, rng, "AveragePool", [x], window, **options)


@pytest.mark.parametrize("seed", SEEDS[:15])
def test_lp_pool(run, seed):
    rng = np.random.default_rng([4, seed])
    window, x, ceil_mode = draw_pool(rng)
    check(run, rng, "LpPool", [x], window, ceil_mode=ceil_mode, p=int(rng.integers(1, 4)))
