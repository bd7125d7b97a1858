"""TFLite files of one operator, for those that TensorFlow's converter does not write on request."""

import re
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cases import Fixed

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


@dataclass
class State:
    """A tensor of zeros that the operator keeps."""

    shape: tuple


def options(kind, **fields):
    table = getattr(schema, f"{kind}OptionsT")()
    vars(table).update(fields)
    return getattr(schema.BuiltinOptions, f"{kind}Options"), table


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def parse(contents):
    return schema.ModelT.InitFromPackedBuf(contents)


def operators_in(contents):
    codes = parse(contents).operatorCodes or []
    return {BUILTINS[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes}


def in_file_order(path, case):
    """A case's inputs and expected outputs, whose ports the converter has shuffled."""
    (signature,) = parse(path.read_bytes()).signatureDefs
    graph = parse(path.read_bytes()).subgraphs[0]

    def ordered(arrays, ports, tensors):
        positions = {port.tensorIndex: int(re.sub(rb"\D", b"", port.name)) for port in ports}
        return [arrays[positions[tensor]] for tensor in tensors]

    inputs = ordered(case.inputs, signature.inputs, graph.inputs)
    return inputs, ordered(case.expected(), signature.outputs, graph.outputs)


def with_float_weights(contents):
    """A model with the real numbers that its int8 weights stand for."""
    model = parse(contents)
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors):
        stored = model.buffers[tensor.buffer].data
        if tensor.type == schema.TensorType.INT8 and stored is not None:
            axis = tensor.quantization.quantizedDimension
            scales = tensor.quantization.scale.reshape(-1, *[1] * (len(tensor.shape) - 1 - axis))
            real = stored.view(np.int8).reshape(tensor.shape) * scales
            model.buffers.append(schema.BufferT(np.frombuffer(real.tobytes(), np.uint8)))
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
            tensor.buffer = len(model.buffers) - 1
    return serialize(model)


@dataclass
class OneOperator:
    """An array is an input, and None is left out. A custom operator's options are bytes."""

    name: str
    operands: tuple
    options: object = None
    outputs: tuple = (np.float32,)

    @property
    def inputs(self):
        return [x for x in self.operands if isinstance(x, np.ndarray)]

    def model(self):
        graph = schema.SubGraphT(tensors=[], inputs=[])
        model = schema.ModelT(version=3, subgraphs=[graph], buffers=[schema.BufferT()])

        def add(shape, dtype, **more):
            type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
            name = f"t{len(graph.tensors)}"
            graph.tensors.append(schema.TensorT(shape=list(shape), type=type, name=name, **more))
            return len(graph.tensors) - 1

        def add_operand(operand):
            if operand is None:
                return -1
            if isinstance(operand, State):
                return add(operand.shape, np.float32, isVariable=True)
            if isinstance(operand, Fixed):
                model.buffers.append(
                    schema.BufferT(np.frombuffer(operand.value.tobytes(), np.uint8))
                )
                return add(operand.value.shape, operand.value.dtype, buffer=len(model.buffers) - 1)
            graph.inputs.append(add(operand.shape, operand.dtype))
            return graph.inputs[-1]

        operator = schema.OperatorT(inputs=[add_operand(x) for x in self.operands])
        operator.outputs = graph.outputs = [add([], dtype) for dtype in self.outputs]
        graph.operators = [operator]
        builtin = getattr(schema.BuiltinOperator, self.name, schema.BuiltinOperator.CUSTOM)
        model.operatorCodes = [schema.OperatorCodeT(min(builtin, 127), self.name, 1, builtin)]
        if isinstance(self.options, bytes):
            operator.customOptions = list(self.options)
        elif self.options:
            operator.builtinOptionsType, operator.builtinOptions = self.options
        return model
