"""Bodies, state, compressed weights and notes in IR that OpenVINO wrote."""

import numpy as np
import pytest

import decant
from cases import assert_same, noise
from runners import OPENVINO, in_openvino
from tools.rivals import F32, openvino

ops = openvino.opset13


@pytest.fixture
def write(tmp_path):
    def write(model, compress_to_fp16=False):
        openvino.save_model(model, tmp_path / "theirs.xml", compress_to_fp16)
        return tmp_path / "theirs.xml"

    return write


@pytest.fixture
def check(write, runner):
    def check(model, *inputs, **options):
        path = write(model, **options)
        assert_same(runner(path, inputs), in_openvino(path, inputs))

    return check


def parameter(*shape, dtype=np.float32):
    return ops.parameter(list(shape), dtype)


@pytest.mark.parametrize("walk", [(0, 2, 2, -1), (-1, -2, 2, 0)], ids=["forward", "backward"])
def test_tensor_iterator(check, walk):
    part, total, weight = parameter(3, 2), parameter(3, 2), parameter(1)
    next_total = ops.result(ops.tanh(part * weight + total))
    doubled = ops.result(part + part)
    x, start, scale = parameter(3, 8), parameter(3, 2), parameter(1)
    loop = ops.tensor_iterator()
    loop.set_body(openvino.Model([next_total, doubled], [part, total, weight]))
    loop.set_sliced_input(part, x.output(0), *walk, 1)
    loop.set_merged_input(total, start.output(0), next_total.output(0))
    loop.set_invariant_input(weight, scale.output(0))
    outputs = [
        loop.get_concatenated_slices(next_total.output(0), *walk, 1),
        loop.get_iter_value(next_total.output(0), -1),
        loop.get_iter_value(doubled.output(0), -1),
    ]
    check(openvino.Model(outputs, [x, start, scale]), noise(3, 8), noise(3, 2), noise(1))


def test_loop_that_ends_on_a_condition(check):
    step, grown = parameter(1, dtype=np.int32), parameter(-1)
    longer = ops.result(ops.concat([grown, ops.convert(step, np.float32)], 0))
    going = ops.result(ops.less(step, np.int32(3)))
    x = parameter(2)
    loop = ops.loop(ops.constant(np.int64(-1)), ops.constant(True))
    loop.set_function(openvino.Model([going, longer], [step, grown]))
    loop.set_special_body_ports([0, 0])
    loop.set_merged_input(grown, x.output(0), longer.output(0))
    check(openvino.Model([loop.get_iter_value(longer.output(0), -1)], [x]), noise(2))


@pytest.mark.parametrize("condition", [False, True])
def test_if(check, condition):
    a, b, c = parameter(2), parameter(2), parameter(2)
    total, negated = ops.result(a + b), ops.result(ops.negative(c))
    truth, x, y = parameter(dtype=bool), parameter(2), parameter(2)
    choice = ops.if_op(truth)
    choice.set_then_body(openvino.Model([total], [a, b]))
    choice.set_else_body(openvino.Model([negated], [c]))
    choice.set_input(x.output(0), a, None)
    choice.set_input(y.output(0), b, c)
    model = openvino.Model([choice.set_output(total, negated)], [truth, x, y])
    check(model, np.array(condition), noise(2), noise(2, seed=1))


@pytest.mark.parametrize("storage", ["u8", "i8", "u4", "i4", "nf4"])
def test_compressed_weights_stay_compressed(check, write, tmp_path, storage):
    codes = np.random.default_rng(0).integers(0, 8, 32 * 4 * 16)
    values = codes / 8 - 0.5 if storage == "nf4" else codes
    element = getattr(openvino.Type, storage)
    stored = openvino.op.Constant(element, openvino.Shape([32, 4, 16]), values.tolist())
    scaled = (ops.convert(stored, np.float32) - ops.constant(np.float32(3))) * ops.constant(
        noise(32, 4, 1)
    )
    x = parameter(5, 64)
    model = openvino.Model([ops.matmul(x, ops.reshape(scaled, [32, 64], False), False, True)], [x])
    check(model, noise(5, 64))
    decant.save_model(decant.convert_model(write(model)), tmp_path / "ours.xml")
    assert f'element_type="{storage}"' in (tmp_path / "ours.xml").read_text()


