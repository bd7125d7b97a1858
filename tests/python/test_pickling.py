import copy
import pickle

import pytest

import decant
from cases import assert_same, f32, from_text
from onnx_suite import NODE_TESTS, listed

X = f32([[1.5, -2]])
LAYER = """
layer (float[batch, 2] x, float[batch, 2] z) => (float[batch, 2] y) <float[2] w = {3, 4}> {
    scaled = Mul(x, w)
    y = Add(scaled, z)
}"""


def round_trip(model):
    return pickle.loads(pickle.dumps(model))


def test_every_node_test_of_onnx_gives_its_results_afterwards():
    core = decant.Core()
    for name in sorted(NODE_TESTS.keys() - listed("onnx_suite_refused.txt")):
        test = NODE_TESTS[name]
        model = core.read_model(test.path)
        twin = round_trip(model)
        assert twin.to_text() == model.to_text(), name
        test.check(core.compile_model(twin, "REFERENCE")(test.read("input")).to_tuple())


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_names_layouts_notes_and_edits_survive(save, duplicate):
    model = decant.convert_model(save(from_text(LAYER).model), layout={"x": "NC"})
    model.name = "edited"
    model.set_rt_info("me", "author")
    model.output().tensor.add_names({"sum"})
    twin = duplicate(model)
    assert (twin.name, twin.rt_info) == ("edited", model.rt_info)
    assert twin.output().names == {"y", "sum"}
    assert twin.input("x").layout == decant.Layout("NC")
    assert twin.to_text() == model.to_text()


def test_a_pickle_needs_no_file(save):
    path = save(from_text(LAYER).model)
    data = pickle.dumps(decant.convert_model(path))
    path.unlink()
    assert_same([decant.compile_model(pickle.loads(data))([X, X])[0]], [X * f32([4, 5])])


def test_fixed_axes_stay_guarded(save):
    twin = round_trip(decant.convert_model(save(from_text(LAYER).model)))
    with pytest.raises(decant.Error, match="built into the graph"):
        twin.reshape({"x": [1, 1]})


def test_another_version_is_refused(save):
    data = pickle.dumps(decant.convert_model(save(from_text(LAYER).model)))
    other = "9" * len(decant.__version__)
    with pytest.raises(decant.Error, match=f"pickled by Decant {other}"):
        pickle.loads(data.replace(decant.__version__.encode(), other.encode()))
