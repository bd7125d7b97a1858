"""IR as OpenVINO writes it gives OpenVINO's results here, and again after we have rewritten it."""

import numpy as np
import pytest
from scipy.special import erfinv

from cases import Fixed, assert_same, count, f32, integers, noise
from ir_layers import layer
from runners import OPENVINO, in_openvino, on_device
from tools.rivals import openvino

IMAGE = noise(2, 4, 6, 6)
TABLE = noise(7, 3)
WINDOW = {"strides": [2, 1], "pads_begin": [1, 0], "pads_end": [1, 1], "auto_pad": "explicit"}
CONVOLUTION = {**WINDOW, "dilations": [1, 2]}
NO_PADS = {"pads_begin": [0] * 4, "pads_end": [0] * 4}


def i32(*numbers):
    return np.array(numbers, np.int32)


def strided_slice(starts, stops, strides, **masks):
    """Each mask is given as the positions at which it is set."""
    every = {
        f"{name}_mask": [int(i in masks.get(name, ())) for i in range(len(starts))]
        for name in ("begin", "end", "new_axis", "shrink_axis", "ellipsis")
    }
    return layer("StridedSlice", 1, IMAGE, starts, stops, strides, **every)


def scatter_elements(**attributes):
    indices = i32([1, 1, 0], [1, -1, 0])
    return layer("ScatterElementsUpdate", 12, TABLE, indices, noise(2, 3), 0, **attributes)


def interpolate(opset, *operands, **attributes):
    return layer("Interpolate", opset, IMAGE, *operands, **{**NO_PADS, **attributes})


def cell(type, opset, gates, states, bias_gates=None, **attributes):
    sizes = [(gates * 3, 5), (gates * 3, 3), ((bias_gates or gates) * 3,)]
    initial = [noise(2, 3, seed=seed) for seed in range(states)]
    weights = [Fixed(noise(*size)) for size in sizes]
    return layer(type, opset, noise(2, 5), *initial, *weights, hidden_size=3, **attributes)


def prior_box(opset=8, **attributes):
    return layer("PriorBox", opset, [3, 4], [30, 44], offset=0.5, **attributes)


def detection_output(opset=8, shared=True, pixels=False, in_target=False, **attributes):
    rng = np.random.default_rng(5)
    corners = rng.uniform(-0.1, 0.7, (40, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.2, 0.5, (40, 2))])
    if pixels:
        boxes = np.hstack([np.zeros((40, 1)), boxes * [60, 50, 60, 50]])
    rows = [boxes.ravel()] + ([] if in_target else [np.resize([0.1, 0.1, 0.2, 0.2], boxes.size)])
    offsets = noise(2, 160 if shared else 480) / (8 if in_target else 1)
    defaults = {"keep_top_k": [25], "nms_threshold": 0.45, "confidence_threshold": 0.3, "top_k": 20}
    return layer(
        "DetectionOutput",
        opset,
        offsets,
        f32(rng.random((2, 120))),
        f32([rows]),
        share_location=shared,
        normalized=not pixels,
        variance_encoded_in_target=in_target,
        input_width=60,
        input_height=50,
        **{**defaults, **attributes},
    )


def binary_convolution(pad_value):
    bits = (noise(8, 16, 3, 3) > 0).astype(np.uint8)
    weights = openvino.op.Constant(
        openvino.Type.u1, openvino.Shape(bits.shape), bits.ravel().tolist()
    )
    attributes = {**CONVOLUTION, "mode": "xnor-popcount", "pad_value": pad_value}
    return layer("BinaryConvolution", 1, f32(noise(2, 16, 6, 6) > 0), weights, **attributes)


def deformable(opset, *mask, **attributes):
    operands = (IMAGE, noise(2, 16, 4, 5), Fixed(noise(6, 2, 2, 2)), *mask)
    groups = {"group": 2, "deformable_group": 2}
    return layer("DeformableConvolution", opset, *operands, **CONVOLUTION, **groups, **attributes)


