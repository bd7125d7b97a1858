"""What mo's flags do to a model, against the source model in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import decant
from cases import Case, assert_same, declare, from_text, make_model, noise
from runners import OPENVINO, in_openvino
from tools.rivals import openvino

IMAGE = noise(1, 3, 8, 10)
MEAN, SCALE = np.float32([3, -1, 2]), np.float32([0.5, 2, 4])


def with_weights(case, **arrays):
    case.model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in arrays.items())
    return case


def classifier(pads="0, 0, 0, 0"):
    text = f"""
    g (float[1, 3, 8, 10] image) => (scores) <int64[2] flat = {{1, 4}}> {{
        [conv] features = Conv<pads = [{pads}]>(image, w, b)
        [relu] positive = Relu(features)
        [join] joined = Add(positive, features)
        [pool] pooled = GlobalAveragePool(joined)
        [flatten] row = Reshape(pooled, flat)
        [head] scores = MatMul(row, fc)
    }}"""
    case = from_text(text, image=IMAGE)
    return with_weights(case, w=noise(4, 3, 3, 3), b=noise(4), fc=noise(4, 5))


def ports(listed):
    return [str(port) for port in listed]


def op_names(model):
    ops = [node.type_name for node in model.get_ordered_ops()]
    return [op for op in ops if op not in ("Parameter", "Constant", "Result")]


@pytest.fixture
def both(tmp_path):
    """Runs a model here and, as saved IR, in OpenVINO; the two must agree."""

    def both(model, inputs):
        ours = decant.compile_model(model)(inputs).to_tuple()
        decant.save_model(model, tmp_path / "out.xml")
        assert_same(in_openvino(tmp_path / "out.xml", inputs), ours)
        return ours

    return both


def inner(case, *names, **inputs):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return Case(model, inputs or case.inputs).onnxruntime()


@pytest.mark.parametrize(
    ("pads", "ops"),
    [("0, 0, 0, 0", ["Convolution", "Add"]), ("1, 0, 1, 1", ["Subtract", "Convolution", "Add"])],
)
def test_preprocessing_folds_only_where_exact(save, both, pads, ops):
    case = classifier(pads)
    options = {"mean_values": MEAN, "scale_values": SCALE, "reverse_input_channels": True}
    model = decant.convert_model(save(case.model), **options)
    assert op_names(model)[: len(ops) + 1] == [*ops, "Relu"]
    prepared = (IMAGE[:, ::-1] - MEAN[:, None, None]) / SCALE[:, None, None]
    assert_same(both(model, [IMAGE]), inner(case, "scores", image=prepared))


@pytest.mark.parametrize(
    "layouts",
    [
        {"layout": "nchw->nhwc"},
        {"layout": "image([n,c,h,w]->[n,h,w,c]),scores(nc)"},
        {"layout": "image[?,c,?,?]->[...,c]"},
        {"source_layout": "nc...", "target_layout": "image(n...c)"},
        {"layout": {"image": decant.LayoutMap("NCHW", decant.Layout("NHWC"))}},
    ],
)
def test_bytes_in_another_layout(save, both, layouts):
    case = classifier("1, 1, 1, 1")
    model = decant.convert_model(
        save(case.model), "image[2,3,6,7]{u8}", mean_values="(3,-1,2)", scale=255, **layouts
    )
    assert ports(model.inputs) == ["'image' u8[2,6,7,3]"]
    assert op_names(model).count("Transpose") == 1
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 7, 3), np.uint8)
    case.model.graph.input[0].type.tensor_type.ClearField("shape")
    prepared = ((pixels - MEAN) / 255).transpose(0, 3, 1, 2)
    expected = [inner(case, "scores", image=one[None])[0] for one in prepared]
    assert_same(both(model, [pixels]), [np.concatenate(expected)])


def test_layouts_reach_openvino(save, both, tmp_path):
    case = classifier()
    layout = "image(nchw),joined(nchw->nhwc)"
    model = decant.convert_model(save(case.model), output="joined", layout=layout)
    assert_same(both(model, [IMAGE]), [inner(case, "joined")[0].transpose(0, 2, 3, 1)])
    theirs = OPENVINO.read_model(tmp_path / "out.xml")
    assert theirs.get_parameters()[0].layout == openvino.Layout("NCHW")
    assert theirs.get_results()[0].layout == openvino.Layout("NHWC")
    again = decant.Core().read_model(tmp_path / "out.xml")
    assert (again.input().layout, again.output().layout) == ("NCHW", "NHWC")


def test_unnamed_means_keep_their_order(save, both):
    case = from_text("g (float[1] a, float[1] b) => (x, y) { x = Neg(a) y = Neg(b) }")
    model = decant.convert_model(save(case.model), mean_values="[9],[1]")
    assert [y.item() for y in both(model, [np.float32([0])] * 2)] == [9, 1]


@pytest.mark.parametrize("source", ["onnx", "xml"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "fed", "made"),
    [
        (None, "pooled,features", ["image"], ["pooled", "features"]),
        ("features", None, ["features"], ["scores"]),
        ("pool", "flatten:0", ["joined"], ["row"]),
        ("0:relu,1:join", "join", ["features", "features"], ["joined"]),
        ("positive,image", "pool", ["positive", "image"], ["pooled"]),
    ],
)
def test_cuts(save, both, tmp_path, source, inputs, outputs, fed, made):
    case = classifier()
    path = save(case.model)
    if source == "xml":
        decant.save_model(decant.Core().read_model(path), path := tmp_path / "whole.xml")
    model = decant.convert_model(path, inputs, outputs)
    arrays = [IMAGE if name == "image" else inner(case, name)[0] for name in fed]
    assert_same(both(model, arrays), inner(case, *made))
    assert [port.any_name for port in model.outputs] == made
    for name, port in zip((inputs or "image").split(","), model.inputs, strict=True):
        assert name in port.names


def test_a_cut_removes_unsupported_ops(save, both):
    nodes = [
        helper.make_node("Decode", ["bytes"], ["pixels"], domain="acme"),
        helper.make_node("Relu", ["pixels"], ["positive"]),
        helper.make_node("Draw", ["positive"], ["y"], domain="acme"),
    ]
    path = save(make_model(nodes, [declare("bytes", noise(9))], "y"))
    with pytest.raises(decant.Error, match="shape of 'pixels' cannot be inferred"):
        decant.convert_model(path, "pixels", "positive")
    model = decant.convert_model(path, "pixels[2]{i32}", "positive")
    assert both(model, [np.int32([-1, 2])])[0].tolist() == [0, 2]


SWITCHED = """
g (float[2] x, bool train, int64[n] shift) => (y) {
    s = Cast<to = 1>(shift)
    y = If(train) <then_branch = t () => (a) { a = Neg(x) },
                   else_branch = e () => (b) { b = Add(x, s) }>
}"""


@pytest.mark.parametrize(
    "options",
    [
        {"input": "x,train->False,shift[2]{i32}->[3 4]"},
        {"input": "shift->[3,4], train -> FALSE"},
        {"freeze_placeholder_with_value": "train->false,shift->[3 4]"},
        {"input": [decant.InputCutInfo(n, value=v) for n, v in (("train", 0), ("shift", [3, 4]))]},
    ],
)
def test_frozen_inputs(save, both, options):
    model = decant.convert_model(save(from_text(SWITCHED).model), **options)
    assert (ports(model.inputs), op_names(model)) == (["'x' f32[2]"], ["Add"])
    assert both(model, [np.float32([1, 1])])[0].tolist() == [4, 5]


def test_shapes_stay_changeable_unless_static(save, tmp_path):
    text = """g (float[n, m] x) => (y) {
        s = Shape(x) c = ReduceProd(s) f = Cast<to = 1>(c) y = Div(x, f) }"""
    path = save(from_text(text).model)
    assert op_names(decant.convert_model(path, "x[2,3]", static_shape=True)) == ["Divide"]
    decant.save_model(decant.convert_model(path, "x[2,3]"), tmp_path / "open.xml")
    theirs = OPENVINO.read_model(tmp_path / "open.xml")
    assert list(theirs.input().shape) == [2, 3]
    theirs.reshape([4, 5])
    assert_same([OPENVINO.compile_model(theirs, "CPU")(noise(4, 5))[0]], [noise(4, 5) / 20], 1e-2)


def test_make_stateful(save, tmp_path):
    text = "g (float[2] x, float[2] old) => (y, new) { new = Add(x, old) y = Neg(new) }"
    transform = ("MakeStateful", {"param_res_names": {"old": "new"}})
    model = decant.convert_model(save(from_text(text).model), transform=transform)
    decant.save_model(model, tmp_path / "model.xml")
    for core in (decant.Core(), OPENVINO):
        request = core.compile_model(tmp_path / "model.xml", "CPU").create_infer_request()
        assert [request.infer([np.float32([1, 2])])[0][1] for _ in range(3)] == [-2, -4, -6]
        assert [state.name for state in request.query_state()] == ["oldnew"]


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_low_latency(save, tmp_path, op, gates):
    text = f"g (float[t, 1, 3] x) => (y) {{ y = {op}<hidden_size = 2>(x, w, r) }}"
    steps = noise(4, 1, 3)
    case = with_weights(
        from_text(text, x=steps), w=noise(1, 2 * gates, 3), r=noise(1, 2 * gates, 2)
    )
    model = decant.convert_model(save(case.model), "x[1,1,3]", transform="LowLatency2")
    decant.save_model(model, tmp_path / "model.xml")
    for core in (decant.Core(), OPENVINO):
        config = {"INFERENCE_PRECISION_HINT": "f32"}
        request = core.compile_model(tmp_path / "model.xml", "CPU", config).create_infer_request()
        one_by_one = [request.infer([step[None]])[0].copy() for step in steps]
        assert_same([np.concatenate(one_by_one)], case.onnxruntime())


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"input": "imge"}, "did you mean 'image'"),
        ({"output": "poled"}, "did you mean 'pooled'"),
        ({"output": "conv:3"}, "node 'conv' has no output 3"),
        ({"input": "positive"}, "still depend on the input 'image'"),
        ({"input": "row", "output": "pooled"}, "no output depends on 'row'"),
        ({"input": "image->[1 2]"}, "2 numbers do not fill"),
        ({"input": "image{float}"}, "float"),
        ({"mean_values": "[1,2]"}, "which axis"),
        ({"mean_values": "[1,2]", "layout": "nchw"}, "has 3 channels, but 2"),
        ({"mean_values": "img[1,2,3]"}, "no input named 'img'"),
        ({"mean_values": "[1],[2]"}, "2 entries without names"),
        ({"mean_values": "1,2,3"}, "numbers in brackets"),
        ({"scale_values": "[1,0,1]"}, "must not be 0"),
        ({"scale": 2, "scale_values": "[2]"}, "one or the other"),
        ({"input": "features", "reverse_input_channels": True}, "no input with three channels"),
        ({"layout": "nhw"}, "does not suit 4 axes"),
        ({"layout": "nchw->nhwd"}, "no axis D"),
        ({"layout": "ncch"}, "'C' twice"),
        ({"target_layout": "nhwc"}, "source layout is not known"),
        ({"layout": "nchw", "target_layout": "nhwc"}, "exclude each other"),
        ({"batch": 0}, "at least one"),
        ({"batch": 2, "layout": "?chw"}, "no batch axis"),
        ({"transform": "LowLatency"}, "did you mean 'LowLatency2'"),
        ({"transform": "LowLatency2"}, "no recurrent layer"),
        ({"transform": "MakeStateful[param_res_names={'image':'scores'}]"}, "cannot be fed back"),
        ({"extensions": "ops.so"}, "cannot load the extension"),
        ({"transformations_config": "yolo.json"}, "does not contain"),
        ({"framework": "caffe"}, "expected one of onnx"),
        ({"mean_value": "[1]"}, "did you mean 'mean_values'"),
    ],
)
def test_refusals(save, options, phrase):
    with pytest.raises(decant.Error, match=phrase):
        decant.convert_model(save(classifier().model), **options)


def test_awkward_names(save):
    name = "a,b[0] (x)->{y}\\"
    nodes = [helper.make_node("Relu", [name], [name + "!"])]
    path = save(make_model(nodes, [declare(name, noise(1, 3))], [name + "!"]))
    options = {"mean_values": {name: [1]}, "layout": {name: "nc"}}
    model = decant.convert_model(path, {name: [2, 3]}, [name + "!"], **options)
    assert (model.input(name).shape, model.input(name).layout) == ([2, 3], "NC")
