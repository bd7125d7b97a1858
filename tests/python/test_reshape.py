"""New input shapes for models whose exporter wrote the old sizes into constants."""

import numpy as np
import pytest

import decant
from cases import Case, assert_same, from_text, noise
from runners import OPENVINO
from tools.rivals import F32


def graph(shape, body, **targets):
    constants = ", ".join(
        f"int64[{len(sizes)}] {name} = {{{', '.join(map(str, sizes))}}}"
        for name, sizes in targets.items()
    )
    return from_text(f"g (float{shape} x) => (y) <{constants}> {{ {body} }}", x=noise(*shape))


ATTENTION = """
    h = Reshape(x, heads) q = Transpose<perm = [0, 2, 1, 3]>(h) m = Reshape(q, merged)
    k = Transpose<perm = [0, 2, 1]>(m) s = MatMul(m, k) p = Softmax(s) o = MatMul(p, m)
    y = Reshape(o, flat)"""
SEQUENCE_FIRST = """
    t = Transpose<perm = [1, 0, 2]>(x) r = Reshape(t, rows) e = Softmax(r) b = Reshape(e, back)
    y = Transpose<perm = [1, 0, 2]>(b)"""
TOKEN = """
    token = Constant<value = float[1, 1, 2] {5, 6}>() r = Reshape(x, s)
    y = Concat<axis = 1>(token, r)"""

BATCHED = {
    "flatten": graph([1, 3, 2], "y = Reshape(x, s)", s=[1, 6]),
    "flatten with -1": graph([1, 3, 2], "y = Reshape(x, s)", s=[1, -1]),
    "already free": graph([1, 3, 2], "y = Reshape(x, s)", s=[-1, 1, 6]),
    "attention": graph([1, 5, 6], ATTENTION, heads=[1, 5, 2, 3], merged=[2, 5, 3], flat=[1, 30]),
    "sequence first": graph([1, 5, 6], SEQUENCE_FIRST, rows=[5, 6], back=[5, 1, 6]),
    "class token": graph([1, 6], TOKEN, s=[1, 3, 2]),
}


def one_by_one(case, batch):
    return [np.concatenate([Case(case.model, {"x": x[None]}).onnxruntime()[0] for x in batch])]


@pytest.mark.parametrize("size", [4, -1])
@pytest.mark.parametrize("way", ["flag", "reshape", "edited", "from IR"])
@pytest.mark.parametrize("name", BATCHED)
def test_each_sample_gets_what_it_would_get_alone(save, tmp_path, name, way, size):
    case = BATCHED[name]
    path = save(case.model)
    if way == "from IR":
        decant.save_model(decant.convert_model(path), path := tmp_path / "old.xml")
    model = decant.convert_model(path, batch=size if way == "flag" else None)
    if way == "edited":
        decant.preprocess.PrePostProcessor(model).build().add_outputs(model.input())
    if way != "flag":
        model.reshape([size, *case.inputs["x"].shape[1:]])
    assert model.input().partial_shape[0] == size

    batch = noise(4, *case.inputs["x"].shape[1:])
    decant.save_model(model, tmp_path / "new.xml")
    for core in (decant.Core(), OPENVINO):
        config = F32 if core is OPENVINO else {}
        result = core.compile_model(tmp_path / "new.xml", "CPU", config)(batch)
        assert_same([result[0]], one_by_one(case, batch))


def test_an_old_batch_above_one(save):
    path = save(graph([2, 3, 4], "y = Reshape(x, s)", s=[6, 4]).model)
    with pytest.raises(decant.Error, match="may not be the batch"):
        decant.convert_model(path, batch=5)
    assert decant.convert_model(path, batch=5, layout="n...").output().shape == [15, 4]


def test_spatial_axes_that_stay_whole(save):
    body = "a = Reshape(x, split) b = Softmax<axis = 2>(a) y = Reshape(b, merged)"
    path = save(graph([1, 6, 4, 5], body, split=[1, 2, 3, 4, 5], merged=[1, 6, 20]).model)
    larger = graph([2, 6, 7, 3], body, split=[2, 2, 3, 7, 3], merged=[2, 6, 21])
    model = decant.convert_model(path, input_shape=[2, 6, 7, 3])
    assert_same(decant.compile_model(model)(larger.inputs).to_tuple(), larger.onnxruntime())


@pytest.mark.parametrize(
    ("body", "target", "shape", "phrase"),
    [
        ("r = Reshape(x, s) [over] y = Softmax<axis = 0>(r)", [4, 6], [3, 4, 6], "'over'.*mix"),
        ("r = Reshape(x, s) [over] y = ReduceSum(r)", [1, 24], [3, 4, 6], "'over'.*mix"),
        ("[windows] y = Reshape(x, s)", [1, 2, 2, 6], [1, 8, 6], "'windows'.*target"),
    ],
)
def test_the_blocking_node_is_named(save, body, target, shape, phrase):
    model = decant.convert_model(save(graph([1, 4, 6], body, s=target).model))
    with pytest.raises(decant.Error, match=phrase):
        model.reshape(shape)
    assert model.input().shape == [1, 4, 6]


def test_folded_sizes_follow_a_reshape(save):
    body = "s = Shape(x) n = ReduceProd(s) f = Cast<to = 1>(n) y = Div(x, f)"
    path = save(graph([1, 4], body, unused=[0]).model)
    model = decant.convert_model(path)
    model.input().tensor.set_names({"renamed"})
    model.reshape({"renamed": [1, 8]})
    assert_same([decant.compile_model(model)({"renamed": noise(1, 8)})[0]], [noise(1, 8) / 8])
    path.unlink()
    with pytest.raises(decant.Error, match="built into the graph"):
        model.reshape([1, 16])