REVISIONS = [
    layer(
        "BatchNormInference",
        1,
        *[Fixed(noise(4) + k) for k in (0, 1)],
        IMAGE,
        [0.5] * 4,
        [2.0] * 4,
        epsilon=0.1,
    ),
    layer("Broadcast", 1, noise(3, 1), [2, 3, 4], mode="numpy"),
    layer("Broadcast", 3, noise(2, 4), [2, 3, 4], [0, 2], mode="explicit"),
    layer("Gather", 7, IMAGE, i32([0, 2], [1, 1]), 2, batch_dims=1),
    layer("GatherND", 5, IMAGE, np.ones((2, 4, 1), np.int32), batch_dims=2),
    layer("Gelu", 2, IMAGE),
    layer("MaxPool", 1, IMAGE, kernel=[3, 2], rounding_type="ceil", **WINDOW),
    layer("MaxPool", 8, IMAGE, kernel=[2, 2], axis=2, index_element_type="i32", **CONVOLUTION),
    layer("MVN", 2, IMAGE, across_channels=True, normalize_variance=True, eps=0.1),
    layer("OneHot", 1, i32(0, 2, 5), 3, 2.0, -1.0, axis=0),
    layer("OneHot", 16, i32(0, -1, 1), 3, 2.0, -1.0, axis=1, negative_indices_mode="normalize"),
    layer("Pad", 1, IMAGE, [0, 0, 2, 1], [0, 1, 0, 3], pad_mode="symmetric"),
    layer("PRelu", 1, noise(2, 3, 3), [0.5, 2.0, -1.0]),
    layer("Range", 1, 1.0, 3.0, 0.5),
    layer("Softmax", 1, IMAGE, axis=1),
    layer("Squeeze", 1, noise(1, 3, 1), [0, 1]),
    layer("Swish", 4, IMAGE, 1.7),
    layer("TopK", 1, IMAGE, 2, axis=1, mode="min", sort="value"),
    layer("TopK", 3, IMAGE, 3, axis=3, mode="max", sort="index", index_element_type="i64"),
]

MOVEMENT = [
    layer("BatchToSpace", 2, noise(12, 2, 3, 2), [1, 1, 2, 3], [0, 0, 1, 0], [0, 0, 0, 2]),
    layer("SpaceToBatch", 2, IMAGE, [1, 1, 2, 3], [0, 0, 1, 1], [0, 0, 1, 2]),
    layer("DepthToSpace", 1, noise(1, 16, 2, 3, 2), block_size=2, mode="depth_first"),
    layer("SpaceToDepth", 1, IMAGE, block_size=3, mode="depth_first"),
    layer("Eye", 9, 3, 4, -1, [2], output_type="f32"),
    layer("Reverse", 1, IMAGE, [False, True, False, True], mode="mask"),
    layer("ReverseSequence", 1, IMAGE, i32(3, 6), batch_axis=0, seq_axis=-1),
    layer("Roll", 7, IMAGE, i32(-7, 2), [3, 1]),
    layer("ShuffleChannels", 3, IMAGE, axis=2, group=3),
    layer("SliceScatter", 15, TABLE, noise(3, 3), [6], [0], [-2], [0]),
    layer("Split", 1, IMAGE, -1, num_splits=3),
    strided_slice([0, 1, -1], [0, 3, 1], [1, 1, -2], begin=[0], end=[0]),
    strided_slice([0, 0, 0], [0, 0, 0], [1, -1, 1], begin=[0, 1], end=[0, 1], new_axis=[2]),
    strided_slice(
        [1, 0, 0, 2, -1], [2, 0, 0, 5, 0], [1] * 5, ellipsis=[1], new_axis=[2], shrink_axis=[0, 4]
    ),
]

INDEXING = [
    layer("Bucketize", 3, count(6), [1.0, 2.5, 4.0], output_type="i32", with_right_bound=True),
    layer("Bucketize", 3, count(6), [1.0, 2.5, 4.0], output_type="i64", with_right_bound=False),
    layer("SearchSorted", 15, count(2, 4), f32([[1, 2.5], [9, 4]]), right_mode=True),
    layer(
        "EmbeddingBagOffsetsSum",
        3,
        TABLE,
        i32(0, 2, 3, 6),
        i32(0, 2, 2),
        Fixed(np.int32(5)),
        noise(4),
    ),
    layer("EmbeddingBagOffsets", 15, TABLE, i32(0, 2, 3, 6), i32(0, 1, 1), reduction="mean"),
    layer("EmbeddingBagPackedSum", 3, TABLE, i32([0, 2], [6, 6]), noise(2, 2)),
    layer("EmbeddingBagPacked", 15, TABLE, i32([0, 2], [6, 6]), reduction="mean"),
    layer("EmbeddingSegmentsSum", 3, TABLE, i32(0, 2, 3), i32(0, 0, 2), Fixed(np.int32(4))),
    *[
        scatter_elements(reduction=reduction, use_init_val=initial)
        for reduction in ("sum", "prod", "min", "max", "mean")
        for initial in (False, True)
    ],
    layer("ScatterNDUpdate", 15, TABLE, i32([1], [1], [4]), noise(3, 3), reduction="sub"),
    layer("ScatterUpdate", 3, IMAGE, i32([5], [0]), noise(2, 4, 2, 1, 6), 2),
]

