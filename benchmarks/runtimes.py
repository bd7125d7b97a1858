"""The contestants. Each reads the same ONNX file, and takes its default of a thread per core."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import decant
from tools.rivals import F32, onnxruntime, openvino
from tools.zoo.inputs import Inputs

# Its result gives the outputs by position.
Run = Callable[[Inputs], Any]
Load = Callable[[Path], Run]
Contestants = dict[str, Load]

DECANT = "Decant"
LATENCY = {"PERFORMANCE_HINT": "LATENCY"}
BF16 = {"INFERENCE_PRECISION_HINT": "bf16"}


def load_decant(path: Path, config: dict[str, str] | None = None) -> Run:
    return decant.Core().compile_model(path, "CPU", config)


def load_openvino(path: Path, config: dict[str, str] = F32) -> Run:
    compiled = openvino.Core().compile_model(path, "CPU", LATENCY | config)
    return partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)


def load_onnxruntime(path: Path) -> Run:
    return partial(onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run, None)


def run_all(run: Run, cases: Sequence[Inputs]) -> None:
    for inputs in cases:
        run(inputs)


IN_F32: Contestants = {
    DECANT: load_decant,
    "OpenVINO": load_openvino,
    "ONNX Runtime": load_onnxruntime,
}
IN_BF16: Contestants = {
    DECANT: partial(load_decant, config=BF16),
    "OpenVINO": partial(load_openvino, config=BF16),
}
# OpenVINO is held to AVX2 by `hide_avx512`.
ON_AVX2: Contestants = {
    DECANT: partial(load_decant, config={"CPU_INSTRUCTION_SET": "avx2"}),
    "OpenVINO": load_openvino,
}


def hide_avx512() -> None:
    """Makes this process see AVX2 at most. OpenVINO must not have compiled a model yet."""
    source = Path(__file__).with_name("hide_avx512.c")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "hide_avx512.so"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        if ctypes.CDLL(str(library)).hide_avx512() != 0:
            raise OSError("this machine cannot make CPUID fault; leave the avx2 measure out")
