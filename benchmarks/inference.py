"""Steady f32 latency, and the time from a file to its first result. All read the same ONNX file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import decant
from benchmarks.timing import (
    milliseconds,
    print_heading,
    print_row,
    seconds,
    steady_seconds,
    take_turns,
)
from tools.rivals import F32, onnxruntime, openvino
from tools.zoo.catalog import MODELS
from tools.zoo.inputs import Inputs

DEFAULT_MODELS = (
    "resnet18",
    "resnet50",
    "mobilenet-v2",
    "efficientnet-b0",
    "convnext-tiny",
    "vit-base",
    "minilm",
    "bert-base",
)

Run = Callable[[Inputs], object]
Load = Callable[[Path], Run]


def load_decant(path: Path) -> Run:
    return decant.Core().compile_model(path, "CPU")


def load_openvino(path: Path) -> Run:
    compiled = openvino.Core().compile_model(path, "CPU", F32 | {"PERFORMANCE_HINT": "LATENCY"})
    return partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)


def load_onnxruntime(path: Path) -> Run:
    return partial(onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run, None)


LOADERS = {"Decant": load_decant, "OpenVINO": load_openvino, "ONNX Runtime": load_onnxruntime}


def latency_trial(load: Load, path: Path, inputs: Inputs) -> Callable[[], float]:
    return partial(steady_seconds, partial(load(path), inputs))


def first_result_trial(load: Load, path: Path, inputs: Inputs) -> Callable[[], float]:
    def trial() -> float:
        loaded: list[Run] = []  # Keeps the model's release out of the measurement.
        return seconds(lambda: loaded.append(load(path))) + seconds(lambda: loaded[0](inputs))

    return trial


def report(
    title: str,
    make_trial: Callable[[Load, Path, Inputs], Callable[[], float]],
    models: Sequence[str],
    rounds: int,
) -> None:
    print_heading(title, "Model", *(f"{name} ms" for name in LOADERS), "Decant / faster rival")
    for name in models:
        path, inputs = MODELS[name].fetch(), MODELS[name].inputs()[0]
        trials = {who: make_trial(load, path, inputs) for who, load in LOADERS.items()}
        ours, *rivals = take_turns(trials, rounds).values()
        print_row(name, *map(milliseconds, (ours, *rivals)), f"{ours / min(rivals):.2f}")


report_latency = partial(report, "Latency, f32", latency_trial)
report_first_result = partial(report, "Load and first result, f32", first_result_trial)
