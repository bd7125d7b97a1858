"""One-layer models that OpenVINO itself builds, in any revision of an op."""

from dataclasses import dataclass, field

import numpy as np

from cases import Fixed
from tools.rivals import openvino


@dataclass
class LayerCase:
    type: str
    opset: int
    operands: tuple
    attributes: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.type}-{self.opset}"

    @property
    def inputs(self):
        return [x for x in self.operands if isinstance(x, np.ndarray)]

    def model(self):
        """An array is an input. Fixed, a list and a number are constants."""
        ops = openvino.opset13
        parameters, arguments = [], []
        for operand in self.operands:
            if isinstance(operand, np.ndarray):
                parameters.append(ops.parameter(list(operand.shape), operand.dtype))
                arguments.append(parameters[-1])
            else:
                value = operand.value if isinstance(operand, Fixed) else operand
                kept = isinstance(value, openvino.Node)
                arguments.append(value if kept else ops.constant(as_constant(value)))
        factory = openvino.utils.node_factory.NodeFactory(f"opset{self.opset}")
        node = factory.create(self.type, arguments, self.attributes)
        return openvino.Model(node.outputs(), parameters)

    def evaluate(self):
        """The outputs by OpenVINO's reference implementation."""
        model = self.model()
        outputs = [openvino.Tensor(port.element_type, port.shape) for port in model.outputs]
        model.evaluate(outputs, [openvino.Tensor(x) for x in self.inputs])
        return [output.data.copy() for output in outputs]


def as_constant(value):
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def layer(type, opset, *operands, **attributes):
    return LayerCase(type, opset, operands, attributes)
