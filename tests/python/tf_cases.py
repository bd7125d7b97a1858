"""A small function for each of TensorFlow's ops, with inputs. A name is the op, and perhaps a
hyphen and what the case is about."""

from dataclasses import dataclass

import numpy as np

from cases import count, f32, noise
from tools.tensorflow import tf

raw = tf.raw_ops


@dataclass
class Case:
    function: object
    inputs: tuple

    def traced(self):
        specs = [tf.TensorSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(self.inputs)]
        return tf.function(self.function, autograph=False).get_concrete_function(*specs)

    def expected(self):
        return [
            np.asarray(y) for y in tf.nest.flatten(self.traced()(*map(tf.constant, self.inputs)))
        ]


def case(function, *inputs):
    return Case(function, tuple(map(np.asarray, inputs)))


def op(name, outputs=slice(None), **arguments):
    """One op. An array is an input of the model; anything else is a constant or an attribute."""
    fed = [key for key, value in arguments.items() if isinstance(value, np.ndarray)]

    def function(*values):
        given = arguments | dict(zip(fed, values, strict=True))
        return tf.nest.flatten(getattr(raw, name.split("-")[0])(**given))[outputs]

    return {name: case(function, *(arguments[key] for key in fed))}


def each(names, **arguments):
    return {key: made for name in names.split() for key, made in op(name, **arguments).items()}


def i32(*numbers):
    return np.array(numbers, np.int32)


def weights(*shape):
    return noise(*shape).tolist()


X, Y = noise(3, 4), noise(4, seed=1)
POSITIVE = np.abs(X) + 0.5
WHOLE, DIVISORS = i32([7, -7, 9, -9], [1, 0, -3, 8]), i32(2, 2, -4, -4)
TRUTHS = X > 0
WITH_ZEROS = np.where(TRUTHS, X, 0)
IMAGE, VOLUME = noise(2, 7, 6, 4), noise(1, 4, 5, 6, 2)
SIGNAL = noise(2, 3, 16)
CORNERS = np.abs(noise(12, 2)) / 4
BOXES, SCORES = np.hstack([CORNERS, CORNERS + 0.4]), np.abs(noise(12))

