"""TensorFlow and LiteRT, which make models for tests and benchmarks and judge the results."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

__all__ = ["OpResolverType", "frozen", "quantize_fully", "run_litert", "tf", "tflite_converter"]


def frozen(function: Any) -> bytes:
    """A traced function's graph with constants for variables, and TensorFlow 1's control flow."""
    graph = convert_variables_to_constants_v2(function).graph
    return bytes(graph.as_graph_def().SerializeToString())


def tflite_converter(function: Any) -> Any:
    constant = convert_variables_to_constants_v2(function, lower_control_flow=False)
    return tf.lite.TFLiteConverter.from_concrete_functions([constant], tf.Module())


def quantize_fully(converter: Any, samples: Iterable[Sequence[NDArray[Any]]]) -> None:
    """Has a TFLite converter keep weights and activations in int8. The ports stay f32."""
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: map(list, samples)


def run_litert(
    path: Path, inputs: Sequence[NDArray[Any]], kernels: Any = OpResolverType.BUILTIN_REF
) -> list[Any]:
    """The outputs in the order of the file, by default from the reference kernels."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels)
    ports = [port["index"] for port in interpreter.get_input_details()]
    for port, array in zip(ports, inputs, strict=True):
        interpreter.resize_tensor_input(port, array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port, array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
