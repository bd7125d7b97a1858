"""Converts models to OpenVINO IR or ONNX, and runs them. The interface follows `openvino`'s."""

from decant import ops, opset13, preprocess
from decant._core import Error
from decant._core import version as __version__
from decant.async_queue import AsyncInferQueue
from decant.convert import InputCutInfo, LayoutMap, convert_model, save_model, serialize
from decant.graph import Input, Node, Output
from decant.model import Model, get_batch, set_batch
from decant.ports import Port
from decant.runtime import CompiledModel, Core, InferRequest, Results, VariableState, compile_model
from decant.shapes import Dimension, Layout, PartialShape, Shape, Type
from decant.tensor import Tensor


def get_version() -> str:
    return __version__


__all__ = [
    "AsyncInferQueue",
    "CompiledModel",
    "Core",
    "Dimension",
    "Error",
    "InferRequest",
    "Input",
    "InputCutInfo",
    "Layout",
    "LayoutMap",
    "Model",
    "Node",
    "Output",
    "PartialShape",
    "Port",
    "Results",
    "Shape",
    "Tensor",
    "Type",
    "VariableState",
    "__version__",
    "compile_model",
    "convert_model",
    "get_batch",
    "get_version",
    "ops",
    "opset13",
    "preprocess",
    "save_model",
    "serialize",
    "set_batch",
]
