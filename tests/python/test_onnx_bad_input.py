"""A bad ONNX file gets one message that says what is wrong, and where."""

import os

import numpy as np
import pytest
from onnx import TensorProto, helper

import decant
from cases import Fixed, declare, f32, from_text, make_model, noise, one_node


def assert_refused(path, *phrases):
    with pytest.raises(decant.Error) as refusal:
        decant.convert_model(path)
    for phrase in (path.name, *phrases):
        assert phrase in str(refusal.value)


def weighted_model():
    return one_node("MatMul", noise(2, 40), Fixed(noise(40, 50))).model


def test_missing_file(tmp_path):
    assert_refused(tmp_path / "absent.onnx", "No such file")


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "empty"),
        (b"Not found, so sorry", "not an ONNX model"),
        (b"\x08\x07", "no graph"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"),
    ],
)
def test_other_content(tmp_path, content, phrase):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    assert_refused(path, phrase)


def test_file_cut_anywhere(save):
    path = save(weighted_model())
    whole = path.read_bytes()
    for size in [*range(1, 120), *range(len(whole) - 80, len(whole) - 4)]:
        path.write_bytes(whole[:size])
        assert_refused(path)
    path.write_bytes(whole[:-1000])
    assert_refused(path, "cut short")


def test_damaged_bytes_never_crash(save):
    case = one_node(
        "Conv", noise(1, 2, 5), Fixed(noise(2, 1, 2)), group=2, pads=[1, 0], strides=[2]
    )
    path = save(case.model)
    whole = path.read_bytes()
    refused = 0
    for position in range(len(whole)):
        for byte in (0, 1, 0x7F, 0xFF):
            path.write_bytes(whole[:position] + bytes([byte]) + whole[position + 1 :])
            try:
                decant.convert_model(path)
            except decant.Error:
                refused += 1
    assert refused > len(whole)


def with_external_weights(**entries):
    model = weighted_model()
    weights = model.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("entries", "phrase"),
    [
        ({"location": "absent.bin"}, "absent.bin"),
        ({}, "no location"),
        ({"location": "weights.bin", "offset": 4}, "8000 bytes"),
        ({"location": "weights.bin", "offset": -4}, "offset"),
        ({"location": "weights.bin", "offset": "soon"}, "offset"),
        ({"location": "weights.bin", "length": 12}, "8000"),
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "{outside}"}, "outside the model's folder"),
        ({"location": "pipe"}, "pipe"),
    ],
)
def test_external_data(tmp_path, entries, phrase):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    folder.mkdir()
    outside.write_bytes(bytes(8000))
    (folder / "weights.bin").write_bytes(bytes(8000))
    (folder / "link.bin").symlink_to(outside)
    os.mkfifo(folder / "pipe")
    entries = {key: str(value).format(outside=outside) for key, value in entries.items()}
    (folder / "m.onnx").write_bytes(with_external_weights(**entries))
    assert_refused(folder / "m.onnx", "'x1'", phrase)


@pytest.mark.parametrize("dims", [[40, 51], [-40, -50], [2**40, 2**40]])
def test_dims_that_disagree_with_the_data(save, dims):
    model = weighted_model()
    model.graph.initializer[0].dims[:] = dims
    assert_refused(save(model), "'x1'")


def test_unsupported_ops_come_in_one_report(save):
    branch = helper.make_graph([helper.make_node("Hidden", [], ["h"], "deep")], "branch", [], [])
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], "first", domain="acme"),
        helper.make_node("Frobnicate", ["a"], ["b"], "second", domain="acme"),
        helper.make_node("Gelu", ["b"], ["c"], "early"),
        helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch),
    ]
    path = save(make_model(nodes, [declare("x", noise(2))], "y", opset=13))
    assert_refused(path, "acme.Frobnicate", "2 nodes", "'first'", "Gelu", "'early'", "Hidden")


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        (one_node("Relu", noise(2), slope=0.5), "'slope'"),
        (one_node("Softmax", noise(2), axis=1.5), "'axis'"),
        (one_node("Softmax", noise(2), axis=3), "axis 3"),
        (one_node("Concat", noise(2), noise(2)), "'axis'"),
        (one_node("Add", noise(2)), "input 1"),
        (one_node("Relu", noise(2), noise(2)), "input 1"),
        (one_node("Relu", noise(2), outputs=2), "output"),
        (one_node("Add", noise(2), noise(3)), "3"),
        (one_node("Add", noise(2), np.arange(2)), "i64"),
        (one_node("MaxPool", noise(1, 1, 4), kernel_shape=[2], auto_pad="MIDDLE"), "MIDDLE"),
        (one_node("MaxPool", noise(1, 1, 4), kernel_shape=[2], strides=[0]), "stride"),
        (one_node("Conv", noise(1, 1, 4), noise(1, 1, 2), pads=[1]), "pads"),
        (one_node("Conv", noise(1, 1, 4), noise(1, 1, 2), kernel_shape=[3]), "kernel_shape"),
    ],
)
def test_bad_node(save, case, phrase):
    assert_refused(save(case.model), "'the_node'", phrase)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("g (float[1] x) => (y) { y = Add(x, ghost) }", "'ghost'"),
        ("g (float[1] x) => (ghost) { y = Relu(x) }", "'ghost'"),
        ("g (float[1] x) => (y) { y = Add(x, z) z = Relu(y) }", "cycle"),
        ("g (float[1] x) => (y) { y = Relu(x) y = Abs(x) }", "'y'"),
        ("g (complex64[1] x) => (y) { y = Identity(x) }", "COMPLEX64"),
        (
            """g (float[1] x) => (y) { y = local.Forever(x) }
            <domain: "local", opset_import: ["local" : 1]>
            Forever (a) => (b) { b = local.Forever(a) }""",
            "calls itself",
        ),
    ],
)
def test_bad_graph(save, text, phrase):
    assert_refused(save(from_text(text).model), phrase)


@pytest.mark.parametrize("opset", [6, 99])
def test_opset_out_of_range(save, opset):
    assert_refused(save(one_node("Add", f32(1), f32(1), opset=opset).model), f"opset {opset}")
