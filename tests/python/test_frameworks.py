"""`convert_model` takes models that live in Python."""

import io

import pytest

import decant
from cases import Fixed, assert_same, noise, one_node

CASE = one_node("MatMul", noise(2, 3), Fixed(noise(3, 900)))
SERIALIZED = CASE.model.SerializeToString()


@pytest.mark.parametrize(
    "model", [CASE.model, SERIALIZED, io.BytesIO(SERIALIZED)], ids=["proto", "bytes", "stream"]
)
def test_onnx_in_memory(model):
    converted = decant.convert_model(model)
    assert_same(decant.compile_model(converted)(CASE.inputs).to_tuple(), CASE.onnxruntime())


def test_other_objects_are_refused():
    with pytest.raises(decant.Error, match="found dict"):
        decant.convert_model({})
    with pytest.raises(decant.Error, match="only for a torch"):
        decant.convert_model(SERIALIZED, example_input=noise(2, 3))
