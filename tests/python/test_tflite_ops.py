"""Each of TFLite's operators gives the answer of TensorFlow or of LiteRT's reference kernels."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import decant
from cases import Fixed, assert_same, f32, noise
from runners import RUNNERS
from tf_cases import CASES, IMAGE, POSITIVE, X, Y, i32
from tflite_files import OneOperator, State, in_file_order, operators_in, options, serialize
from tools.tensorflow import run_litert, tflite_converter

# Each operator, and the case of TensorFlow that its converter turns into it.
CONVERTED = dict(
    pair.split("=")
    for pair in [
        "ABS=Abs",
        "ADD=AddV2",
        "ADD_N=AddN",
        "ARG_MAX=ArgMax",
        "ARG_MIN=ArgMin",
        "ATAN2=Atan2",
        "AVERAGE_POOL_2D=AvgPool",
        "BATCH_MATMUL=BatchMatMulV2",
        "BATCH_TO_SPACE_ND=BatchToSpaceND",
        "BITWISE_XOR=BitwiseXor",
        "BROADCAST_ARGS=BroadcastArgs",
        "BROADCAST_TO=BroadcastTo",
        "BUCKETIZE=Bucketize",
        "CAST=Cast",
        "CEIL=Ceil",
        "COMPLEX_ABS=ComplexAbs",
        "CONCATENATION=ConcatV2",
        "CONV_2D=Conv2D",
        "CONV_2D-dilated=Conv2D-dilated",
        "CONV_2D-groups=Conv2D-groups",
        "CONV_3D=Conv3D",
        "CONV_3D_TRANSPOSE=Conv3DBackpropInputV2",
        "COS=Cos",
        "CUMSUM=Cumsum",
        "DEPTHWISE_CONV_2D=DepthwiseConv2dNative",
        "DEPTH_TO_SPACE=DepthToSpace",
        "DEQUANTIZE=FakeQuantWithMinMaxArgs-bytes",
        "DIV=Div",
        "ELU=Elu",
        "EQUAL=Equal",
        "EXP=Exp",
        "FILL=Fill",
        "FLOOR=Floor",
        "FLOOR_DIV=FloorDiv",
        "FLOOR_MOD=FloorMod",
        "FULLY_CONNECTED=MatMul",
        "GATHER=GatherV2",
        "GATHER_ND=GatherNd",
        "GREATER=Greater",
        "GREATER_EQUAL=GreaterEqual",
        "IF=If",
        "IMAG=Imag",
        "LEAKY_RELU=LeakyRelu",
        "LESS=Less",
        "LESS_EQUAL=LessEqual",
        "LOCAL_RESPONSE_NORMALIZATION=LRN",
        "LOG=Log",
        "LOGICAL_AND=LogicalAnd",
        "LOGICAL_NOT=LogicalNot",
        "LOGICAL_OR=LogicalOr",
        "LOGISTIC=Sigmoid",
        "LOG_SOFTMAX=LogSoftmax",
        "MATRIX_DIAG=MatrixDiag",
        "MATRIX_SET_DIAG=MatrixSetDiag",
        "MAXIMUM=Maximum",
        "MAX_POOL_2D=MaxPool",
        "MEAN=Mean",
        "MINIMUM=Minimum",
        "MIRROR_PAD=MirrorPad-symmetric",
        "MUL=Mul",
        "NEG=Neg",
        "NON_MAX_SUPPRESSION_V4=NonMaxSuppressionV4",
        "NON_MAX_SUPPRESSION_V5=NonMaxSuppressionV5",
        "NOT_EQUAL=NotEqual",
        "ONE_HOT=OneHot",
        "PACK=Pack",
        "PAD=Pad",
        "PADV2=PadV2",
        "POW=Pow",
        "QUANTIZE=FakeQuantWithMinMaxArgs-bytes",
        "RANDOM_UNIFORM=RandomUniform",
        "RANGE=Range",
        "REAL=Real",
        "REDUCE_ALL=All",
        "REDUCE_ANY=Any",
        "REDUCE_MAX=Max",
        "REDUCE_MIN=Min",
        "REDUCE_PROD=Prod",
        "RELU=Relu",
        "RELU6=Relu6",
        "RESHAPE=Reshape",
        "RESIZE_BILINEAR=ResizeBilinear-centres",
        "RESIZE_NEAREST_NEIGHBOR=ResizeNearestNeighbor-corners",
        "REVERSE_SEQUENCE=ReverseSequence",
        "REVERSE_V2=ReverseV2",
        "RFFT2D=RFFT2D",
        "RIGHT_SHIFT=RightShift",
        "ROUND=Round",
        "RSQRT=Rsqrt",
        "SCATTER_ND=ScatterNd",
        "SEGMENT_SUM=SegmentSum",
        "SELECT=Select",
        "SELECT_V2=SelectV2",
        "SIGN=Sign",
        "SIN=Sin",
        "SLICE=Slice",
        "SOFTMAX=Softmax",
        "SPACE_TO_BATCH_ND=SpaceToBatchND",
        "SPACE_TO_DEPTH=SpaceToDepth",
        "SPARSE_TO_DENSE=SparseToDense",
        "SPLIT=Split",
        "SPLIT_V=SplitV",
        "SQRT=Sqrt",
        "SQUARE=Square",
        "SQUARED_DIFFERENCE=SquaredDifference",
        "STRIDED_SLICE=StridedSlice-masks",
        "SUB=Sub",
        "SUM=Sum",
        "TANH=Tanh",
        "TILE=Tile",
        "TOPK_V2=TopKV2",
        "TRANSPOSE=Transpose",
        "TRANSPOSE_CONV=Conv2DBackpropInput-odd",
        "UNIQUE=Unique",
        "UNPACK=Unpack",
        "UNSORTED_SEGMENT_MAX=UnsortedSegmentMax",
        "UNSORTED_SEGMENT_MIN=UnsortedSegmentMin",
        "UNSORTED_SEGMENT_PROD=UnsortedSegmentProd",
        "UNSORTED_SEGMENT_SUM=UnsortedSegmentSum",
        "WHERE=Where",
        "WHILE=While",
        "WHILE-list=TensorListStack",
        "ZEROS_LIKE=ZerosLike",
    ]
)


def one(name, *operands, options=None, outputs=(np.float32,)):
    return OneOperator(name, operands, options, outputs)


def lstm(steps, time_major, clip):
    """Large biases keep the gates open, so that the cells grow with every step."""
    x = noise(steps, 2, 5) if time_major else noise(2, steps, 5)
    gates = [[Fixed(noise(*shape, seed=gate)) for gate in range(4)] for shape in [(3, 5), (3, 3)]]
    biases = [Fixed(noise(3, seed=gate) + 9 * (steps > 10)) for gate in range(4)]
    states = [State((2, 3))] * 2
    operands = x, *gates[0], *gates[1], *[None] * 3, *biases, None, None, *states, *[None] * 4
    given = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=4, cellClip=clip, timeMajor=time_major
    )
    return one("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=given)


def detection(regular):
    rng = np.random.default_rng(0)
    anchors = f32(np.hstack([rng.uniform(0.3, 0.7, (40, 2)), rng.uniform(0.2, 0.4, (40, 2))]))
    given = {"max_detections": 6, "max_classes_per_detection": 1, "detections_per_class": 3}
    given |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4, "num_classes": 3}
    given |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    operands = noise(1, 40, 4), f32(rng.random((1, 40, 4))), Fixed(anchors)
    flexible = bytes(flexbuffers.Dumps(given | {"use_regular_nms": regular}))
    return one(
        "TFLite_Detection_PostProcess", *operands, options=flexible, outputs=[np.float32] * 4
    )


POOL = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
BUILT = [
    *(one(name, 3 * X) for name in ("HARD_SWISH", "RELU_0_TO_1", "RELU_N1_TO_1")),
    *(one("ADD", 4 * X, Y, options=options("Add", fusedActivationFunction=f)) for f in (1, 2, 3)),
    *(one("GELU", X, options=options("Gelu", approximate=flag)) for flag in (True, False)),
    one("RANK", IMAGE, outputs=[np.int32]),
    one("SHAPE", IMAGE, options=options("Shape", outType=4), outputs=[np.int64]),
    one("SOFTMAX", X, options=options("Softmax", beta=2.5)),
    one("PRELU", IMAGE, Fixed(noise(1, 1, 4))),
    one("L2_NORMALIZATION", X, options=options("L2Norm")),
    one("L2_POOL_2D", IMAGE, options=options("Pool2D", **POOL)),
    one("FAKE_QUANT", X, options=options("FakeQuant", min=-0.7, max=1.1, numBits=5)),
    one(
        "FULLY_CONNECTED",
        IMAGE,
        Fixed(noise(5, 4)),
        Fixed(noise(5)),
        options=options("FullyConnected", keepNumDims=True, fusedActivationFunction=1),
    ),
    one("FULLY_CONNECTED", IMAGE, Fixed(noise(5, 24)), None, options=options("FullyConnected")),
    one("EMBEDDING_LOOKUP", i32(2, 0, 2), Fixed(X)),
    one("EXPAND_DIMS", X, Fixed(i32(1))),
    one("SQUEEZE", noise(1, 3, 1), options=options("Squeeze", squeezeDims=[2])),
    one("RESHAPE", X, options=options("Reshape", newShape=[2, -1])),
    one(
        "STRIDED_SLICE",
        X,
        i32(1, 1),
        Fixed(i32(2, 2)),
        Fixed(i32(1, 1)),
        options=options("StridedSlice", offset=True),
    ),
    one("DYNAMIC_UPDATE_SLICE", X, POSITIVE[:2, :2], i32(-1, 3)),
    lstm(6, time_major=True, clip=0),
    lstm(30, time_major=False, clip=10),
    detection(regular=True),
    detection(regular=False),
]

TESTED_APART = """ASSIGN_VARIABLE BITCAST CALL_ONCE Convolution2DTransposeBias DENSIFY Flex
    READ_VARIABLE STABLEHLO_COMPOSITE VAR_HANDLE"""


def test_every_operator_has_a_case():
    supported = {name for format, name, _ in decant._core.supported_ops() if format == "TFLite"}
    tested = {name.split("-")[0] for name in CONVERTED} | {case.name for case in BUILT}
    assert supported == tested | set(TESTED_APART.split())


def check_every_way(path, inputs, expected):
    for runner in RUNNERS.values():
        assert_same(runner(path, inputs), expected)


@pytest.mark.parametrize("name", CONVERTED)
def test_converted(name, tmp_path):
    case, path = CASES[CONVERTED[name]], tmp_path / "model.tflite"
    path.write_bytes(tflite_converter(case.traced()).convert())
    assert name.split("-")[0] in operators_in(path.read_bytes())
    check_every_way(path, *in_file_order(path, case))


@pytest.mark.parametrize("case", BUILT, ids=lambda case: case.name)
def test_built(case, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(serialize(case.model()))
    check_every_way(path, case.inputs, run_litert(path, case.inputs))


def test_bitcast(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(serialize(one("BITCAST", X, outputs=[np.int32]).model()))
    assert_same(RUNNERS["cpu"](path, [X]), run_litert(path, [X]))
