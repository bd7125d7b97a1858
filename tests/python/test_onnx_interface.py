"""A model's inputs and outputs keep their names, their order and their freedom of shape."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import decant
from cases import Case, assert_same, declare, f32, from_text, make_model, noise
from runners import OPENVINO

INPUTS = ["z last", "unused", "a,b", "<ünï&code>"]
OUTPUTS = ["sum:0", "same sum", "a,b", "/constant", "copy of input"]


@pytest.fixture
def awkward():
    nodes = [
        helper.make_node("Add", ["z last", "<ünï&code>"], ["sum:0"]),
        helper.make_node("Identity", ["sum:0"], ["same sum"]),
        helper.make_node("Identity", ["z last"], ["copy of input"]),
    ]
    inputs = {name: noise(3, seed=seed) for seed, name in enumerate(INPUTS)}
    declared = [declare(name, array) for name, array in inputs.items()]
    constant = numpy_helper.from_array(f32([4]), "/constant")
    return Case(make_model(nodes, declared, OUTPUTS, [constant]), inputs)


def test_names_and_order(awkward, save, tmp_path):
    model = decant.convert_model(save(awkward.model))
    decant.save_model(model, tmp_path / "model.xml")
    for candidate in (model, decant.Core().read_model(tmp_path / "model.xml")):
        assert [port.any_name for port in candidate.inputs] == INPUTS
        assert [port.any_name for port in candidate.outputs] == OUTPUTS
    theirs = OPENVINO.read_model(tmp_path / "model.xml")
    for names, ports in ((INPUTS, theirs.inputs), (OUTPUTS, theirs.outputs)):
        assert all(name in port.names for name, port in zip(names, ports, strict=True))


def test_each_output_carries_its_own_value(awkward, run):
    assert_same(run(awkward), awkward.onnxruntime())


def test_an_input_with_an_initializer_is_a_constant(save):
    case = from_text("g (float[1] x, float[1] w) => (y) <float[1] w = {2}> { y = Mul(x, w) }")
    assert [port.any_name for port in decant.convert_model(save(case.model)).inputs] == ["x"]


def test_axes_with_one_label_may_differ(run):
    text = "g (float[n] a, float[n] b) => (y) { c = Concat<axis=0>(a, b) y = Shape(c) }"
    assert_same(run(from_text(text, a=noise(2), b=noise(5))), [np.array([7])])


def test_one_value_listed_twice_as_an_output(run):
    case = from_text("g (float[2] x) => (y, y) { y = Neg(x) }", x=f32([1, 2]))
    assert_same(run(case), [f32([-1, -2])] * 2)


def test_nodes_out_of_order(run):
    case = from_text("g (float[2] x) => (y) { y = Neg(t) t = Relu(x) }", x=f32([-1, 2]))
    assert_same(run(case), [f32([0, -2])])


@pytest.mark.parametrize("shape", [(4,), (2, 3, 2)])
def test_input_of_unknown_rank(run_on_plugins, shape):
    text = "g (float[] x) => (y, s) { t = Relu(x) y = Softmax(t) s = Shape(y) }"
    case = from_text(text, x=noise(*shape))
    assert_same(run_on_plugins(case), case.onnxruntime())