ARITHMETIC = {
    **each("Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Floor Inv Neg Reciprocal", x=X),
    **each("Sigmoid Sign Sin Sinh Square Tan Tanh", x=X),
    **each("Acos Asin Atanh", x=np.tanh(X)),
    **each("Acosh Log Rsqrt Sqrt", x=POSITIVE + 1),
    **each("Expm1 Log1p", x=POSITIVE - 1),
    **each("Expm1-small Log1p-small", x=X * 1e-9),
    **each("Rint Round", x=f32([0.5, 1.5, 2.5, -0.5, -1.7])),
    **each("IsFinite IsInf IsNan", x=f32([1, np.inf, np.nan, -np.inf])),
    **each("Elu Relu Relu6 Selu Softplus Softsign", features=4 * X),
    **op("LeakyRelu", features=X, alpha=0.3),
    **each("Softmax LogSoftmax", logits=X),
    **each("Add AddV2 Div Maximum Minimum Mul RealDiv SquaredDifference Sub", x=X, y=Y),
    **each("Greater GreaterEqual Less LessEqual Equal NotEqual", x=WHOLE, y=i32(7, 0, 2, 8)),
    **each("FloorDiv FloorMod Mod TruncateMod", x=WHOLE, y=DIVISORS),
    **each("FloorDiv-real FloorMod-real", x=5 * X, y=Y),
    **each("BitwiseAnd BitwiseOr BitwiseXor", x=WHOLE, y=DIVISORS),
    **each("LeftShift RightShift", x=WHOLE, y=i32(0, 1, 2, 3)),
    **op("Invert", x=WHOLE),
    **each("LogicalAnd LogicalOr", x=TRUTHS, y=Y > 0),
    **op("LogicalNot", x=TRUTHS),
    **each("DivNoNan MulNoNan", x=X, y=WITH_ZEROS),
    **op("Xlogy", x=WITH_ZEROS, y=np.abs(WITH_ZEROS)),
    **op("Pow", x=POSITIVE, y=Y),
    **op("Atan2", y=f32([1, 1, -1, -1, 0, 0, 2, 0]), x=f32([2, -2, 2, -2, 3, -3, -0.0, 0])),
    "AddN": case(lambda a, b: raw.AddN(inputs=[a, b, a * b]), X, POSITIVE),
    **op("ClipByValue", t=X, clip_value_min=-0.5, clip_value_max=0.25),
    **op("Cast", x=3 * X, DstT=tf.int32),
    **op("Select", condition=Y[:3] > 0, x=X, y=POSITIVE),
    **op("SelectV2", condition=Y > 0, t=X, e=POSITIVE),
    **op("FakeQuantWithMinMaxArgs", inputs=X, min=-0.7, max=1.1, num_bits=4),
    **op("FakeQuantWithMinMaxArgs-bytes", inputs=X, min=-1.0, max=1.55),
    **op("FakeQuantWithMinMaxVars", inputs=X, min=0.2, max=1.1, narrow_range=True),
    **op(
        "FakeQuantWithMinMaxVarsPerChannel", inputs=X, min=[-1.0, -2, 0, -0.3], max=[1.2, 0, 1, 2]
    ),
    **each("Max Mean Min Prod Sum", input=IMAGE, axis=[1, -2], keep_dims=True),
    **each("All Any", input=TRUTHS, axis=0),
    **each("ArgMax ArgMin", input=f32([[1, 3, 3, 1], [2, 2, 0, 0]]), dimension=1),
    **op("TopKV2", input=X, k=2),
    **op("Cumsum", x=X, axis=1, exclusive=True, reverse=True),
    **op("MatMul", a=X, b=weights(5, 4), transpose_b=True),
    **each("BatchMatMul BatchMatMulV2", x=noise(2, 4, 3), y=noise(2, 4, 5), adj_x=True),
    **op("BatchMatMulV3", x=noise(2, 3, 4), y=noise(4, 5), Tout=tf.float32),
    "Einsum": case(
        lambda a, b: raw.Einsum(inputs=[a, b], equation="bij,kj->bki"), SIGNAL, SIGNAL[0]
    ),
    **op("MatrixInverse", input=noise(2, 3, 3), adjoint=True),
    "RandomUniform": case(lambda x: tf.abs(tf.random.uniform([3, 4]) - 0.5) <= x, POSITIVE),
}


def spectrum(transform):
    return case(lambda x: tf.abs(transform(tf.complex(x, x * x))), SIGNAL)


FOURIER = {
    "Complex": spectrum(tf.identity),
    "FFT": spectrum(tf.signal.fft),
    "IFFT": spectrum(tf.signal.ifft),
    "IRFFT": spectrum(tf.signal.irfft),
    "RFFT": case(lambda x: tf.abs(tf.signal.rfft(x, [32])[:, 1:, ::2]), SIGNAL),
    "RFFT2D": case(lambda x: tf.abs(tf.signal.rfft2d(x)), noise(2, 4, 8)),
    "ComplexAbs": case(lambda x: tf.abs(tf.signal.stft(x, 16, 6)), noise(2, 50)),
    "Real": case(lambda x: tf.math.real(tf.signal.rfft(x)), SIGNAL),
    "Imag": case(lambda x: tf.math.imag(tf.signal.rfft(x)), SIGNAL),
}

