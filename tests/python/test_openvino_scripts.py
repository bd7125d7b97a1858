"""Scripts written for `openvino` give the same with `decant` in its place."""

import importlib

import numpy as np
import pytest

import decant
from cases import assert_same, noise
from test_convert_flags import IMAGE, classifier
from tools.rivals import openvino

EXACT = {"INFERENCE_PRECISION_HINT": "f32"}
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 12, 14, 3), np.uint8)


@pytest.fixture
def path(save):
    return save(classifier("1, 1, 1, 1").model)


def in_both(script):
    """The script is given the package, and returns arrays."""
    assert_same(script(decant), script(openvino))


def run(ov, model, inputs):
    return list(ov.Core().compile_model(model, "CPU", EXACT)(inputs).values())


def camera_frames(ov, port):
    formats, algorithms = ov.preprocess.ColorFormat, ov.preprocess.ResizeAlgorithm
    tensor = port.tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    tensor.set_color_format(formats.BGR).set_spatial_dynamic_shape()
    steps = port.preprocess().convert_element_type(ov.Type.f32).convert_color(formats.RGB)
    steps.resize(algorithms.RESIZE_LINEAR).mean([100, 110, 120]).scale([50, 60, 70])
    port.model().set_layout(ov.Layout("NCHW"))


def resizing(algorithm):
    def describe(ov, port):
        port.tensor().set_from(ov.Tensor(PIXELS)).set_layout(ov.Layout("NHWC"))
        steps = port.preprocess().convert_element_type(ov.Type.f32)
        steps.resize(getattr(ov.preprocess.ResizeAlgorithm, algorithm), 8, 10).scale(255.0)
        port.model().set_layout(ov.Layout("NCHW"))

    return describe


def cropping(ov, port):
    port.tensor().set_element_type(ov.Type.u8).set_shape(list(PIXELS.shape))
    steps = port.preprocess().crop([0, 2, 1, 0], [1, 10, 11, 3]).convert_layout([0, 3, 1, 2])
    steps.convert_element_type(ov.Type.f32).mean(20.0)


@pytest.mark.parametrize(
    "describe", [camera_frames, cropping, resizing("RESIZE_NEAREST"), resizing("RESIZE_CUBIC")]
)
def test_preprocessing(path, describe):
    def script(ov):
        steps = ov.preprocess.PrePostProcessor(ov.Core().read_model(path))
        describe(ov, steps.input("image"))
        return run(ov, steps.build(), PIXELS)

    in_both(script)


def test_postprocessing_and_further_outputs(path):
    def script(ov):
        model = ov.Core().read_model(path)
        model.add_outputs("joined")
        steps = ov.preprocess.PrePostProcessor(model)
        steps.output("joined").model().set_layout(ov.Layout("NCHW"))
        steps.output("joined").tensor().set_layout(ov.Layout("NHWC"))
        steps.output(0).tensor().set_element_type(ov.Type.f64)
        return run(ov, steps.build(), IMAGE)

    in_both(script)


def test_a_refused_step_leaves_the_model(path):
    model = decant.Core().read_model(path)
    steps = decant.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(np.uint8)
    steps.input().preprocess().mean(3)
    with pytest.raises(decant.Error, match=r"input 'image'.*needs floats"):
        steps.build()
    assert model.input().element_type == decant.Type.f32


def test_ports_and_shapes(path):
    def script(ov):
        model = ov.Core().read_model(path)
        model.outputs[0].get_tensor().set_names({"classes"})
        model.get_parameters()[0].set_layout(ov.Layout("NCHW"))
        shape = model.input().get_partial_shape()
        shape[2], shape[3] = -1, ov.Dimension(4, 20)
        model.reshape({model.input(): shape})
        assert str(model.input().partial_shape) == "[1,3,?,4..20]"
        assert model.input().partial_shape == ov.PartialShape("[1,3,?,4..20]")
        assert (ov.get_batch(model), shape.rank.get_length(), model.is_dynamic()) == (1, 4, True)
        return [ov.compile_model(model, "CPU", EXACT)(noise(1, 3, 5, 6))["classes"]]

    in_both(script)


def test_requests_and_tensors(path):
    def script(ov):
        compiled = ov.Core().compile_model(path, "CPU", EXACT)
        request, ended = compiled.create_infer_request(), []
        request.get_input_tensor().data[:] = IMAGE
        request.infer()
        arrays = [request.get_output_tensor().data.copy()]
        request.set_tensor("image", ov.Tensor(2 * IMAGE))
        request.set_callback(ended.append, "done")
        request.start_async()
        request.wait()
        assert (ended, request.latency > 0) == (["done"], True)
        arrays.append(request.get_tensor(compiled.output()).data.copy())
        return [*arrays, compiled.infer_new_request({0: ov.Tensor(-IMAGE)})[0]]

    in_both(script)


def test_building_a_model(tmp_path):
    def script(ov):
        ops = importlib.import_module(f"{ov.__name__}.opset13")
        x = ops.parameter([-1, 3, 8, 10], np.float32, name="x")
        y = ops.convolution(x, ops.constant(noise(4, 3, 3, 3)), [1, 1], [1, 1], [1, 1], [1, 1])
        y = ops.max_pool(ops.relu(y), [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
        y = ops.reshape(ops.transpose(y, [0, 2, 3, 1]), [0, -1, 4], special_zero=True)
        y = ops.matmul(ops.gelu(y, "ERF"), noise(5, 4), False, True) * np.float32([0.5])
        y = ops.concat([ops.softmax(y, -1), ops.clamp(y, 0, 1)], axis=1)
        best = ops.topk(ops.reduce_mean(y, [1]), 2, 1, "max", "value")
        best.output(1).get_tensor().set_names({"best"})
        model = ov.Model([y.output(0), best.output(1)], [x], "built")
        assert (model.input().any_name, model.output(1).any_name) == ("x", "best")
        ov.save_model(model, tmp_path / "built.xml", compress_to_fp16=False)
        return run(ov, model, IMAGE) + run(openvino, tmp_path / "built.xml", IMAGE)

    in_both(script)


def test_walking_and_changing_a_model(path, tmp_path):
    openvino.save_model(openvino.convert_model(path), tmp_path / "model.xml", False)

    def script(ov):
        model = ov.Core().read_model(tmp_path / "model.xml")
        by_type = {node.get_type_name(): node for node in model.get_ordered_ops()}
        conv, relu = by_type["Convolution"], by_type["Relu"]
        assert conv.get_attributes()["pads_begin"] == [1, 1]
        assert list(conv.get_output_shape(0)) == [1, 4, 8, 10]
        swapped = importlib.import_module(f"{ov.__name__}.opset13").tanh(relu.input_value(0))
        for target in relu.output(0).get_target_inputs():
            target.replace_source_output(swapped.output(0))
        front = ov.Model([conv.output(0)], model.get_parameters())
        weights = conv.input(1).get_source_output().get_node().get_data()
        return [weights.copy(), *run(ov, model, IMAGE), *run(ov, front, IMAGE)]

    in_both(script)


def test_building_refuses_by_name():
    x = decant.ops.parameter([2, 3], name="x")
    with pytest.raises(decant.Error, match="MatMul"):
        decant.ops.matmul(x, x)
    with pytest.raises(decant.Error, match="did you mean 'Softmax'"):
        decant.ops.node("Softmx", x)
    with pytest.raises(decant.Error, match="not among the parameters"):
        decant.Model(x + 1, [])
