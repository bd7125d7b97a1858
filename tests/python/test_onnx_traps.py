"""Mistakes that other converters and runtimes have made, each with the specification's answer."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from cases import Case, Fixed, assert_same, count, declare, f32, from_text, make_model, one_node

INT64 = np.iinfo(np.int64)


def ones(*shape):
    return Fixed(np.ones(shape, np.float32))


def test_same_padding_comes_from_the_dilated_kernel(run):
    x = count(1, 1, 5, start=1)
    case = one_node("Conv", x, ones(1, 1, 3), opset=13, auto_pad="SAME_UPPER", dilations=[2])
    assert_same(run(case), [f32([[[4, 6, 9, 6, 8]]])])


@pytest.mark.parametrize(
    ("auto_pad", "expected"),
    [("SAME_UPPER", [[45, 39], [66, 50]]), ("SAME_LOWER", [[10, 24], [51, 90]])],
)
def test_same_padding_with_stride(run, auto_pad, expected):
    case = one_node(
        "Conv", count(1, 1, 4, 4), ones(1, 1, 3, 3), opset=13, auto_pad=auto_pad, strides=[2, 2]
    )
    assert_same(run(case), [f32([[expected]])])


@pytest.mark.parametrize("opset", [12, 22])
def test_ceil_mode_adds_no_window_that_starts_in_the_padding(run, opset):
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    case = one_node("MaxPool", count(1, 1, 5, 5, start=1), opset=opset, **window)
    assert_same(run(case), [f32([[[[1, 3, 5], [11, 13, 15], [21, 23, 25]]]])])


@pytest.mark.parametrize("opset", [11, 19])
def test_the_overhang_of_ceil_mode_is_not_padding(run, opset):
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    case = one_node("AveragePool", count(1, 1, 5, start=1), opset=opset, **window)
    assert_same(run(case), [f32([[[1.5, 3.5, 5]]])])


def test_zero_pad_is_not_the_padding_of_max_pool(run):
    text = """g (float[1,1,4,4] x) => (y) <int64[8] pads = {0,0,1,1,0,0,1,1}> {
        padded = Pad(x, pads)
        y = MaxPool<kernel_shape=[3,3], strides=[3,3]>(padded)
    }"""
    case = from_text(text, opset=13, x=-count(1, 1, 4, 4, start=1))
    assert_same(run(case), [np.zeros((1, 1, 2, 2), np.float32)])


def test_conv_transpose_obeys_auto_pad(run):
    x, weights = count(1, 1, 2, 2, start=2), Fixed(count(1, 1, 3, 3, start=2))
    case = one_node("ConvTranspose", x, weights, opset=11, auto_pad="SAME_UPPER", strides=[1, 1])
    assert_same(run(case), [f32([[[[49, 63], [91, 105]]]])])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("auto_pad", "expected"),
    [("NOTSET", [10, 102, 20, 203, 30, 300]), ("SAME_UPPER", [1, 10, 102, 20, 203, 30])],
)
def test_conv_transpose_with_output_shape(run, auto_pad, expected, dynamic):
    operands = f32([[[1, 2, 3]]]), Fixed(f32([[[1, 10, 100]]]))
    window = {"strides": [2], "output_shape": [6], "auto_pad": auto_pad}
    case = one_node("ConvTranspose", *operands, opset=11, dynamic=dynamic, **window)
    assert_same(run(case), [f32([[expected]])])


@pytest.mark.parametrize("dynamic", [False, True])
def test_resize_keeps_exact_ties(run, dynamic):
    operands = count(1, 1, 1, 20), None, None, Fixed([1, 1, 1, 6])
    case = one_node(
        "Resize", *operands, opset=13, dynamic=dynamic, nearest_mode="round_prefer_ceil"
    )
    assert_same(run(case), [f32([[[[1, 5, 8, 11, 15, 18]]]])])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (9, 0, -1, range(9, 0, -1)),
        (9, 2, -1, range(9, 2, -1)),
        (9, 0, -3, [9, 6, 3]),
        (-1, INT64.min, -1, range(9, -1, -1)),
        (-1, INT64.max, -1, []),
        (INT64.min, INT64.max, 4, [0, 4, 8]),
        (INT64.max, INT64.min, -4, [9, 5, 1]),
        (3, INT64.max, INT64.max, [3]),
    ],
)
def test_slice_with_negative_steps_and_extreme_ends(run, start, end, step, expected, dynamic):
    bounds = [Fixed([number]) for number in (start, end, 0, step)]
    case = one_node("Slice", count(10), *bounds, opset=13, dynamic=dynamic)
    assert_same(run(case), [f32(expected)])


FIVE = count(5, start=1)
BACKWARDS = np.array([-1, -3, 0])


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("Gather", [FIVE, BACKWARDS], [5, 3, 1]),
        ("GatherElements", [FIVE, BACKWARDS], [5, 3, 1]),
        ("GatherND", [FIVE, BACKWARDS[:, None]], [5, 3, 1]),
        ("ScatterElements", [FIVE, BACKWARDS, f32([7, 8, 9])], [9, 2, 8, 4, 7]),
        ("ScatterND", [FIVE, BACKWARDS[:, None], f32([7, 8, 9])], [9, 2, 8, 4, 7]),
        ("OneHot", [BACKWARDS, Fixed(3), Fixed(f32([0, 1]))], [[0, 0, 1], [1, 0, 0], [1, 0, 0]]),
    ],
)
def test_negative_indices(run, op, operands, expected):
    assert_same(run(one_node(op, *operands, opset=13)), [f32(expected)])


def test_cast_to_int64_keeps_all_bits(run_on_plugins):
    """OpenVINO's CPU device holds every i64 in 32 bits, whatever the IR says."""
    case = one_node("Cast", f32([5e18, -5e18, 1e15, 7.7]), opset=18, to=TensorProto.INT64)
    expected = [4999999990253223936, -4999999990253223936, 999999986991104, 7]
    assert_same(run_on_plugins(case), [np.array(expected)])