PADS = [[1, 2], [2, 0]]
MOVEMENT = {
    **each("Identity PreventGradient Snapshot StopGradient", input=X),
    **op("CheckNumerics", tensor=X, message="checked"),
    **each("EnsureShape PlaceholderWithDefault", input=X, shape=[None, 4]),
    "IdentityN": case(lambda a, b: raw.IdentityN(input=[b, a]), X, Y),
    **op("Reshape", tensor=IMAGE, shape=[-1, 6, 2]),
    **op("Squeeze", input=noise(1, 3, 1), axis=[-1]),
    **op("Squeeze-all", input=noise(1, 3, 1)),
    **op("ExpandDims", input=X, axis=-1),
    **op("Transpose", x=IMAGE, perm=[2, 0, 3, 1]),
    "Concat": case(lambda a, b: raw.Concat(concat_dim=1, values=[a, b]), X, POSITIVE),
    "ConcatV2": case(lambda a, b: tf.concat([a, b, a], -2), X, POSITIVE),
    "Pack": case(lambda a, b: tf.stack([a, b], -1), X, POSITIVE),
    **op("Unpack", value=X, num=4, axis=1),
    **op("Split", axis=-1, value=X, num_split=2),
    **op("SplitV", value=IMAGE, size_splits=[2, -1, 1], axis=1, num_split=3),
    **op("Slice", input=IMAGE, begin=[1, 2, 0, 1], size=[1, -1, 3, 2]),
    "StridedSlice": case(lambda x: x[1:, ::-2, -5:5:3], IMAGE),
    "StridedSlice-masks": case(lambda x: x[None, 1, ..., None, 4:1:-1, -1], IMAGE),
    "StridedSlice-computed": case(lambda x, i: x[:, i[0], i[1] :], IMAGE, i32(-2, 3)),
    **op("Pad", input=X, paddings=PADS),
    **op("PadV2", input=X, paddings=PADS, constant_values=1.5),
    **op("MirrorPad", input=X, paddings=PADS, mode="REFLECT"),
    **op("MirrorPad-symmetric", input=X, paddings=PADS, mode="SYMMETRIC"),
    **op("Tile", input=X, multiples=[2, 3]),
    **op("Fill", dims=i32(2, 3), value=f32(1.5)),
    **op("BroadcastTo", input=Y, shape=i32(2, 3, 4)),
    **op("BroadcastArgs", s0=i32(3, 1), s1=i32(2, 1, 5)),
    **each("OnesLike ZerosLike", x=X),
    **each("Rank Shape Size", input=IMAGE),
    "ShapeN": case(lambda a, b: raw.ShapeN(input=[a, b], out_type=tf.int64), X, IMAGE),
    **op("Range", start=f32(1), limit=f32(-2), delta=-0.75),
    **op("ReverseV2", tensor=IMAGE, axis=[2]),
    **op("ReverseSequence", input=SIGNAL, seq_lengths=i32(9, 16), seq_dim=2),
    **op("Roll", input=X, shift=[1, -3], axis=[0, 1]),
    **op("SpaceToBatchND", input=IMAGE, block_shape=[2, 3], paddings=[[1, 0], [2, 1]]),
    **op("BatchToSpaceND", input=noise(12, 3, 2, 2), block_shape=[2, 3], crops=[[1, 0], [2, 1]]),
    **op("MatrixBandPart", input=IMAGE, num_lower=1, num_upper=-1),
    **op("MatrixDiag", diagonal=X),
    **op("MatrixSetDiag", input=noise(3, 5, 4), diagonal=X),
}

PLACES = i32([0, 1], [2, 3], [0, 1])
INDEXING = {
    **op("Gather", params=X, indices=i32([2, 0], [1, 1])),
    **op("GatherV2", params=IMAGE, indices=i32([5, 0], [1, 1]), axis=2, batch_dims=1),
    **op("GatherNd", params=IMAGE, indices=i32([1, 6], [0, 2])),
    **op("ScatterNd", indices=PLACES, updates=Y[:3], shape=[3, 4]),
    **each(
        "TensorScatterAdd TensorScatterMax TensorScatterMin",
        tensor=X,
        indices=PLACES,
        updates=Y[:3],
    ),
    **op("TensorScatterUpdate", tensor=X, indices=PLACES[:2], updates=Y[:2]),
    **op(
        "SparseToDense",
        sparse_indices=PLACES[:2],
        output_shape=[3, 4],
        sparse_values=Y[:2],
        default_value=0.5,
    ),
    **op("SegmentSum", data=X, segment_ids=i32(0, 0, 2)),
    **each(
        "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
        data=noise(5, 2),
        segment_ids=i32(1, -1, 0, 1, 0),
        num_segments=2,
    ),
    **op("OneHot", indices=i32([0, 2], [-1, 1]), depth=3, on_value=2.0, off_value=-1.0, axis=1),
    **op("Where", condition=TRUTHS),
    **each("Unique UniqueWithCounts", x=i32(4, 1, 4, 7, 1, 1)),
    **op("Bucketize", input=count(2, 3), boundaries=[1.0, 2.5, 4.0]),
    **op("InvertPermutation", x=i32(2, 0, 3, 1)),
}