def test_f16_weights(check):
    x = parameter(5, 200)
    model = openvino.Model([ops.matmul(x, ops.constant(noise(200, 200)), False, False)], [x])
    check(model, noise(5, 200), compress_to_fp16=True)


def running_total(initial):
    x = parameter(2)
    declared = ("total", np.float32, [2])
    before = ops.read_value(x * x, *declared) if initial else ops.read_value(*declared)
    after = before + x
    return openvino.Model([ops.result(after)], [ops.assign(after, "total")], [x])


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
@pytest.mark.parametrize("initial", [False, True])
def test_state_is_held_per_request(write, tmp_path, device, initial):
    path = write(running_total(initial))
    decant.save_model(decant.convert_model(path), tmp_path / "ours.xml")
    compiled = decant.compile_model(path, device)
    requests = [
        OPENVINO.compile_model(path, "CPU", F32).create_infer_request(),
        OPENVINO.compile_model(tmp_path / "ours.xml", "CPU", F32).create_infer_request(),
        compiled.create_infer_request(),
        compiled.create_infer_request(),
    ]
    for step in range(5):
        totals = [request.infer([noise(2, seed=step)])[0] for request in requests]
        assert_same(totals, [totals[0]] * len(requests))
        for request in requests if step == 2 else ():
            request.reset_state()


def test_state_can_be_read_and_set(write):
    request = decant.compile_model(write(running_total(False))).create_infer_request()
    (total,) = request.query_state()
    assert (total.name, total.state) == ("total", None)
    total.state = [10, 20]
    request.infer([[1, 2]])
    assert total.state.tolist() == [11, 22]
    with pytest.raises(decant.Error, match="variable 'total': expected the shape"):
        total.state = noise(3)


def test_names_and_notes_are_kept(write, tmp_path):
    x = parameter(1, 3, 2, 2)
    x.set_layout(openvino.Layout("NCHW"))
    inner = ops.exp(x, name="layer <1>")
    y = ops.tanh(inner)
    for node, names in ((x, {"in,put", "alias"}), (inner, {"a", "b"}), (y, {"y", "z"})):
        node.output(0).tensor.set_names(names)
    model = openvino.Model([y], [x], "net")
    model.set_rt_info("cat & dog", ["model_info", "labels"])
    path = write(model)
    note = '<user_data name="origin" value="here" />'
    exp = 'type="Exp" version="opset1">'
    path.write_text(path.read_text().replace(exp, f"{exp}<rt_info>{note}</rt_info>"))
    decant.save_model(decant.Core().read_model(path), tmp_path / "ours.xml")
    assert note in (tmp_path / "ours.xml").read_text()

    def described(model):
        (exp,) = [node for node in model.get_ops() if node.get_type_name() == "Exp"]
        return (
            [port.names for port in (model.input(), exp.output(0), model.output())],
            (model.friendly_name, exp.friendly_name),
            str(model.get_parameters()[0].layout),
            model.get_rt_info(["model_info", "labels"]).astype(str),
        )

    assert described(OPENVINO.read_model(tmp_path / "ours.xml")) == described(model)


def test_version_10(write, runner, tmp_path):
    x = parameter(2, 3)
    path = write(openvino.Model([ops.relu(x)], [x]))
    path.write_text(path.read_text().replace('version="11"', 'version="10"'))
    assert_same(runner(path, [noise(2, 3)]), in_openvino(path, [noise(2, 3)]))


def test_v10_ports_have_their_layers_names_and_no_f16(write):
    x = ops.parameter([2], np.float16)
    y = ops.relu(x)
    x.friendly_name, y.friendly_name = "first_layer", "last_layer"
    x.output(0).set_names({"x"})
    y.output(0).set_names({"y"})
    path = write(openvino.Model([y], [x]))
    path.write_text(path.read_text().replace('version="11"', 'version="10"'))
    ours, theirs = decant.compile_model(path), OPENVINO.compile_model(path, "CPU")
    for name in ("inputs", "outputs"):
        assert getattr(ours, name)[0].names == getattr(theirs, name)[0].names
    inputs = {"first_layer": np.float32([-1, 2])}
    assert_same([ours(inputs)["last_layer"]], [theirs(inputs)["last_layer"]])