ARITHMETIC = [
    layer("Einsum", 7, IMAGE, noise(6, 4), equation="abcd,db->ca"),
    layer("FakeConvert", 13, IMAGE * 200, 1.5, 0.25, destination_type="f8e4m3"),
    layer("FakeQuantize", 1, IMAGE, -1.0, Fixed(count(1, 4, 1, 1) + 1), -3.0, 5.0, levels=17),
    layer("GRN", 1, IMAGE, bias=0.1),
    layer("GroupNormalization", 12, IMAGE, noise(4), noise(4, seed=1), num_groups=2, epsilon=0.1),
    layer("HardSigmoid", 1, IMAGE, 0.3, 0.4),
    layer("LRN", 1, IMAGE, [1], alpha=0.5, beta=0.75, bias=2.0, size=3),
    layer("LRN", 1, IMAGE, [2, 3], alpha=0.5, beta=0.75, bias=2.0, size=3),
    layer("NormalizeL2", 1, IMAGE, [1], eps=3.0, eps_mode="max"),
    layer("NormalizeL2", 1, IMAGE, [1, 2, 3], eps=3.0, eps_mode="add"),
    layer("Selu", 1, IMAGE, [1.5], [1.1]),
]

SEQUENCES = [
    cell("RNNCell", 1, gates=1, states=1, activations=["relu"]),
    cell("GRUCell", 3, gates=3, states=1, bias_gates=4, linear_before_reset=True),
    cell("LSTMCell", 4, gates=4, states=2),
    layer("STFT", 15, noise(2, 40), noise(7), 10, 4, transpose_frames=True),
    layer("STFT", 15, noise(40), noise(8), 8, 3, transpose_frames=False),
]

VISION = [
    layer("AdaptiveAvgPool", 8, IMAGE, [4, 7]),
    layer("AdaptiveMaxPool", 8, IMAGE, [4, 5], index_element_type="i32"),
    binary_convolution(pad_value=-1.0),
    binary_convolution(pad_value=0.0),
    binary_convolution(pad_value=1.0),
    deformable(1),
    deformable(8, noise(2, 8, 4, 5), bilinear_interpolation_pad=True),
    layer(
        "Col2Im",
        15,
        noise(8, 9),
        [4, 4],
        [2, 2],
        strides=[1, 1],
        dilations=[1, 1],
        pads_begin=[0, 0],
        pads_end=[0, 0],
    ),
    layer(
        "ExtractImagePatches",
        3,
        IMAGE,
        sizes=[2, 3],
        strides=[2, 1],
        rates=[2, 1],
        auto_pad="same_upper",
    ),
    interpolate(1, [9, 4], axes=[2, 3], mode="nearest", align_corners=False),
    interpolate(1, [9, 4], axes=[2, 3], mode="linear", align_corners=True),
    interpolate(4, [9, 4], [1.5, 4 / 6], [2, 3], mode="cubic", shape_calculation_mode="sizes"),
    interpolate(
        4,
        [1, 1],
        [2.0, 0.5],
        [2, 3],
        mode="linear_onnx",
        shape_calculation_mode="scales",
        pads_end=[0, 0, 1, 2],
    ),
    interpolate(
        11, [4, 9], [2, 3], mode="bicubic_pillow", cube_coeff=-0.5, shape_calculation_mode="sizes"
    ),
    layer("NonMaxSuppression", 5, abs(noise(1, 9, 4)), abs(noise(1, 2, 9)), 4, 0.2, 0.1),
    prior_box(1, min_size=[8.0, 12.0], max_size=[16.0, 20.0], aspect_ratio=[2.0, 3.0], flip=True),
    prior_box(
        min_size=[8.0],
        max_size=[16.0],
        aspect_ratio=[2.0],
        step=9.0,
        clip=True,
        variance=[0.1, 0.1, 0.2, 0.2],
        min_max_aspect_ratios_order=False,
    ),
    prior_box(min_size=[0.2, 0.4], aspect_ratio=[2.0, 0.5], step=-1.0, scale_all_sizes=False),
    prior_box(fixed_size=[9.0, 16.0], density=[2.0, 1.0], fixed_ratio=[2.0], step=8.0),
    layer(
        "PriorBoxClustered",
        1,
        [3, 4],
        [30, 44],
        width=[9.0, 20.0],
        height=[14.0, 6.0],
        offset=0.5,
        clip=False,
        variance=[0.3],
    ),
    detection_output(1, num_classes=3, code_type="caffe.PriorBoxParameter.CENTER_SIZE"),
    detection_output(shared=False, background_label_id=-1, clip_after_nms=True, keep_top_k=[-1]),
    detection_output(pixels=True, in_target=True, clip_before_nms=True),
    detection_output(decrease_label_id=True, confidence_threshold=0.8),
]