SAME = {"strides": [1, 2, 3, 1], "padding": "SAME"}
SAME_3D = {"strides": [1, 2, 1, 3, 1], "padding": "SAME"}
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 2, 0, 0, 0]}
STATISTICS = {"scale": Y, "offset": weights(4), "mean": weights(4), "variance": POSITIVE[0]}
PICKING = {"boxes": BOXES, "scores": SCORES, "max_output_size": 9, "iou_threshold": 0.3}


def channels_first(name, **arguments):
    """TensorFlow's CPU kernels take this layout only when XLA compiles them."""
    made = op(name, data_format="NCHW", **arguments)[name]
    return {name: Case(tf.function(made.function, jit_compile=True, autograph=False), made.inputs)}


def deconvolution(name, sizes, **window):
    gradient = noise(2, 3, 2, 5)
    return op(name, input_sizes=sizes, filter=weights(3, 2, 4, 5), out_backprop=gradient, **window)


def resizes(name):
    return {
        **op(name, images=IMAGE, size=[10, 5]),
        **op(f"{name}-corners", images=IMAGE, size=[13, 4], align_corners=True),
        **op(f"{name}-centres", images=IMAGE, size=[5, 13], half_pixel_centers=True),
    }


VISION = {
    **op("Conv2D", input=IMAGE, filter=weights(2, 3, 4, 5), **SAME),
    **op(
        "Conv2D-dilated",
        input=IMAGE,
        filter=weights(2, 2, 4, 5),
        strides=[1] * 4,
        dilations=[1, 3, 2, 1],
        padding="SAME",
    ),
    **op("Conv2D-groups", input=IMAGE, filter=weights(3, 3, 2, 6), strides=[1] * 4, **EXPLICIT),
    **channels_first(
        "Conv2D-NCHW", input=IMAGE, filter=weights(3, 2, 7, 5), strides=[1, 1, 2, 1], padding="SAME"
    ),
    **op("Conv3D", input=VOLUME, filter=weights(2, 3, 2, 2, 3), **SAME_3D),
    **op(
        "DepthwiseConv2dNative",
        input=IMAGE,
        filter=weights(3, 2, 4, 2),
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    **deconvolution("Conv2DBackpropInput", [2, 6, 6, 4], **SAME),
    **deconvolution("Conv2DBackpropInput-odd", [2, 5, 4, 4], **SAME),
    **deconvolution(
        "Conv2DBackpropInput-valid", [2, 8, 5, 4], strides=[1, 2, 3, 1], padding="VALID"
    ),
    **op(
        "Conv3DBackpropInputV2",
        input_sizes=[1, 8, 5, 17, 3],
        filter=weights(3, 3, 4, 3, 2),
        out_backprop=VOLUME,
        **SAME_3D,
    ),
    **op("MaxPool", input=IMAGE, ksize=[1, 3, 2, 1], **SAME),
    **op("MaxPoolV2", input=IMAGE, ksize=[1, 3, 2, 1], **SAME),
    **channels_first(
        "MaxPool-NCHW", input=IMAGE, ksize=[1, 1, 3, 2], strides=[1, 1, 2, 1], padding="VALID"
    ),
    **op("AvgPool", value=IMAGE, ksize=[1, 4, 4, 1], **SAME),
    **each("AvgPool3D MaxPool3D", input=VOLUME, ksize=[1, 3, 2, 2, 1], **SAME_3D),
    **op("BiasAdd", value=IMAGE, bias=Y),
    **op("BiasAdd-NCHW", value=IMAGE, bias=noise(7), data_format="NCHW"),
    **each(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        outputs=0,
        x=IMAGE,
        **STATISTICS,
        is_training=False,
    ),
    **op("FusedBatchNormV3-training", outputs=0, x=IMAGE, **STATISTICS, epsilon=0.01),
    **op("LRN", input=IMAGE, depth_radius=1, bias=1.5, alpha=0.3, beta=0.75),
    **op("DepthToSpace", input=noise(2, 3, 2, 8), block_size=2),
    **op("SpaceToDepth", input=noise(2, 4, 6, 3), block_size=2),
    **resizes("ResizeBilinear"),
    **resizes("ResizeNearestNeighbor"),
    **op(
        "CropAndResize",
        image=IMAGE,
        boxes=BOXES[:4] * 1.5,
        box_ind=i32(0, 1, 1, 0),
        crop_size=[3, 2],
    ),
    **op("NonMaxSuppressionV2", **PICKING),
    **op("NonMaxSuppressionV3", **PICKING, score_threshold=0.4),
    **op("NonMaxSuppressionV4", **PICKING, score_threshold=0.4, pad_to_max_output_size=True),
    **op(
        "NonMaxSuppressionV5",
        **PICKING,
        score_threshold=0.2,
        soft_nms_sigma=0.5,
        pad_to_max_output_size=True,
    ),
}


def checked(x):
    """Makes the function around it stateful."""
    with tf.control_dependencies([tf.Assert(tf.reduce_all(x == x), [x])]):
        return tf.identity(x)


def branches(wrap):
    def function(x, y):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: (wrap(x) * y, x), lambda: (x - y, -x))

    return function


