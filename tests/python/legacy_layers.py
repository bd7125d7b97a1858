"""Networks in IR v7, spelled as the files of the time spell them, and their meaning in ONNX."""

from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

import numpy as np

from cases import Case, Fixed, from_text, noise, one_node

X, Y = noise(1, 4, 7, 6), noise(1, 4, 7, 6, seed=1)
A, B = noise(4), noise(4, seed=1)
FILTERS, BIASES = noise(6, 2, 3, 2), noise(6)
SPREAD = noise(4, 3, 3, 3)
MATRIX = noise(5, 4 * 7 * 6)


@dataclass
class LegacyCase:
    type: str
    data: str
    meaning: Case
    blobs: dict = field(default_factory=dict)
    data_element: str = "data"

    def __str__(self):
        return f"{self.type} {self.data}"[:60]

    @property
    def inputs(self):
        return self.meaning.inputs

    def write(self, path, version=7, half=False):
        precision, dtype = ("FP16", np.float16) if half else ("FP32", np.float32)
        net = ElementTree.Element("net", name="net", version=str(version), batch="1")
        layers, edges = SubElement(net, "layers"), SubElement(net, "edges")

        def add_layer(name, type, inputs, outputs):
            number = str(len(layers))
            layer = SubElement(
                layers, "layer", id=number, name=name, type=type, precision=precision
            )
            for side, arrays, first in (("input", inputs, 0), ("output", outputs, len(inputs))):
                ports = SubElement(layer, side)
                for id, array in enumerate(arrays, first):
                    port = SubElement(ports, "port", id=str(id))
                    for size in array.shape:
                        SubElement(port, "dim").text = str(size)
            return layer

        for id, (name, array) in enumerate(self.inputs.items()):
            add_layer(name, "Input", [], [array])
            ends = {"from-layer": id, "from-port": 0, "to-layer": len(self.inputs), "to-port": id}
            SubElement(edges, "edge", {key: str(number) for key, number in ends.items()})
        layer = add_layer("y", self.type, list(self.inputs.values()), self.meaning.onnxruntime())
        SubElement(layer, self.data_element, dict(pair.split("=") for pair in self.data.split()))
        weights, blobs = b"", SubElement(layer, "blobs")
        for name, array in self.blobs.items():
            contents = array.astype(dtype).tobytes()
            SubElement(blobs, name, offset=str(len(weights)), size=str(len(contents)))
            weights += contents
        ElementTree.ElementTree(net).write(path)
        path.with_suffix(".bin").write_bytes(weights or b"\0" * 4)
        return path


def formula(body, **inputs):
    """`a` and `b` are constants with one number per channel."""
    inputs = inputs or {"x": X}
    declared = ", ".join(f"float{list(array.shape)} {name}" for name, array in inputs.items())
    constants = ", ".join(
        f"float[1, 4, 1, 1] {name} = {{{', '.join(map(repr, numbers.tolist()))}}}"
        for name, numbers in (("a", A), ("b", B))
    )
    return from_text(f"g ({declared}) => (y) <{constants}> {{ {body} }}", **inputs)


def number(value):
    return f"Constant<value_float = {value:.3f}>()"


def ints(*values):
    return Fixed(np.array(values))


CONV = one_node(
    "Conv", X, Fixed(FILTERS), Fixed(BIASES), group=2, strides=[2, 1], pads=[1, 0, 1, 1]
)
POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
WINDOW = "kernel=3,3 strides=2,2 pads_begin=1,1 pads_end=1,1"

