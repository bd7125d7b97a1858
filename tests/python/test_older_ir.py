"""IR v10 and v7. `./dev compare` runs the same models in the runtimes of their time."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import decant
from cases import Fixed, assert_same, from_text, noise, one_node
from legacy_layers import LEGACY_CASES, X, Y, formula, ints
from runners import in_openvino, on_device

WRITABLE = [
    case.meaning for case in LEGACY_CASES if case.type not in ("Norm", "MVN", "Tile", "Normalize")
]
V7_MODELS = [
    *(case for case in WRITABLE if "asymmetric" not in str(case.model)),
    formula("h = HardSwish(x) m = ReduceMean(h) s = Sigmoid(x) p = Mul(x, s) y = Sub(p, m)"),
    formula("r = Relu(x) d = Div(r, a) y = Sub(b, d)"),
    one_node("MatMul", X, Fixed(noise(6, 3))),
    one_node("Gather", X, ints(2, 1, -1), axis=1),
    from_text("g (float[1, 3] x) => (b, a) { a = Relu(x) b = Neg(a) }", x=noise(1, 3)),
]
V10_MODELS = [
    *(case.meaning for case in LEGACY_CASES),
    one_node("Slice", X, ints(-1, 1), ints(-(2**63), 2**63 - 1), ints(2, 3), ints(-2, 3)),
    one_node("Gather", X, np.int32([[-1, 0], [2, -3]]), axis=2),
    one_node("Pad", X, ints(0, 0, -1, 2, 0, 0, 2, -3)),
    one_node("Attention", X, Y, -X, is_causal=1, opset=23),
    one_node("Softsign", X),
    one_node("Gelu", X),
    one_node("LayerNormalization", X, Fixed(noise(6))),
    one_node("LSTM", noise(3, 1, 4), Fixed(noise(1, 8, 4)), Fixed(noise(1, 8, 2)), hidden_size=2),
    from_text(
        "g (float[2, 5] x) => (y) { k = Constant<value_ints = [2]>() y, i = TopK(x, k) }",
        x=noise(2, 5),
    ),
    V7_MODELS[-1],
]


def written(case, save, tmp_path, version, **options):
    path = tmp_path / "old.xml"
    decant.save_model(decant.convert_model(save(case.model)), path, ir_version=version, **options)
    return path


@pytest.mark.parametrize("case", LEGACY_CASES, ids=str)
def test_upgrading_v7(case, tmp_path):
    old = case.write(tmp_path / "old.xml")
    decant.save_model(decant.convert_model(old), tmp_path / "new.xml")
    assert_same(on_device("REFERENCE", old, case.inputs), case.meaning.onnxruntime())
    assert_same(in_openvino(tmp_path / "new.xml", case.inputs), case.meaning.onnxruntime())


def test_an_f16_network_of_v5_takes_a_new_batch(tmp_path):
    case = LEGACY_CASES[0]
    model = decant.convert_model(case.write(tmp_path / "old.xml", version=5, half=True), batch=2)
    result = decant.compile_model(model)(np.concatenate([X, X]))["y"]
    assert_same([result[1:]], case.meaning.onnxruntime(), 1e-3)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('strides="2,1"', 'strides="1,1"', "its port states"),
        ('kernel="3,2"', 'kernel="3,1"', "its weights take"),
        ('group="2"', 'group="2" novel="1"', "novel"),
        ('type="Convolution"', 'type="Magic"', "Magic"),
    ],
)
def test_damaged_v7(tmp_path, old, new, phrase):
    path = LEGACY_CASES[0].write(tmp_path / "old.xml")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(decant.Error, match=phrase):
        decant.convert_model(path)


def test_odd_numbers_in_v7_never_crash(tmp_path):
    random, refused = np.random.default_rng(0), 0
    for case in LEGACY_CASES:
        path = case.write(tmp_path / "old.xml")
        parts = re.split(r"(\d+)", path.read_text())
        for _ in range(20):
            changed = list(parts)
            changed[2 * random.integers(len(parts) // 2) + 1] = random.choice(["0", "-1", "9", ""])
            path.write_text("".join(changed))
            try:
                decant.convert_model(path)
            except decant.Error:
                refused += 1
    assert refused > 10 * len(LEGACY_CASES)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("case", V7_MODELS)
def test_writing_v7(case, half, save, tmp_path):
    path = written(case, save, tmp_path, 7, compress_to_fp16=half)
    assert ("FP32" if half else "FP16") not in path.read_text()
    names = [port.any_name for port in decant.Core().read_model(path).outputs]
    assert names == [port.name for port in case.model.graph.output]
    assert_same(on_device("CPU", path, case.inputs), case.onnxruntime(), 2e-3 if half else 1e-5)


@pytest.mark.parametrize("case", V10_MODELS)
def test_writing_v10(case, save, tmp_path):
    path = written(case, save, tmp_path, 10)
    layers = list(ElementTree.parse(path).iter("layer"))
    assert all(re.fullmatch("opset[1-7]", layer.get("version")) for layer in layers)
    assert {port.name for port in case.model.graph.output} <= {
        layer.get("name") for layer in layers
    }
    assert_same(in_openvino(path, case.inputs), case.onnxruntime())
    assert_same(on_device("CPU", path, case.inputs), case.onnxruntime())


@pytest.mark.parametrize(
    ("version", "case", "phrase"),
    [
        (10, one_node("Relu", X, dynamic=True), "needs fixed shapes, but the input 'x0'"),
        (10, one_node("GridSample", X, noise(1, 2, 2, 2)), "'the_node'.*2021 has no op"),
        (7, one_node("CumSum", X, ints(1)), "'the_node'.*no layer"),
        (9, one_node("Relu", X), "11, 10 or 7"),
    ],
)
def test_what_old_ir_cannot_hold(save, tmp_path, version, case, phrase):
    with pytest.raises(decant.Error, match=phrase):
        written(case, save, tmp_path, version)
    assert not (tmp_path / "old.xml").exists()
