"""The `com.microsoft` ops give what ONNX Runtime, which defines them, gives."""

import numpy as np
import pytest
from ml_dtypes import int4
from onnx import helper

from cases import Fixed, assert_same, f32, integers, noise, one_node

BATCH, LENGTH, PAST, HEADS, SIZE = 2, 5, 3, 4, 16
HIDDEN = HEADS * SIZE


def i32(values):
    return np.asarray(values, np.int32)


def weights(*shape, seed=0):
    return Fixed(0.2 * noise(*shape, seed=seed))


def tokens(seed=0, length=LENGTH, width=HIDDEN):
    return noise(BATCH, length, width, seed=seed)


def heads(seed, length=PAST, count=HEADS):
    return noise(BATCH, count, length, SIZE, seed=seed)


def op(name, *operands, **attributes):
    return lambda dynamic: one_node(
        name, *operands, domain="com.microsoft", dynamic=dynamic, **attributes
    )


def attention(*more, width=3 * HIDDEN, **attributes):
    operands = tokens(), weights(HIDDEN, width), weights(width)
    return op("Attention", *operands, *more, num_heads=HEADS, **attributes)


def multi_head(*more, **attributes):
    return op("MultiHeadAttention", tokens(), *more, num_heads=HEADS, **attributes)


ANGLES = noise(32, SIZE // 2)
TABLES = Fixed(np.cos(ANGLES)), Fixed(np.sin(ANGLES))


def grouped(length, past, totals, *more, room=None, packed=False, **attributes):
    count = len(totals)
    parts = [
        noise(count, length, width * SIZE, seed=seed) for seed, width in enumerate((HEADS, 2, 2))
    ]
    if packed:
        parts = [np.concatenate(parts, axis=2), None, None]
    cache = [noise(count, 2, room or past, SIZE, seed=seed) for seed in (3, 4)]
    lengths = i32(totals) - 1, i32(max(totals))
    sizes = {"num_heads": HEADS, "kv_num_heads": 2, "outputs": 3}
    return op("GroupQueryAttention", *parts, *cache, *lengths, *more, **sizes, **attributes)


def n_bits(bits, depth, zero_points=None, bias=None):
    columns, block = 6, 16
    blocks = -(-depth // block)
    packed = Fixed(integers(np.uint8, columns, blocks, block * bits // 8))
    if zero_points == "packed":
        zero_points = Fixed(integers(np.uint8, columns, -(-blocks * bits // 8)))
    elif zero_points:
        zero_points = Fixed(noise(columns, blocks) + 8)
    operands = tokens(width=depth), packed, weights(columns, blocks), zero_points, None, bias
    return op("MatMulNBits", *operands, K=depth, N=columns, bits=bits, block_size=block)


FLAGS = i32([[1, 1, 1, 1, 0], [0, 1, 1, 0, 0]])
NORM = weights(HIDDEN, seed=1), weights(HIDDEN, seed=2)
IDS = i32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
EMBEDDINGS = weights(10, HIDDEN), weights(12, HIDDEN), weights(2, HIDDEN)
IMAGE = noise(1, 4, 6, 6), weights(4, 2, 3, 3), weights(4)
BYTES = integers(np.uint8, BATCH, LENGTH, 24)
MATRIX = Fixed(integers(np.int8, 24, 7) // 2)
PACKED_TABLE = Fixed(integers(np.uint8, 10, 32))
COLUMN_SCALES = Fixed(np.abs(noise(7)) / 50)

FLOAT_CASES = {
    "attention": attention(),
    "attention_key_flags": attention(FLAGS, scale=0.3),
    "attention_flag_per_pair": attention(
        i32(noise(BATCH, LENGTH, LENGTH) > -1), mask_filter_value=-9.0
    ),
    "attention_ends": attention(i32([4, 2])),
    "attention_ends_and_starts": attention(i32([4, 5, 1, 2])),
    "attention_bias": attention(None, None, noise(1, HEADS, LENGTH, LENGTH)),
    "attention_past": attention(None, np.stack([heads(1), heads(2)]), unidirectional=1, outputs=2),
    "attention_narrow_values": attention(
        width=2 * HIDDEN + 8, qkv_hidden_sizes=[HIDDEN, HIDDEN, 8]
    ),
    "multi_head": multi_head(tokens(1, 7), tokens(2, 7, 24), weights(2 * HIDDEN + 24)),
    "multi_head_masked": multi_head(
        tokens(1), tokens(2), None, FLAGS, noise(BATCH, 1, LENGTH, LENGTH)
    ),
    "multi_head_past": multi_head(
        tokens(1), tokens(2), None, None, None, heads(3), heads(4), unidirectional=1, outputs=3
    ),
    "multi_head_cross_cache": multi_head(heads(1), heads(2), weights(3 * HIDDEN)),
    "grouped_prompt": grouped(LENGTH, 0, [LENGTH, LENGTH]),
    "grouped_next_token": grouped(1, 6, [7, 4], *TABLES, do_rotary=1),
    "grouped_second_prompt": grouped(
        3, 4, [7], *TABLES, do_rotary=1, rotary_interleaved=1, packed=True
    ),
    "grouped_roomy_cache": grouped(1, 4, [5, 3], room=9, scale=0.4),
    "grouped_window": grouped(6, 0, [6], local_window_size=2, softcap=1.5),
    "grouped_positions": grouped(1, 4, [5, 5], *TABLES, np.array([[9], [2]]), do_rotary=1),
    "grouped_bias": grouped(1, 4, [5, 5], None, None, None, noise(2, HEADS, 1, 5)),
    "grouped_sink": grouped(4, 0, [4], None, None, None, None, weights(HEADS)),
    "grouped_smooth": grouped(4, 0, [4], smooth_softmax=1),
    "rotary": op("RotaryEmbedding", tokens(), IDS.astype(np.int64), *TABLES, num_heads=HEADS),
    "rotary_from_offset": op("RotaryEmbedding", heads(0), np.array([4]), *TABLES, interleaved=1),
    "skip_norm": op("SkipLayerNormalization", tokens(), tokens(1), *NORM, weights(HIDDEN)),
    "skip_rms_norm": op(
        "SkipSimplifiedLayerNormalization", tokens(), tokens(1), *NORM, epsilon=0.1
    ),
    "embed_norm": op(
        "EmbedLayerNormalization",
        IDS,
        FLAGS,
        *EMBEDDINGS,
        *NORM,
        np.sort(FLAGS)[:, ::-1],
        outputs=3,
    ),
    "embed_norm_positions": op(
        "EmbedLayerNormalization", IDS, None, *EMBEDDINGS[:2], None, *NORM, None, IDS, outputs=2
    ),
    "gelu": op("Gelu", tokens()),
    "bias_gelu": op("BiasGelu", tokens(), weights(HIDDEN)),
    "fast_gelu": op("FastGelu", tokens(), weights(HIDDEN)),
    "quick_gelu": op("QuickGelu", tokens()),
    "conv_relu_sum": op("FusedConv", *IMAGE, noise(1, 4, 4, 4), group=2, activation="Relu"),
    "conv_clip": op("FusedConv", *IMAGE, group=2, activation="Clip", activation_params=[-0.2, 0.4]),
    "conv_hard_sigmoid": op(
        "FusedConv", *IMAGE, group=2, activation="HardSigmoid", activation_params=[0.3, 0.6]
    ),
    "gemm_leaky": op(
        "FusedGemm",
        noise(3, 5),
        weights(4, 5),
        weights(4),
        transB=1,
        activation="LeakyRelu",
        activation_alpha=0.3,
    ),
    "matmul": op("FusedMatMul", noise(2, 5, 3), noise(2, 4, 5), transA=1, transB=1, alpha=0.5),
    "matmul_batch_inside": op(
        "FusedMatMul", noise(3, 2, 5), noise(4, 2, 5), transBatchA=1, transBatchB=1, transB=1
    ),
    "four_bits": n_bits(4, 64),
    "four_bits_ragged": n_bits(4, 40, "packed", weights(6)),
    "four_bits_float_zeros": n_bits(4, 32, "float"),
    "packed_rows": op("GatherBlockQuantized", PACKED_TABLE, IDS, weights(10, 4), block_size=16),
    "packed_rows_with_zeros": op(
        "GatherBlockQuantized",
        PACKED_TABLE,
        IDS,
        weights(10, 4),
        Fixed(integers(np.uint8, 10, 2)),
        block_size=16,
    ),
    "int4_rows": op(
        "GatherBlockQuantized",
        Fixed((3 * noise(10, 64)).astype(int4)),
        IDS,
        weights(10, 4),
        block_size=16,
    ),
    "quantized_attention": op(
        "QAttention",
        BYTES,
        Fixed(integers(np.int8, 24, 48) // 2),
        weights(48),
        f32(0.01),
        Fixed(f32(0.003)),
        FLAGS,
        np.uint8(120),
        num_heads=2,
    ),
    "triangle": op("Trilu", tokens(), Fixed(2)),
    "grid_sample": op("GridSample", IMAGE[0], noise(1, 3, 4, 2), mode="bilinear"),
    "two_bits": n_bits(2, 48),
    "eight_bits": n_bits(8, 32, "packed"),
    "integers_to_float": op(
        "MatMulIntegerToFloat",
        BYTES,
        MATRIX,
        f32(0.1),
        COLUMN_SCALES,
        np.uint8(99),
        None,
        weights(7),
    ),
    "dynamic_quantize": op(
        "DynamicQuantizeMatMul", tokens(width=24), MATRIX, COLUMN_SCALES, None, weights(7)
    ),
}


def quantized(*shape, seed=0, scale=0.031):
    return integers(np.uint8, *shape, seed=seed), Fixed(f32(scale)), Fixed(np.uint8(120 + seed))


OUTPUT = Fixed(f32(0.0473)), Fixed(np.uint8(101))
PICTURE = quantized(2, 3, 6, 5)
OTHER = quantized(2, 3, 6, 5, seed=1, scale=0.017)
FRACTION = Fixed(f32(1 / 256)), Fixed(np.uint8(0))
GEMM = *quantized(24, 5), MATRIX, COLUMN_SCALES, Fixed(np.zeros(7, np.int8)), Fixed(i32(range(7)))

QUANTIZED_CASES = {
    "add": op("QLinearAdd", *PICTURE, *OTHER, *OUTPUT),
    "mul": op("QLinearMul", *PICTURE, *OTHER, *OUTPUT),
    "concat": op("QLinearConcat", *OUTPUT, *PICTURE, *OTHER, axis=1),
    "where": op("QLinearWhere", noise(6, 5) > 0, *PICTURE, *OTHER, *OUTPUT),
    "leaky_relu": op("QLinearLeakyRelu", *PICTURE, *OUTPUT, alpha=0.2),
    "sigmoid": op("QLinearSigmoid", *PICTURE, *FRACTION),
    "average_pool": op(
        "QLinearAveragePool", *PICTURE, *OUTPUT, kernel_shape=[2, 2], channels_last=1
    ),
    "global_pool": op("QLinearGlobalAveragePool", *PICTURE, *OUTPUT),
    "gemm": op("QGemm", *GEMM, *OUTPUT, transA=1, alpha=0.5),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", FLOAT_CASES)
def test_float_result(run, name, dynamic):
    case = FLOAT_CASES[name](dynamic)
    assert_same(run(case), case.onnxruntime())


@pytest.mark.parametrize("name", QUANTIZED_CASES)
def test_quantized_result(run, name):
    case = QUANTIZED_CASES[name](dynamic=False)
    assert_same(run(case), case.onnxruntime())


@pytest.mark.parametrize("version", [11, 13])
def test_quantized_softmax(run, version):
    case = op("QLinearSoftmax", *PICTURE, *FRACTION, axis=2)(dynamic=False)
    case.model.graph.node[0].attribute.append(helper.make_attribute("opset", version))
    assert_same(run(case), case.onnxruntime())
