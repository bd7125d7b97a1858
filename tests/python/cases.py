"""Small ONNX models with their inputs, and how their outputs are compared."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from tools.rivals import run_onnxruntime

IR_VERSION = 11


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict

    def onnxruntime(self):
        return run_onnxruntime(self.model.SerializeToString(), self.inputs)

    def onnx_reference(self):
        return ReferenceEvaluator(self.model).run(None, self.inputs)


@dataclass
class Fixed:
    """Marks an operand as an initializer rather than an input."""

    value: object


def f32(values):
    return np.asarray(values, np.float32)


def count(*shape, start=0):
    return np.arange(start, start + np.prod(shape), dtype=np.float32).reshape(shape)


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    rng = np.random.default_rng([seed, *shape])
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def declare(name, array, dynamic=False):
    shape = [None] * array.ndim if dynamic else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def make_model(nodes, inputs, outputs, initializers=(), opset=22):
    outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    domains = {node.domain for node in nodes} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def one_node(op, *operands, opset=22, outputs=1, dynamic=False, **attributes):
    """An operand is an array, Fixed, or None where an optional one is left out."""
    names, inputs, initializers = [], {}, []
    for index, operand in enumerate(operands):
        names.append("" if operand is None else f"x{index}")
        if isinstance(operand, Fixed):
            initializers.append(numpy_helper.from_array(np.asarray(operand.value), names[-1]))
        elif operand is not None:
            inputs[names[-1]] = np.asarray(operand)
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, names, results, "the_node", **attributes)
    declared = [declare(name, array, dynamic) for name, array in inputs.items()]
    return Case(make_model([node], declared, results, initializers, opset), inputs)


def from_text(text, opset=22, **inputs):
    """A model in ONNX's text syntax, from its graph on."""
    header = f'<ir_version: {IR_VERSION}, opset_import: ["" : {opset}, "local" : 1]>'
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    return Case(onnx.parser.parse_model(header + text), arrays)


def assert_same(actual, expected, tolerance=1e-5):
    """Equal types and shapes; floats within `tolerance` of the largest value, the rest exactly."""
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if np.issubdtype(wanted.dtype, np.floating):
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(got, wanted)
