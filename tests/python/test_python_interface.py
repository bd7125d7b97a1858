import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import decant
from cases import Fixed, assert_same, from_text, noise, one_node

PAIR = """
pair (float[n, 3] a, float[n, 3] b) => (float[n, 3] sum, float[n, 3] same) {
    sum = Add(a, b)
    same = Identity(a)
}"""
A, B = noise(2, 3), noise(2, 3, seed=1)


@pytest.fixture
def path(save):
    return save(from_text(PAIR).model)


@pytest.fixture(params=["CPU", "REFERENCE"])
def compiled(request, path):
    return decant.Core().compile_model(path, request.param)


def test_ways_to_give_inputs_and_take_outputs(compiled):
    by_port = dict(zip(compiled.inputs, (A, B), strict=True))
    for inputs in ({"b": B, "a": A}, [A, B], (A, B), {1: B, 0: A}, by_port, [A.tolist(), B]):
        for result in (compiled(inputs), compiled.create_infer_request().infer(inputs)):
            assert result[0] is result["sum"] is result[compiled.output("sum")]
            assert_same(list(result.values()), [A + B, A], tolerance=0)


@pytest.mark.parametrize(
    "unusual",
    [
        np.asfortranarray(A),
        A.astype(">f4"),
        np.repeat(A, 2, axis=1)[:, ::2],
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
    ],
)
def test_unusual_arrays(compiled, unusual):
    assert_same([compiled([unusual, B])[0]], [A + B], tolerance=0)


def test_results_are_the_callers_own(path):
    for device in ("CPU", "REFERENCE"):
        compiled = decant.compile_model(path, device)
        first = compiled([A, B])
        compiled([B, B])
        total, same = first.to_tuple()
        del compiled, first
        gc.collect()
        assert not np.shares_memory(same, A)
        assert not total.flags.owndata, "the array should view the runtime's tensor, not a copy"
        assert_same([total, same], [A + B, A], tolerance=0)


def test_an_input_is_read_in_place(save):
    """A copy of this input would need 4 TiB, and the model reads only its shape."""
    compiled = decant.compile_model(save(one_node("Shape", noise(1), dynamic=True).model))
    huge = np.lib.stride_tricks.as_strided(noise(1), [1 << 40], [4])
    assert compiled(huge)[0].tolist() == [1 << 40]


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        ({"a": A, "c": B}, "no input named 'c'"),
        ({"a": A}, "no data was given for the input 'b'"),
        ({"a": A, 7: B}, "no input 7"),
        (A, "1 tensors were given"),
        ([A, B, B], "3 tensors were given"),
        ([A, B.astype(np.float64)], "input 'b': expected f32.*found f64"),
        ([A, B[0]], "input 'b': expected the shape"),
        ([A, B.astype(np.complex64)], "input 'b': arrays of complex64"),
        ([A, None], "input 'b': .*found None"),
        ([A, "text"], "input 'b'"),
        ([A, noise(5, 3)], "do not broadcast"),
    ],
)
def test_wrong_inputs(compiled, inputs, phrase):
    with pytest.raises(decant.Error, match=phrase):
        compiled(inputs)
    assert_same([compiled([A, B])[0]], [A + B])


def test_threads_share_a_compiled_model(compiled):
    batches = [noise(size, 3) for size in range(1, 65)]
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda x: compiled([x, x])[0], batches))
    assert_same(sums, [x + x for x in batches], tolerance=0)


@pytest.mark.parametrize(
    "options",
    [
        {"input": "a[4,3],b[?,3]"},
        {"input": [[4, 3], [-1, 3]]},
        {"input": [("a", [4, 3]), ("b", (None, 3))]},
        {"input": {"a": np.array([4, 3]), "b": "[?,3]"}},
        {"input_shape": [[4, 3], [-1, 3]]},
    ],
)
def test_input_shapes(path, options):
    a, b = decant.convert_model(path, **options).inputs
    assert (a.any_name, a.shape, a.element_type) == ("a", [4, 3], decant.Type.f32)
    assert list(b.partial_shape) == [-1, 3]


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_a_compiled_model_needs_no_file(save, device):
    case = one_node("MatMul", noise(2, 300), Fixed(noise(300, 300)))
    path = save(case.model)
    compiled = decant.compile_model(path, device)
    path.write_bytes(b"")
    assert_same(compiled(case.inputs).to_tuple(), case.onnxruntime())


def test_a_library_that_is_no_plugin():
    with pytest.raises(decant.Error, match="is not a Decant plugin"):
        decant.Core().register_plugin(np._core._multiarray_umath.__file__, "NUMPY")