def cases(wrap):
    def function(x, index):
        return tf.switch_case(index, [lambda: wrap(x) + 1, lambda: x * x, lambda: -x])

    return function


def halve_until_small(wrap):
    def function(x):
        def step(steps, y):
            return steps + 1, tf.matmul(wrap(y), weights(4, 4)) / 8

        return tf.while_loop(lambda _, y: tf.reduce_max(tf.abs(y)) > 0.1, step, [0, x])

    return function


def scattered_list(x):
    items = raw.TensorListReserve(element_shape=-1, num_elements=3, element_dtype=tf.float32)
    items = raw.TensorListSetItem(input_handle=items, index=2, item=x)
    items = raw.TensorListSetItem(input_handle=items, index=0, item=x * x)
    picked = raw.TensorListGather(
        input_handle=items, indices=[2, 0], element_shape=-1, element_dtype=tf.float32
    )
    return picked, raw.TensorListLength(input_handle=items)


RUNNING_SUMS = case(lambda x: tf.scan(lambda total, row: tf.tanh(total + row), x), X)
CONTROL_FLOW = {
    "StatelessIf": case(branches(tf.identity), POSITIVE, Y),
    "If": case(branches(checked), -POSITIVE, Y),
    "StatelessCase": case(cases(tf.identity), X, np.int32(1)),
    "Case": case(cases(checked), X, np.int32(7)),
    "StatelessWhile": case(halve_until_small(tf.identity), X),
    "While": case(halve_until_small(checked), X),
    "PartitionedCall": case(lambda x: tf.function(lambda y: (y + 1, y * y))(x)[::-1], X),
    "StatefulPartitionedCall": case(lambda x: tf.function(checked)(x) + 1, X),
    "TensorListFromTensor": RUNNING_SUMS,
    "TensorListGetItem": case(lambda x: tf.map_fn(tf.nn.softmax, x), SIGNAL),
    "TensorListReserve": RUNNING_SUMS,
    "TensorListSetItem": case(lambda x: tf.scan(tf.multiply, x, reverse=True), X),
    "TensorListStack": RUNNING_SUMS,
    "TensorListGather": case(scattered_list, X),
    "TensorListLength": case(scattered_list, Y),
}

CASES = ARITHMETIC | FOURIER | MOVEMENT | INDEXING | VISION | CONTROL_FLOW