@pytest.mark.parametrize("constant_divisor", [False, True])
@pytest.mark.parametrize(
    ("dtype", "dividends", "divisors", "expected"),
    [
        (
            np.int32,
            [777777777, 1111111111, 1900000000, -1999999999],
            11,
            [70707070, 101010101, 172727272, -181818181],
        ),
        (np.int64, [8, -8, 7, -7], [-3, 3, -2, 2], [-2, -2, -3, -3]),
    ],
)
def test_integer_division_is_exact_and_truncates(
    run, dtype, dividends, divisors, expected, constant_divisor
):
    divisors = np.array(divisors, dtype)
    case = one_node(
        "Div", np.array(dividends, dtype), Fixed(divisors) if constant_divisor else divisors
    )
    assert_same(run(case), [np.array(expected, dtype)])


@pytest.mark.parametrize(
    ("data_type", "stored", "expected"),
    [
        (TensorProto.FLOAT16, [15360, 49152, 14336], [1, -2, 0.5]),
        (TensorProto.BOOL, [1, 0, 1], [1, 0, 1]),
    ],
)
def test_int32_data_holds_bit_patterns(run, data_type, stored, expected):
    weights = TensorProto(name="w", data_type=data_type, dims=[3], int32_data=stored)
    nodes = [
        helper.make_node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("Add", ["x", "wide"], ["y"]),
    ]
    x = np.zeros(3, np.float32)
    model = make_model(nodes, [declare("x", x)], "y", [weights], opset=13)
    assert_same(run(Case(model, {"x": x})), [f32(expected)])


def test_reshape_with_allowzero(run):
    text = """g (float[0,8,2] x) => (y) <int64[3] first = {4,2,-1}, int64[3] second = {0,0,4}> {
        between = Reshape(x, first)
        y = Reshape<allowzero=1>(between, second)
    }"""
    assert_same(run(from_text(text, opset=18, x=count(0, 8, 2))), [count(0, 0, 4)])
    assert_same(run(one_node("Reshape", count(3, 0), Fixed([0]), allowzero=1)), [count(0)])


@pytest.mark.parametrize(
    ("dtype", "left", "right", "product"),
    [(np.int64, (0, 4, 8), (0, 8, 4), (0, 4, 4)), (np.float32, (2, 0), (0, 3), (2, 3))],
)
def test_matmul_of_empty_tensors(run, dtype, left, right, product):
    case = one_node("MatMul", np.ones(left, dtype), np.ones(right, dtype), opset=13)
    assert_same(run(case), [np.zeros(product, dtype)])


@pytest.mark.parametrize(
    ("opset", "expected"), [(11, [[0.1, 0.2], [0.3, 0.4]]), (13, [[1 / 4, 1 / 3], [3 / 4, 2 / 3]])]
)
def test_softmax_axis_changed_its_meaning(run, opset, expected):
    x, expected = np.log(count(1, 2, 2, start=1)), f32([expected])
    assert_same(run(one_node("Softmax", x, opset=opset, axis=1)), [expected])
    assert_same(run(one_node("LogSoftmax", x, opset=opset, axis=1)), [np.log(expected)])
    peaks = f32([[[0, 0], [0, 1]]] if opset < 13 else [[[0, 0], [1, 1]]])
    assert_same(run(one_node("Hardmax", x, opset=opset, axis=1)), [peaks])