def yuv(*planes):
    return [integers(np.uint8, 2, *plane).astype(np.float32) for plane in planes]


def ctc_loss(**attributes):
    labels = np.pad(i32([0, 0, 2, 0], [1, 3, 3, 1]), [(0, 0), (0, 5)])
    return layer("CTCLoss", 4, noise(2, 9, 5), i32(9, 7), labels, i32(4, 3), **attributes)


def promoted(a, b, **attributes):
    return layer("ConvertPromoteTypes", 14, np.asarray(a), np.asarray(b), **attributes)


def istft(shape, *length, **attributes):
    window = Fixed(f32(np.hamming(6)))
    return layer("ISTFT", 16, noise(*shape), window, 8, 3, *length, **attributes)


STEPS = np.repeat(noise(2, 6, 4), 2, axis=1)
PARENTS = np.random.default_rng(0).integers(0, 3, (5, 2, 3), np.int32)
OTHERS = [
    layer("NV12toRGB", 8, *yuv((6, 4, 1))),
    layer("NV12toBGR", 8, *yuv((4, 4, 1), (2, 2, 2))),
    layer("I420toBGR", 8, *yuv((6, 4, 1))),
    layer("I420toRGB", 8, *yuv((4, 4, 1), (2, 2, 1), (2, 2, 1))),
    layer("Inverse", 14, noise(2, 3, 3), adjoint=False),
    layer("Inverse", 14, noise(4, 4), adjoint=True),
    layer("GroupedMatMul", 17, noise(2, 3, 4), Fixed(noise(2, 5, 4))),
    layer("GroupedMatMul", 17, noise(6, 4), Fixed(noise(3, 5, 4)), i32(1, 4, 6)),
    promoted(np.int8([1, -2]), np.uint8([200]), promote_unsafe=True),
    promoted(i32(1, 2), f32([0.5]), promote_unsafe=True),
    promoted(np.int8([1, -2]), np.int32(3), promote_unsafe=True, pytorch_scalar_promotion=True),
    layer("SegmentMax", 16, noise(5, 2), Fixed(i32(0, 0, 2, 2, 3)), fill_mode="ZERO"),
    layer("SegmentMax", 16, noise(5, 2), i32(0, 0, 2, 2, 3), 3, fill_mode="LOWEST"),
    layer("SparseFillEmptyRows", 16, noise(3), Fixed(i32(5, 4)), i32([0, 1], [0, 3], [3, 2]), 7.0),
    layer("GatherTree", 1, integers(np.int32, 5, 2, 3) % 6, PARENTS, i32(5, 3), Fixed(np.int32(4))),
    layer("CTCGreedyDecoderSeqLen", 6, STEPS, i32(12, 7), merge_repeated=True),
    layer("CTCGreedyDecoderSeqLen", 6, STEPS, i32(12, 7), Fixed(np.int32(0)), merge_repeated=False),
    layer(
        "CTCGreedyDecoder",
        1,
        STEPS.transpose(1, 0, 2).copy(),
        f32(count(12, 1) < [12, 7]),
        ctc_merge_repeated=True,
    ),
    ctc_loss(ctc_merge_repeated=True),
    ctc_loss(ctc_merge_repeated=False, preprocess_collapse_repeated=True),
    ctc_loss(unique=True),
    istft((2, 5, 7, 2), center=True, normalized=True),
    istft((5, 7, 2), 30, center=False, normalized=False),
    istft((5, 7, 2), 11, center=True, normalized=False),
    layer(
        "LSTMCell",
        1,
        *cell("LSTMCell", 1, 4, 2).operands,
        Fixed(f32([0] * 9)),
        hidden_size=3,
        weights_format="fico",
    ),
]


