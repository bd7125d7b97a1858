"""What ONNX's own node tests leave out: old opsets, constant operands, rare attributes and
dynamic shapes. ONNX Runtime is the oracle, or ONNX's reference where it lacks the op."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import decant
from cases import Fixed, assert_same, count, f32, integers, noise, one_node

X = noise(2, 3, 4, 5)
CHANNELS = [Fixed(noise(3, seed=seed)) for seed in range(3)]
VARIANCE = Fixed(1 + noise(3) ** 2)
CELLS = [Fixed(1 + noise(3, 4, 5, seed=seed) ** 2) for seed in range(4)]
REPEATS = f32([[2, 0, 2], [1, 1, 1], [2, 0, 2], [0, 5, 0]])
BOXES = f32([[0.2, 0.4, 3.1, 2.9], [1, 1, 1.2, 1.1], [-2, -1, 7, 6]])
BYTES = integers(np.uint8, 2, 4, 5, 5)
KERNELS = Fixed(integers(np.uint8, 6, 2, 3, 3))
SIGNAL = noise(2, 24, 1)


def scaled_by(scale, zero_point):
    return Fixed(f32(scale)), Fixed(np.asarray(zero_point, np.uint8))


def op(name, *operands, **attributes):
    return lambda dynamic: one_node(name, *operands, dynamic=dynamic, **attributes)


CASES = {
    "clip_7": op("Clip", X, opset=7, min=-0.5),
    "slice_9": op("Slice", X, opset=9, starts=[1, -3], ends=[9, -1], axes=[1, 3]),
    "pad_10": op("Pad", X, opset=10, pads=[0, 1, 0, -1, 0, 0, 2, 1], value=1.5),
    "split_11": op("Split", X, opset=11, axis=-1, split=[2, 0, 3], outputs=3),
    "squeeze_11": op("Squeeze", Fixed(X[:1]), opset=11),
    "unsqueeze_11": op("Unsqueeze", X, opset=11, axes=[5, 0]),
    "top_k_9": op("TopK", X, opset=9, k=2, axis=1, outputs=2),
    "reduce_sum_11": op("ReduceSum", X, opset=11, axes=[0, -1], keepdims=0),
    "reduce_max_13": op("ReduceMax", X, opset=13),
    "image_scaler": op("ImageScaler", X, opset=8, scale=0.5, bias=[1.0, 2.0, 3.0]),
    "slice_from_far_before": op("Slice", X, *(Fixed([bound]) for bound in (-9, -99, 3, -1))),
    "dropout_10": op("Dropout", X, opset=10, ratio=0.3),
    "batch_norm_7": op("BatchNormalization", X, *CELLS, opset=7, spatial=0),
    "upsample_7": op("Upsample", X, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    "upsample_9": op("Upsample", X, Fixed(f32([1, 1, 3, 2])), opset=9),
    "resize_10": op("Resize", X, Fixed(f32([1, 1, 0.6, 0.7])), opset=10),
    "roi_align_10": op("RoiAlign", X, BOXES, np.array([1, 0, 1]), opset=10, output_height=2),
    "one_hot_of_floats": op("OneHot", f32([[0, 2]]), Fixed(f32(3)), Fixed(f32([7, 9])), axis=1),
    "batch_norm_matrix": op("BatchNormalization", noise(4, 3), *CHANNELS, VARIANCE),
    "instance_norm_1d": op("InstanceNormalization", X[0][None], *CHANNELS[:2]),
    "group_norm": op(
        "GroupNormalization", noise(2, 6, 5), Fixed(noise(6)), Fixed(count(6)), num_groups=3
    ),
    "layer_norm": op("LayerNormalization", X, Fixed(noise(4, 5)), axis=2, outputs=3),
    "lrn": op("LRN", X, size=3, alpha=0.5),
    "global_lp_pool": op("GlobalLpPool", X, p=3, opset=21),
    "prelu_last_axis": op("PRelu", noise(2, 3, 3), CHANNELS[0]),
    "power_of_integers": op("Pow", np.array([3, -2, 7]), Fixed([9, 5, 0])),
    "pad_axes": op("Pad", X, Fixed([2, 1, 0, 3]), None, Fixed([-1, 2]), mode="reflect"),
    "pad_wrap": op("Pad", X, Fixed([0, 0, 2, 4, 0, 0, 3, 1]), mode="wrap"),
    "flatten_none": op("Flatten", X, axis=4),
    "flatten_empty": op("Flatten", count(2, 0, 3), axis=1),
    "split_uneven": op("Split", X, axis=3, num_outputs=3, outputs=3),
    "arg_max_last": op("ArgMax", REPEATS, axis=1, select_last_index=1, keepdims=0),
    "arg_min_first": op("ArgMin", REPEATS, axis=1),
    "log_sum_exp": op("ReduceLogSumExp", 300 * X, Fixed([1, 2]), keepdims=0),
    "unique_rows": op("Unique", REPEATS, axis=0, sorted=0, outputs=4),
    "compress": op("Compress", X, np.array([True, False, True]), axis=-1),
    "depth_to_space": op("DepthToSpace", noise(2, 8, 2, 3), blocksize=2, mode="CRD"),
    "space_to_depth": op("SpaceToDepth", noise(2, 3, 4, 6), blocksize=2),
    "reverse_sequence": op("ReverseSequence", X, np.array([2, 1, 2]), batch_axis=1, time_axis=0),
    "triangle": op("Trilu", X, Fixed(-1), upper=0),
    "col2im": op(
        "Col2Im", noise(2, 8, 6), Fixed([4, 5]), Fixed([2, 2]), strides=[2, 1], dilations=[1, 2]
    ),
    "roi_align": op(
        "RoiAlign",
        X,
        BOXES,
        np.array([1, 0, 1]),
        opset=16,
        output_width=3,
        sampling_ratio=2,
        spatial_scale=0.8,
    ),
    "max_roi_pool": op(
        "MaxRoiPool", X, f32([[1, 0, 0, 4, 3], [0, 1.4, 2, 9, 2]]), opset=21, pooled_shape=[2, 3]
    ),
    "affine_grid": op("AffineGrid", noise(2, 2, 3), Fixed([2, 1, 3, 4])),
    "conv_integer": op(
        "ConvInteger", BYTES, KERNELS, np.uint8(130), Fixed(np.uint8(7)), group=2, pads=[1, 0, 1, 2]
    ),
    "qlinear_conv": op(
        "QLinearConv",
        BYTES,
        *scaled_by(0.02, 120),
        KERNELS,
        *scaled_by(count(6, start=1) / 997, [128] * 6),
        *scaled_by(0.0731, 99),
        Fixed(np.arange(6, dtype=np.int32) * 300),
        group=2,
    ),
    "quantize_last_axis": op(
        "QuantizeLinear", 9 * X, *scaled_by(count(5, start=1) / 7, range(5)), axis=-1
    ),
    "dequantize_ragged_blocks": op(
        "DequantizeLinear", BYTES[0, 0], Fixed(noise(5, 3)), axis=1, block_size=2
    ),
    "sequence_of_windows": op("HannWindow", Fixed(7), periodic=0),
    "rms_norm": op("RMSNormalization", X, Fixed(noise(5)), opset=23),
    "attention_causal": op("Attention", X, X[:, :1], -X[:, 1:2], opset=23, is_causal=1),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_op(run, name, dynamic):
    case = CASES[name](dynamic)
    assert_same(run(case), case.onnxruntime())


@pytest.mark.parametrize(
    "case",
    [
        one_node("DFT", SIGNAL, Fixed(10), Fixed(1), onesided=1),
        one_node("DFT", noise(2, 3, 7, 2), Fixed(9), inverse=1),
        one_node("DFT", noise(2, 1, 2), opset=17),
        one_node("STFT", SIGNAL, Fixed(5), Fixed(noise(8)), Fixed(8)),
        one_node("STFT", noise(1, 20, 2), Fixed(4), None, Fixed(6), onesided=0),
        one_node("CumProd", X, Fixed(-2), opset=26, reverse=1, exclusive=1),
        one_node(
            "DeformConv",
            noise(2, 4, 5, 6),
            Fixed(noise(6, 2, 2, 2)),
            2 * noise(2, 16, 3, 4),
            Fixed(noise(6)),
            noise(2, 8, 3, 4),
            group=2,
            offset_group=2,
            strides=[2, 1],
            dilations=[1, 2],
            pads=[1, 0, 1, 0],
        ),
    ],
    ids=lambda case: case.model.graph.node[0].op_type,
)
def test_op_against_reference(run, case):
    assert_same(run(case), case.onnx_reference())


EINSUMS = {
    "ij,jk": [(2, 3), (3, 4)],
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "abc,cde->abde": [(2, 3, 4), (4, 5, 2)],
    "...ij,...jk->...ki": [(2, 1, 3, 4), (5, 4, 2)],
    "i,j,k->kij": [(2,), (3,), (4,)],
    "ab,bc,cd->": [(2, 3), (3, 4), (4, 2)],
    "iji->j": [(3, 2, 3)],
    "bA": [(2, 3)],
    "ij,ij->i": [(2, 3), (2, 3)],
    ",ij->ji": [(), (2, 3)],
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("equation", EINSUMS)
def test_einsum(run, equation, dynamic):
    operands = [noise(*shape, seed=seed) for seed, shape in enumerate(EINSUMS[equation])]
    case = one_node("Einsum", *operands, equation=equation, dynamic=dynamic)
    assert_same(run(case), [np.einsum(equation, *operands)])


COORDINATES = [
    "half_pixel",
    "pytorch_half_pixel",
    "asymmetric",
    "align_corners",
    "half_pixel_symmetric",
]


@pytest.mark.parametrize("seed", range(60))
def test_resize(run, seed):
    rng = np.random.default_rng(seed)
    mode = ["nearest", "linear", "cubic"][seed % 3]
    attributes = {"mode": mode, "coordinate_transformation_mode": COORDINATES[seed % 5]}
    if mode == "nearest":
        attributes["nearest_mode"] = str(
            rng.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
        )
    else:
        attributes |= {
            "antialias": int(rng.random() < 0.2),
            "exclude_outside": int(rng.random() < 0.2),
        }
    x = noise(2, 3, 8, 4)
    if rng.integers(2):
        targets = [Fixed(f32([1, 1, *rng.choice([0.5, 1, 1.25, 2, 2, 4], 2)]))]
    else:
        targets = [None, Fixed([2, 3, *rng.choice([2, 4, 8, 11, 16], 2)])]
    case = one_node("Resize", x, None, *targets, dynamic=bool(rng.integers(2)), **attributes)
    assert_same(run(case), case.onnx_reference())


@pytest.mark.parametrize(
    ("mode", "padding", "aligned"),
    list(
        itertools.product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    ),
)
def test_grid_sample(run, mode, padding, aligned):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
    case = one_node("GridSample", X, 1.2 * noise(2, 6, 3, 2), **attributes)
    assert_same(run(case), case.onnxruntime())


VARIANTS = {
    "usual": {},
    "clipped": {"clip": 0.4},
    "other_activations": {
        "activations": ["HardSigmoid", "LeakyRelu", "Softsign"],
        "activation_alpha": [0.3, 0.1],
        "activation_beta": [0.4],
    },
}
LAYERS = [
    ("RNN", 1, 1, {}),
    ("GRU", 3, 2, {}),
    ("GRU", 3, 2, {"linear_before_reset": 1}),
    ("LSTM", 4, 3, {}),
    ("LSTM", 4, 3, {"input_forget": 1}),
]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("name", "gates", "activation_count", "attributes"), LAYERS)
def test_recurrent_layer(run, name, gates, activation_count, attributes, direction, variant):
    ways, size = 2 if direction == "bidirectional" else 1, 4
    attributes = attributes | VARIANTS[variant] | {"direction": direction, "hidden_size": size}
    if "activations" in attributes:
        attributes["activations"] = attributes["activations"][:activation_count] * ways
        attributes["activation_alpha"] = attributes["activation_alpha"][:activation_count] * ways
        attributes["activation_beta"] = attributes["activation_beta"] * ways
    shapes = (ways, gates * size, 3), (ways, gates * size, size), (ways, 2 * gates * size)
    operands = [noise(5, 2, 3), *(Fixed(0.5 * noise(*shape)) for shape in shapes)]
    operands += [np.array([5, 3], np.int32), noise(ways, 2, size)]
    if name == "LSTM":
        operands += [
            noise(ways, 2, size, seed=1),
            Fixed(noise(ways, 3 * size)) if variant == "clipped" else None,
        ]
    outputs = 3 if name == "LSTM" else 2
    case = one_node(
        name, *operands, opset=14, outputs=outputs, dynamic=direction == "reverse", **attributes
    )
    assert_same(run(case), case.onnxruntime())


def test_numbers_to_text_and_back(run_on_plugins):
    numbers = f32([0.1, -2, 1e20, np.inf])
    [texts] = run_on_plugins(one_node("Cast", numbers, to=TensorProto.STRING))
    assert texts.tolist() == ["0.1", "-2", "1e+20", "INF"]
    assert_same(run_on_plugins(one_node("Cast", texts, to=TensorProto.FLOAT)), [numbers], 0)


MANY = 40000


@pytest.mark.parametrize(
    ("case", "mean", "deviation"),
    [
        (one_node("RandomUniform", shape=[MANY], low=2.0, high=5.0, seed=1.0), 3.5, 0.75**0.5),
        (one_node("RandomNormalLike", count(MANY), mean=-1.0, scale=2.0, seed=2.0), -1, 2),
        (one_node("Bernoulli", np.full(MANY, 0.2, np.float32), seed=3.0), 0.2, 0.4),
        (
            one_node("Multinomial", np.log(f32([[1, 2, 1]])), sample_size=MANY, seed=4.0),
            1,
            0.5**0.5,
        ),
        (one_node("Dropout", np.ones(MANY, np.float32), f32(0.2), np.True_, seed=5), 1, 0.5),
    ],
    ids=["uniform", "normal", "bernoulli", "multinomial", "dropout"],
)
def test_random_ops_follow_their_distributions(run, case, mean, deviation):
    [draws] = run(case)
    five_standard_errors = 5 * deviation / MANY**0.5
    assert draws.mean() == pytest.approx(mean, abs=five_standard_errors)
    assert draws.std() == pytest.approx(deviation, abs=five_standard_errors)


def test_without_a_seed_each_run_draws_anew(save):
    compiled = decant.compile_model(save(one_node("RandomNormal", shape=[16]).model))
    assert (compiled()[0] != compiled()[0]).any()
