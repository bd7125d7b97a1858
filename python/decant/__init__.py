"""Converts models to OpenVINO IR, and runs them. The interface follows `openvino`'s."""

from decant._core import Error
from decant._core import version as __version__
from decant.async_queue import AsyncInferQueue
from decant.model import Model, convert_model, save_model
from decant.ports import Dimension, PartialShape, Port, Type
from decant.runtime import CompiledModel, Core, InferRequest, Results, VariableState, compile_model

__all__ = [
    "AsyncInferQueue",
    "CompiledModel",
    "Core",
    "Dimension",
    "Error",
    "InferRequest",
    "Model",
    "PartialShape",
    "Port",
    "Results",
    "Type",
    "VariableState",
    "__version__",
    "compile_model",
    "convert_model",
    "save_model",
]