def test_relu_then_clip_in_f64(run):
    text = """g (double[3] x) => (y) <double low = {-1}, double high = {1}> {
        positive = Relu(x)
        y = Clip(positive, low, high)
    }"""
    assert_same(run(from_text(text, opset=14, x=[-2, 0.5, 3])), [np.array([0, 0.5, 1])])


@pytest.mark.parametrize(
    "operand", [f32, lambda bound: Fixed(f32(bound))], ids=["input", "constant"]
)
@pytest.mark.parametrize("low", [1, 2])
def test_clip_with_min_not_below_max(run, low, operand):
    case = one_node("Clip", f32([-2, 0, 6]), operand(low), operand(1), opset=13)
    assert_same(run(case), [f32([1, 1, 1])])


@pytest.mark.parametrize(("limit", "kept"), [(1501274884, [5, 4, 3, 0, 2]), (0, []), (None, [])])
def test_non_max_suppression(run, limit, kept):
    boxes = [
        [0.51, 1, 0.92, 0.40],
        [0.86, 0.92, 0.89, 0.35],
        [0.84, 0.78, 0.41, 0.85],
        [0.13, 0.59, 0.87, 0.85],
        [0.53, 0.74, 0.46, 0.12],
        [0.57, 0.78, 0.74, 0.79],
    ]
    scores = f32([[[0.60, 0.04, 0.26, 0.63, 0.74, 0.93]]])
    limits = None if limit is None else Fixed([limit]), Fixed(f32([0.91])), Fixed(f32([0.105]))
    case = one_node("NonMaxSuppression", f32([boxes]), scores, *limits, opset=11)
    assert_same(run(case), [np.array([[0, 0, box] for box in kept], np.int64).reshape(-1, 3)])


def test_lstm_with_the_batch_first(run):
    x = f32([[1, 2, 3], [-1, 0, 1]]).reshape(2, 3, 1)
    weights = Fixed(np.full((1, 4, 1), 0.5, np.float32))
    case = one_node("LSTM", x, weights, weights, opset=14, outputs=2, hidden_size=1, layout=1)
    y = f32([[0.17427, 0.50086, 0.77002], [-0.06521, -0.04992, 0.12755]]).reshape(2, 3, 1, 1)
    assert_same(run(case), [y, y[:, -1]])


@pytest.mark.parametrize(
    ("trips", "going", "doublings"), [(0, True, 0), (5, False, 0), (2, True, 2)]
)
def test_loop_that_may_not_run(run, trips, going, doublings):
    text = """g (int64 trips, bool going, float[3] start) => (last, all) {
        last, all = Loop(trips, going, start) <body = b (i, c, v) => (same, doubled, kept) {
            same = Identity(c)
            two = Constant<value_float=2.0>()
            doubled = Mul(v, two)
            kept = Identity(doubled)
        }>
    }"""
    start = f32([1, 2, 3])
    case = from_text(text, opset=13, trips=trips, going=going, start=start)
    history = f32(2 ** np.arange(doublings + 1))[:, None] * start
    assert_same(run(case), [history[-1], history[1:]])


@pytest.mark.parametrize(("condition", "shape"), [(True, (3,)), (False, (1, 3))])
def test_if_with_branches_of_different_rank(run_on_plugins, condition, shape):
    """OpenVINO's CPU device cannot give an output whose rank depends on the input."""
    text = """g (bool c, float[1,3] x) => (y) <int64[1] first = {0}> {
        y = If(c) <then_branch = t () => (a) { a = Squeeze(x, first) },
                   else_branch = e () => (b) { b = Identity(x) }>
    }"""
    case = from_text(text, opset=16, c=condition, x=count(1, 3, start=1))
    assert_same(run_on_plugins(case), [count(*shape, start=1)])


@pytest.mark.parametrize(("zero_point", "expected"), [(0, [0, 2, 2, 4]), (1, [1, 3, 3, 5])])
def test_quantize_rounds_ties_to_even_before_adding_the_zero_point(run, zero_point, expected):
    parameters = Fixed(f32(0.5)), Fixed(np.uint8(zero_point))
    case = one_node("QuantizeLinear", f32([0.25, 0.75, 1.25, 1.75]), *parameters, opset=13)
    assert_same(run(case), [np.array(expected, np.uint8)])
