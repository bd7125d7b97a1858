"""Functions that build nodes, with the names and arguments of `openvino.opset13`.

An operand is a node, a node's output, an array or plain numbers. `node` builds any other op.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from decant.graph import Node, Operand, as_output, make_constant, make_node
from decant.shapes import PartialShape, Type

Ints = Sequence[int]


def node(op: str, *operands: Any, name: str | None = None, **attributes: Any) -> Node:
    """Any op of the graph, with its attributes as the text form names them."""
    given = [as_output(operand) for operand in operands if operand is not None]
    return make_node(op, given, attributes, name)


def _alike(*operands: Any) -> list[Any]:
    """Gives plain numbers the type of the nodes beside them."""
    types = [operand.element_type for operand in operands if isinstance(operand, Operand)]
    return [None if x is None else as_output(x, types[0] if types else None) for x in operands]


def parameter(shape: Any, dtype: Any = np.float32, name: str | None = None) -> Node:
    attributes = {"element_type": Type(dtype), "shape": PartialShape(shape)._text}
    return make_node("Parameter", [], attributes, name)


def constant(value: Any, dtype: Any = None, name: str | None = None) -> Node:
    """Holds a copy of the value. Plain Python floats become f32."""
    return make_constant(value, dtype, name)


def result(data: Any, name: str | None = None) -> Node:
    return node("Result", data, name=name)


class Unary(Protocol):
    def __call__(self, data: Any, name: str | None = None) -> Node: ...


class Binary(Protocol):
    def __call__(
        self, left: Any, right: Any, auto_broadcast: str = "NUMPY", name: str | None = None
    ) -> Node: ...


class Reduction(Protocol):
    def __call__(
        self, data: Any, reduction_axes: Any, keep_dims: bool = False, name: str | None = None
    ) -> Node: ...


def _unary(op: str) -> Unary:
    return lambda data, name=None: node(op, data, name=name)


def _binary(op: str, **attributes: Any) -> Binary:
    def build(
        left: Any, right: Any, auto_broadcast: str = "NUMPY", name: str | None = None
    ) -> Node:
        return node(
            op, *_alike(left, right), name=name, auto_broadcast=auto_broadcast, **attributes
        )

    return build


def _reduction(op: str) -> Reduction:
    def build(
        data: Any, reduction_axes: Any, keep_dims: bool = False, name: str | None = None
    ) -> Node:
        return node(op, data, reduction_axes, name=name, keep_dims=keep_dims)

    return build


abs = _unary("Abs")
ceiling = _unary("Ceiling")
cos = _unary("Cos")
erf = _unary("Erf")
exp = _unary("Exp")
floor = _unary("Floor")
hsigmoid = _unary("HSigmoid")
hswish = _unary("HSwish")
is_nan = _unary("IsNaN")
log = _unary("Log")
logical_not = _unary("LogicalNot")
mish = _unary("Mish")
negative = _unary("Negative")
relu = _unary("Relu")
sigmoid = _unary("Sigmoid")
sign = _unary("Sign")
sin = _unary("Sin")
softplus = _unary("SoftPlus")
softsign = _unary("SoftSign")
sqrt = _unary("Sqrt")
swish = _unary("Swish")
tan = _unary("Tan")
tanh = _unary("Tanh")
absolute = abs

add = _binary("Add")
divide = _binary("Divide", rounds_down=True)
equal = _binary("Equal")
floor_mod = _binary("FloorMod")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")
logical_xor = _binary("LogicalXor")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
mod = _binary("Mod")
multiply = _binary("Multiply")
not_equal = _binary("NotEqual")
power = _binary("Power")
squared_difference = _binary("SquaredDifference")
subtract = _binary("Subtract")

reduce_l1 = _reduction("ReduceL1")
reduce_l2 = _reduction("ReduceL2")
reduce_logical_and = _reduction("ReduceLogicalAnd")
reduce_logical_or = _reduction("ReduceLogicalOr")
reduce_max = _reduction("ReduceMax")
reduce_mean = _reduction("ReduceMean")
reduce_min = _reduction("ReduceMin")
reduce_prod = _reduction("ReduceProd")
reduce_sum = _reduction("ReduceSum")


def clamp(data: Any, min_value: float, max_value: float, name: str | None = None) -> Node:
    return node("Clamp", data, min=min_value, max=max_value, name=name)


def elu(data: Any, alpha: float, name: str | None = None) -> Node:
    return node("Elu", data, alpha=alpha, name=name)


def gelu(data: Any, approximation_mode: str = "ERF", name: str | None = None) -> Node:
    return node("Gelu", data, approximation_mode=approximation_mode, name=name)


def round(data: Any, mode: str = "half_to_even", name: str | None = None) -> Node:
    return node("Round", data, mode=mode, name=name)


def convert(data: Any, destination_type: Any, name: str | None = None) -> Node:
    return node("Convert", data, destination_type=Type(destination_type), name=name)


def select(cond: Any, then_node: Any, else_node: Any, name: str | None = None) -> Node:
    return node("Select", cond, *_alike(then_node, else_node), name=name)


def softmax(data: Any, axis: int, name: str | None = None) -> Node:
    return node("Softmax", data, axis=axis, name=name)


def log_softmax(data: Any, axis: int, name: str | None = None) -> Node:
    return node("LogSoftmax", data, axis=axis, name=name)


def mvn(
    data: Any,
    axes: Any,
    normalize_variance: bool,
    eps: float,
    eps_mode: str,
    name: str | None = None,
) -> Node:
    return node(
        "MVN",
        data,
        axes,
        normalize_variance=normalize_variance,
        epsilon=eps,
        eps_mode=eps_mode,
        name=name,
    )


def matmul(
    data_a: Any,
    data_b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    name: str | None = None,
) -> Node:
    return node(
        "MatMul",
        *_alike(data_a, data_b),
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        name=name,
    )


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attention_mask: Any = None,
    scale: Any = None,
    causal: bool = False,
    name: str | None = None,
) -> Node:
    return node(
        "ScaledDotProductAttention",
        *_alike(
            query,
            key,
            value,
            0 if attention_mask is None and scale is not None else attention_mask,
            scale,
        ),
        causal=causal,
        name=name,
    )


class Convolution(Protocol):
    def __call__(
        self,
        data: Any,
        filters: Any,
        strides: Ints,
        pads_begin: Ints,
        pads_end: Ints,
        dilations: Ints,
        auto_pad: str = "EXPLICIT",
        name: str | None = None,
    ) -> Node: ...


def _convolution(op: str) -> Convolution:
    def build(
        data: Any,
        filters: Any,
        strides: Ints,
        pads_begin: Ints,
        pads_end: Ints,
        dilations: Ints,
        auto_pad: str = "EXPLICIT",
        name: str | None = None,
    ) -> Node:
        window = {"strides": strides, "pads_begin": pads_begin, "pads_end": pads_end}
        return node(op, data, filters, name=name, dilations=dilations, auto_pad=auto_pad, **window)

    return build


convolution = _convolution("Convolution")
group_convolution = _convolution("GroupConvolution")


def max_pool(
    data: Any,
    strides: Ints,
    dilations: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    name: str | None = None,
) -> Node:
    return node(
        "MaxPool",
        data,
        dilations=dilations,
        strides=strides,
        pads_begin=pads_begin,
        pads_end=pads_end,
        kernel=kernel_shape,
        rounding_type=rounding_type,
        auto_pad=auto_pad,
        name=name,
    )


def avg_pool(
    data: Any,
    strides: Ints,
    pads_begin: Ints,
    pads_end: Ints,
    kernel_shape: Ints,
    exclude_pad: bool,
    rounding_type: str = "floor",
    auto_pad: str | None = None,
    name: str | None = None,
) -> Node:
    return node(
        "AvgPool",
        data,
        exclude_pad=exclude_pad,
        strides=strides,
        pads_begin=pads_begin,
        pads_end=pads_end,
        kernel=kernel_shape,
        rounding_type=rounding_type,
        auto_pad=auto_pad,
        name=name,
    )


def interpolate(
    image: Any,
    scales_or_sizes: Any,
    mode: str,
    shape_calculation_mode: str,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    axes: Any = None,
    name: str | None = None,
) -> Node:
    return node(
        "Interpolate",
        image,
        scales_or_sizes,
        axes,
        mode=mode,
        shape_calculation_mode=shape_calculation_mode,
        coordinate_transformation_mode=coordinate_transformation_mode,
        nearest_mode=nearest_mode,
        name=name,
    )


def shape_of(data: Any, output_type: Any = "i64", name: str | None = None) -> Node:
    return node("ShapeOf", data, output_type=Type(output_type), name=name)


def reshape(data: Any, output_shape: Any, special_zero: bool, name: str | None = None) -> Node:
    return node("Reshape", data, output_shape, special_zero=special_zero, name=name)


def squeeze(data: Any, axes: Any = None, name: str | None = None) -> Node:
    return node("Squeeze", data, axes, name=name)


def unsqueeze(data: Any, axes: Any, name: str | None = None) -> Node:
    return node("Unsqueeze", data, axes, name=name)


def broadcast(
    data: Any, target_shape: Any, *, broadcast_spec: str = "NUMPY", name: str | None = None
) -> Node:
    return node("Broadcast", data, target_shape, mode=broadcast_spec, name=name)


def transpose(data: Any, input_order: Any, name: str | None = None) -> Node:
    return node("Transpose", data, input_order, name=name)


def concat(nodes: Sequence[Any], axis: int, name: str | None = None) -> Node:
    return node("Concat", *_alike(*nodes), axis=axis, name=name)


def variadic_split(data: Any, axis: Any, split_lengths: Any, name: str | None = None) -> Node:
    return node("VariadicSplit", data, axis, split_lengths, name=name)


def slice(
    data: Any, start: Any, stop: Any, step: Any, axes: Any = None, name: str | None = None
) -> Node:
    return node("Slice", data, start, stop, step, axes, name=name)


def pad(
    arg: Any,
    pads_begin: Any,
    pads_end: Any,
    pad_mode: str,
    arg_pad_value: Any = None,
    name: str | None = None,
) -> Node:
    return node(
        "Pad",
        arg,
        pads_begin,
        pads_end,
        _alike(arg, arg_pad_value)[1],
        pad_mode=pad_mode,
        name=name,
    )


def tile(data: Any, repeats: Any, name: str | None = None) -> Node:
    return node("Tile", data, repeats, name=name)


def gather(
    data: Any, indices: Any, axis: Any, batch_dims: int = 0, name: str | None = None
) -> Node:
    return node("Gather", data, indices, axis, batch_dims=batch_dims, name=name)


def topk(
    data: Any,
    k: Any,
    axis: int,
    mode: str,
    sort: str,
    index_element_type: Any = "i32",
    name: str | None = None,
) -> Node:
    return node(
        "TopK",
        data,
        k,
        axis=axis,
        mode=mode,
        sort=sort,
        index_element_type=Type(index_element_type),
        name=name,
    )