LEGACY_CASES = [
    LegacyCase(
        "Convolution",
        "kernel=3,2 strides=2,1 dilations=1,1 pads_begin=1,0 pads_end=1,1 group=2 output=6",
        CONV,
        {"weights": FILTERS, "biases": BIASES},
    ),
    LegacyCase(
        "Convolution",
        "kernel-x=2 kernel-y=3 stride-x=1 stride-y=2 pad-x=0 pad-y=1 "
        "pad-r=1 pad-b=1 group=2 output=6",
        CONV,
        {"weights": FILTERS, "biases": BIASES},
        "convolution_data",
    ),
    LegacyCase(
        "Convolution",
        "auto_pad=same_upper kernel=3,2 strides=2,2 pads_begin=1,0 pads_end=1,0 group=2 output=6",
        one_node("Conv", X, Fixed(FILTERS), group=2, strides=[2, 2], auto_pad="SAME_UPPER"),
        {"weights": FILTERS},
    ),
    LegacyCase(
        "Deconvolution",
        f"{WINDOW} output=3",
        one_node("ConvTranspose", X, Fixed(SPREAD), strides=[2, 2], pads=[1] * 4),
        {"weights": SPREAD},
    ),
    LegacyCase(
        "Deconvolution",
        f"{WINDOW} group=2 output=6",
        one_node(
            "ConvTranspose", X, Fixed(SPREAD), Fixed(BIASES), group=2, strides=[2, 2], pads=[1] * 4
        ),
        {"weights": SPREAD, "biases": BIASES},
    ),
    LegacyCase(
        "Pooling",
        "kernel=3,3 strides=2,2 pads_begin=0,0 pads_end=0,0 pool-method=max",
        one_node("MaxPool", X, ceil_mode=1, **POOL),
    ),
    LegacyCase(
        "Pooling",
        f"{WINDOW} pool-method=avg exclude-pad=true rounding_type=floor",
        one_node("AveragePool", X, pads=[1] * 4, **POOL),
    ),
    LegacyCase(
        "Pooling",
        f"{WINDOW} pool-method=avg exclude-pad=false rounding_type=ceil",
        one_node("AveragePool", X, pads=[1] * 4, count_include_pad=1, ceil_mode=1, **POOL),
    ),
    LegacyCase(
        "FullyConnected",
        "out-size=5",
        one_node("Gemm", X.reshape(1, -1), Fixed(MATRIX), Fixed(BIASES[:5]), transB=1),
        {"weights": MATRIX, "biases": BIASES[:5]},
    ),
    LegacyCase(
        "ScaleShift", "", formula("m = Mul(x, a) y = Add(m, b)"), {"weights": A, "biases": B}
    ),
    LegacyCase(
        "BatchNormalization",
        "epsilon=0.5",
        one_node("BatchNormalization", X, *map(Fixed, (A * 0 + 1, A * 0, B, A * A)), epsilon=0.5),
        {"weights": A * A, "biases": B},
    ),
    LegacyCase("PReLU", "channel_shared=0", formula("y = PRelu(x, a)"), {"weights": A}),
    LegacyCase(
        "Normalize",
        "across_spatial=0 channel_shared=0 eps=1e-10",
        formula("n = LpNormalization<axis = 1>(x) y = Mul(n, a)"),
        {"weights": A},
    ),
    LegacyCase(
        "Power",
        "power=2 scale=3 shift=-1",
        formula(f"k = {number(3)} c = {number(1)} m = Mul(x, k) s = Sub(m, c) y = Mul(s, s)"),
    ),
    LegacyCase("Eltwise", "operation=sum coeff=1,-1", one_node("Sub", X, Y)),
    LegacyCase("Eltwise", "operation=max", one_node("Max", X, Y, -X)),
    LegacyCase("Eltwise", "operation=mul", one_node("Mul", X, Y)),
    LegacyCase(
        "ReLU",
        "negative_slope=0.25 engine=caffe.ReLUParameter.DEFAULT",
        one_node("LeakyRelu", X, alpha=0.25),
    ),
    LegacyCase("Activation", "type=tanh", one_node("Tanh", X)),
    LegacyCase("Activation", "type=elu alpha=0.5", one_node("Elu", X, alpha=0.5)),
    LegacyCase(
        "Clamp", "min=0 max=1", one_node("Clip", X, Fixed(np.float32(0)), Fixed(np.float32(1)))
    ),
    LegacyCase("SoftMax", "axis=1", one_node("Softmax", X, axis=1)),
    LegacyCase(
        "Norm",
        "alpha=0.5 beta=0.75 local-size=3 region=across",
        one_node("LRN", X, alpha=0.5, beta=0.75, size=3),
    ),
    LegacyCase(
        "MVN",
        "across_channels=0 normalize_variance=1 eps=1e-9",
        one_node("InstanceNormalization", X, Fixed(A * 0 + 1), Fixed(A * 0), epsilon=1e-9),
    ),
    LegacyCase("Concat", "axis=1", one_node("Concat", X, Y, axis=1)),
    LegacyCase("Split", "axis=1", one_node("Split", X, ints(1, 3), axis=1, outputs=2)),
    LegacyCase("Permute", "order=0,2,3,1", one_node("Transpose", X, perm=[0, 2, 3, 1])),
    LegacyCase("Flatten", "axis=1 end_axis=-1", one_node("Flatten", X)),
    LegacyCase("Reshape", "dim=0,-1,2 axis=0 num_axes=-1", one_node("Reshape", X, ints(0, -1, 2))),
    LegacyCase("Tile", "axis=1 tiles=3", one_node("Tile", X, ints(1, 3, 1, 1))),
    LegacyCase(
        "Crop",
        "axis=2,3 offset=1,2 dim=4,3",
        one_node("Slice", X, ints(1, 2), ints(5, 5), ints(2, 3)),
    ),
    LegacyCase(
        "Pad",
        "pads_begin=0,0,1,2 pads_end=0,0,2,0 pad_mode=reflect",
        one_node("Pad", X, ints(0, 0, 1, 2, 0, 0, 2, 0), mode="reflect"),
    ),
    *(
        LegacyCase(
            "Interp",
            f"align_corners={aligned} height=11 width=9 pad_beg=0 pad_end=0",
            one_node(
                "Resize",
                X,
                None,
                None,
                ints(1, 4, 11, 9),
                mode="linear",
                coordinate_transformation_mode="align_corners" if aligned else "asymmetric",
            ),
        )
        for aligned in (0, 1)
    ),
    LegacyCase(
        "Resample",
        "antialias=0 factor=2 type=caffe.ResampleParameter.NEAREST",
        one_node("Resize", X, None, None, ints(1, 4, 14, 12)),
    ),
]
