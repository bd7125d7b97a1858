"""What the IR writer puts on disk, and what the reader makes of damaged files."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper, numpy_helper

import decant
from cases import Case, Fixed, assert_same, declare, f32, make_model, noise, one_node
from runners import in_openvino, on_device


@pytest.fixture
def write(save, tmp_path):
    def write(case, name="model.xml", **options):
        decant.save_model(decant.convert_model(save(case.model)), tmp_path / name, **options)
        return tmp_path / name

    return write


def constants(xml):
    layers = ElementTree.parse(xml).iter("layer")
    return [layer.find("data").attrib for layer in layers if layer.get("type") == "Const"]


def chain(op, x, *operands):
    """op(op(x, first), second)... with a Tanh between, which keeps the steps apart."""
    nodes, last = [], "x"
    for i in range(len(operands)):
        nodes += [
            helper.make_node(op, [last, f"w{i}"], [f"p{i}"]),
            helper.make_node("Tanh", [f"p{i}"], [last := f"t{i}"]),
        ]
    weights = [numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(operands)]
    return Case(make_model(nodes, [declare("x", x)], [last], weights), {"x": x})


def test_weights_are_aligned_and_stored_once(write):
    first = noise(301, 301) / 20
    differs_at_the_end = first.copy()
    differs_at_the_end[-1, -1] += 1
    case = chain("MatMul", noise(1, 301), first, differs_at_the_end, first, noise(301, 3))
    xml = write(case)
    offsets = [int(constant["offset"]) for constant in constants(xml)]
    assert offsets[0] == offsets[2]
    assert len(set(offsets)) == 3
    assert all(offset % 64 == 0 for offset in offsets)
    assert_same(in_openvino(xml, case.inputs), case.onnxruntime())


@pytest.mark.parametrize("compress", [False, True])
def test_bytes_are_the_same_every_time_and_after_reading_back(write, tmp_path, compress):
    case = chain("MatMul", noise(1, 500), noise(500, 500), noise(500, 77))
    first = write(case, "first.xml", compress_to_fp16=compress)
    second = write(case, "second.xml", compress_to_fp16=compress)
    third = tmp_path / "third.xml"
    decant.save_model(decant.Core().read_model(first), third)
    for suffix in (".xml", ".bin"):
        assert len({xml.with_suffix(suffix).read_bytes() for xml in (first, second, third)}) == 1


def test_f16_weights_are_rounded_to_nearest(write):
    weights = noise(333, 411) * np.logspace(-7, 3, 411, dtype=np.float32)
    case = one_node("MatMul", noise(2, 333), Fixed(weights))
    xml = write(case, compress_to_fp16=True)
    halves = weights.astype(np.float16)
    assert xml.with_suffix(".bin").read_bytes() == halves.tobytes()
    expected = [case.inputs["x0"] @ halves.astype(np.float32)]
    assert_same(in_openvino(xml, case.inputs), expected)
    assert_same(on_device("CPU", xml, case.inputs), expected)


def with_last(array, value):
    array[-1, -1] = value
    return array


@pytest.mark.parametrize(
    ("op", "constant", "stored"),
    [
        ("MatMul", with_last(noise(400, 400), 65519), "f16"),
        ("MatMul", with_last(noise(400, 400), 65520), "f32"),
        ("MatMul", with_last(noise(400, 400), 1e-12), "f16"),
        ("MatMul", noise(400, 400) * 1e-6, "f32"),
        ("MatMul", with_last(noise(400, 400) * 1e-9, 1), "f32"),
        ("Div", with_last(np.full((400, 400), 0.3, np.float32), 1e-12), "f32"),
        ("Add", with_last(np.full((400, 400), 0.3, np.float32), -np.inf), "f16"),
        ("Add", with_last(noise(400, 400), np.finfo(np.float32).min), "f32"),
        ("Add", np.arange(4000, 4400, dtype=np.float32), "f32"),
        ("Mul", f32(0.1), "f32"),
        ("Less", noise(400), "f32"),
    ],
)
def test_what_f16_would_damage_stays_f32(write, op, constant, stored):
    xml = write(one_node(op, noise(400, 400), Fixed(constant)), compress_to_fp16=True)
    assert [constant["element_type"] for constant in constants(xml)] == [stored]


def test_window_attributes_have_their_ir_spelling(write):
    case = one_node("AveragePool", noise(1, 1, 9), kernel_shape=[3], pads=[1, 2], ceil_mode=1)
    assert ElementTree.parse(write(case)).find(".//layer[@type='AvgPool']/data").attrib == {
        "strides": "1",
        "pads_begin": "1",
        "pads_end": "2",
        "auto_pad": "explicit",
        "kernel": "3",
        "rounding_type": "ceil_torch",
        "exclude-pad": "true",
    }


@pytest.fixture
def product(write):
    case = one_node("MatMul", noise(2, 100), Fixed(noise(100, 3)))
    return case, write(case)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace('"false"', '" False "').replace("MatMul", "matmul").encode(),
    ],
)
def test_xml_as_editors_save_it(product, encode):
    case, xml = product
    xml.write_bytes(encode(xml.read_text()))
    assert_same(on_device("REFERENCE", xml, case.inputs), case.onnxruntime())


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("</net>", "", "damaged or cut short"),
        ('version="11"', 'version="12"', "IR version 12"),
        ('type="MatMul"', 'type="Magic"', "Magic (opset1): 1 node, 'the_node'"),
        ("transpose_a=", "transpose_c=", "layer 'the_node' (MatMul): the attribute transpose_c"),
        ('transpose_a="false"', 'transpose_a="no"', "expected true or false, found 'no'"),
        ('offset="0"', 'offset="-64"', "cut short or belongs to another model"),
        ('size="1200"', 'size="12"', "takes 1200 bytes"),
        ('from-layer="0" from-port="0"', 'from-layer="2" from-port="2"', "depends on itself"),
        ('from-layer="0"', 'from-layer="9"', 'from-layer="9", which does not exist'),
        ('<edge from-layer="0"', '<none from-layer="0"', "no edge leads to input 0"),
    ],
)
def test_damaged_xml(product, old, new, phrase):
    _, xml = product
    xml.write_text(xml.read_text().replace(old, new))
    with pytest.raises(decant.Error, match=f"(?s)model.xml: .*{re.escape(phrase)}"):
        decant.Core().read_model(xml)


def test_missing_or_cut_weights(product):
    _, xml = product
    weights = xml.with_suffix(".bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(decant.Error, match="which has only 1199"):
        decant.Core().read_model(xml)
    weights.unlink()
    with pytest.raises(decant.Error, match=r"weights are missing.*model\.bin"):
        decant.Core().read_model(xml)
