"""A tensor reads the same however the file stores it."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from cases import Case, assert_same, declare, f32, integers, make_model, noise
from runners import RUNNERS

PLAIN_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
NARROW_TYPES = [
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
    "int4",
    "uint4",
    "int2",
    "uint2",
]
# The larger size is beyond what the reader copies, so those tensors stay in the file.
SIZES = [7, 20001]
FORMS = ["raw", "typed", "external"]


def sample(dtype, size):
    if dtype.kind in "iu":
        return integers(dtype, size)
    return noise(size) > 0 if dtype.kind == "b" else (3 * noise(size)).astype(dtype)


def stored(array, form):
    if form != "typed":
        return numpy_helper.from_array(array, "w")
    return helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array)


def save_as(save, model, form):
    external = form == "external"
    return save(model, save_as_external_data=external, size_threshold=0, convert_attribute=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", PLAIN_TYPES)
@pytest.mark.parametrize("way", ["reference", "read_back"])
def test_every_bit_survives(save, way, dtype, size, form):
    array = sample(np.dtype(dtype), size)
    model = make_model([helper.make_node("Identity", ["w"], ["y"])], [], "y", [stored(array, form)])
    assert_same(RUNNERS[way](save_as(save, model, form), {}), [array], tolerance=0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", NARROW_TYPES)
@pytest.mark.parametrize("way", RUNNERS)
def test_narrow_types(way, save, dtype, size, form):
    array = sample(np.dtype(getattr(ml_dtypes, dtype)), size)
    nodes = [
        helper.make_node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("Add", ["x", "wide"], ["y"]),
    ]
    x = np.zeros(size, np.float32)
    model = make_model(nodes, [declare("x", x)], "y", [stored(array, form)], opset=25)
    path = save_as(save, model, form)
    assert_same(RUNNERS[way](path, {"x": x}), [f32(array)], tolerance=0)


@pytest.mark.parametrize("form", FORMS)
def test_large_constant_inside_a_branch(runner, save, form):
    def branch(array):
        node = helper.make_node("Constant", [], ["w"], value=stored(array, form))
        return helper.make_graph([node], "branch", [], [declare("w", array)])

    first, second = noise(5000), noise(5000, seed=1)
    node = helper.make_node(
        "If", ["c"], ["y"], then_branch=branch(first), else_branch=branch(second)
    )
    path = save_as(save, make_model([node], [declare("c", np.array(True))], "y"), form)
    assert_same(runner(path, {"c": np.array(True)}), [first], tolerance=0)
    assert_same(runner(path, {"c": np.array(False)}), [second], tolerance=0)


def test_strings(run_on_plugins):
    words = np.array([["plain", ""], ["zwölf", "a,b c"]], object)
    node = helper.make_node("Identity", ["w"], ["y"])
    [result] = run_on_plugins(Case(make_model([node], [], "y", [stored(words, "typed")]), {}))
    assert result.tolist() == words.tolist()


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(run, indices):
    x = np.zeros((2, 3), np.float32)
    model = make_model([helper.make_node("Add", ["x", "w"], ["y"])], [declare("x", x)], "y")
    values = numpy_helper.from_array(f32([7, 9]), "w")
    positions = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, positions, [2, 3]))
    assert_same(run(Case(model, {"x": x})), [f32([[0, 7, 0], [0, 0, 9]])])


def test_model_in_a_cache_of_symbolic_links(runner, tmp_path):
    """Hugging Face keeps files under their hashes, and links to them from a snapshot folder."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main" / "onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    x, w = noise(900), noise(900, seed=1)
    node = helper.make_node("Add", ["x", "w"], ["y"])
    model = make_model([node], [declare("x", x)], "y", [stored(w, "raw")])
    onnx.save(model, snapshot / "m.onnx", save_as_external_data=True, location="m.onnx_data")
    for name, digest in (("m.onnx", "1f0e"), ("m.onnx_data", "77ab")):
        (snapshot / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
    assert_same(runner(snapshot / "m.onnx", {"x": x}), [x + w])