@pytest.mark.parametrize(
    "case", REVISIONS + MOVEMENT + INDEXING + ARITHMETIC + SEQUENCES + VISION + OTHERS, ids=str
)
def test_layer(case, runner, tmp_path):
    path = tmp_path / "theirs.xml"
    openvino.save_model(case.model(), path, compress_to_fp16=False)
    assert_same(runner(path, case.inputs), in_openvino(path, case.inputs))


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_linear_resizing_with_antialiasing(device, tmp_path):
    """OpenVINO's reference is the oracle: its CPU device ignores `antialias`."""
    options = {"mode": "linear", "shape_calculation_mode": "sizes", "antialias": True}
    case = interpolate(11, [4, 3], [2, 3], **options)
    openvino.save_model(case.model(), tmp_path / "theirs.xml")
    assert_same(on_device(device, tmp_path / "theirs.xml", case.inputs), case.evaluate())


@pytest.mark.parametrize("op", ["Divide", "Mod", "FloorMod"])
def test_division_of_large_integers(runner, tmp_path, op):
    """NumPy is the oracle: OpenVINO's CPU device divides its own IR's integers as floats."""
    rng = np.random.default_rng(0)
    a, b = (integers(np.int32, 4000, seed=k) >> rng.integers(0, 31, 4000, np.int32) for k in (0, 1))
    b[b == 0] = 49
    a[:1000] -= np.fmod(a, b)[:1000]
    expected = {"Divide": a // b, "Mod": np.fmod(a, b), "FloorMod": a % b}[op]
    openvino.save_model(layer(op, 1, a, b).model(), tmp_path / "theirs.xml")
    assert_same(runner(tmp_path / "theirs.xml", [a, b]), [expected])


@pytest.mark.parametrize("replaces", [True, False])
def test_multinomial_draws_by_the_odds(runner, tmp_path, replaces):
    odds = np.tile(f32([1, 0, 3, 4]), (4000, 1))
    options = {"convert_type": "i32", "with_replacement": replaces, "log_probs": False}
    case = layer("Multinomial", 13, odds, 3, global_seed=1, op_seed=2, **options)
    openvino.save_model(case.model(), tmp_path / "theirs.xml")
    (drawn,) = runner(tmp_path / "theirs.xml", [odds])
    np.testing.assert_allclose(np.bincount(drawn[:, 0]) / 4000, odds[0] / 8, atol=0.03)
    assert (np.sort(drawn) == [0, 2, 3]).all() != replaces


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_inverse_of_erf(device, tmp_path):
    """SciPy is the oracle: OpenVINO's approximation loses digits near 1."""
    x = f32([-1, -0.9999999, -0.5, 0, 1e-20, 0.3, 0.999, 2])
    openvino.save_model(layer("ErfInv", 17, x).model(), tmp_path / "theirs.xml")
    (y,) = on_device(device, tmp_path / "theirs.xml", [x])
    np.testing.assert_allclose(y, erfinv(x.astype(np.float64)), rtol=1e-6)


def test_strings_unpack_and_pack(tmp_path):
    text = openvino.opset13.parameter([3], openvino.Type.string)
    parts = openvino.opset15.string_tensor_unpack(text).outputs()
    again = openvino.opset15.string_tensor_pack(*parts).outputs()
    openvino.save_model(openvino.Model(parts + again, [text]), tmp_path / "theirs.xml")
    words = np.array(["één", "", "two"])
    *ours, our_words = on_device("CPU", tmp_path / "theirs.xml", [words])
    assert_same(
        ours, OPENVINO.compile_model(tmp_path / "theirs.xml", "CPU")([words]).to_tuple()[:3]
    )
    assert list(our_words) == list(words)
