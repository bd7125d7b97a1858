"""PyTorch's models convert through its own exporter. `./dev test-pytorch` runs these."""

import numpy as np
import pytest
import torch

import decant

IMAGE, SHIFT = torch.randn(2, 3, 8, 8), torch.randn(2, 4)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.features = torch.nn.Sequential(
            torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout(0.5)
        )

    def forward(self, image, shift):
        return self.features(image).mean((2, 3)) + shift


def check(model, network, image=IMAGE, shift=SHIFT):
    actual = decant.compile_model(model)([image.numpy(), shift.numpy()])[0]
    np.testing.assert_allclose(actual, network.eval()(image, shift).detach(), atol=1e-5)


@pytest.mark.parametrize("example", [(IMAGE, SHIFT), {"image": IMAGE.numpy(), "shift": SHIFT}])
def test_module_in_training_mode(example):
    network = Network()
    model = decant.convert_model(network, example_input=example)
    assert network.features.training
    assert [port.any_name for port in model.inputs] == ["image", "shift"]
    check(model, network)


def test_scripted_module():
    network = Network().eval()
    check(decant.convert_model(torch.jit.script(network), example_input=(IMAGE, SHIFT)), network)


def test_exported_program_keeps_its_dynamic_axes():
    network, batch = Network().eval(), {0: torch.export.Dim("batch")}
    program = torch.export.export(network, (IMAGE, SHIFT), dynamic_shapes=(batch, batch))
    check(decant.convert_model(program), network, torch.randn(5, 3, 8, 8), torch.randn(5, 4))


def test_module_needs_an_example():
    with pytest.raises(decant.Error, match="example_input"):
        decant.convert_model(Network())
