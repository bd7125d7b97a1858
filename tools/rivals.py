"""ONNX Runtime and OpenVINO, imported with their telemetry off and set to exact f32."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

os.environ["CI"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
import openvino

__all__ = ["F32", "onnxruntime", "openvino", "run_onnxruntime"]

# Left alone, OpenVINO computes in bf16 where the processor has it, and quantizes activations.
F32 = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}


def run_onnxruntime(model: Path | bytes, inputs: Mapping[str, NDArray[Any]]) -> list[Any]:
    """The model's outputs with the optimizer off, which makes ONNX Runtime the better oracle."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return list(session.run(None, dict(inputs)))
