"""Steady latency in each precision, and the time from a file to its first result."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.comparison import Comparison, Row, compare
from benchmarks.runtimes import IN_BF16, IN_F32, ON_AVX2, Contestants, Load, Run, hide_avx512
from benchmarks.timing import in_new_process, seconds, steady_seconds, take_turns
from tools.rivals import run_onnxruntime
from tools.zoo.catalog import MODELS, UNQUANTIZED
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
# These were picked after the kernels were tuned.
HELD_OUT_MODELS = (
    "regnet-y",
    "inception-v3",
    "swin-tiny",
    "detr",
    "wav2vec2-base",
    "t5-encoder",
)
INT8_MODELS = tuple(UNQUANTIZED)
ERROR_SHIFTS = range(0, 60, 10)


def steady_times(runs: dict[str, Run], inputs: Inputs, rounds: int) -> dict[str, float]:
    trials = {who: partial(steady_seconds, partial(run, inputs)) for who, run in runs.items()}
    return take_turns(trials, rounds)


def relative_errors(runs: dict[str, Run], oracle: Path, inputs: Inputs) -> dict[str, float]:
    """Of the first output, over several shifts of the inputs, against the oracle's plain graph."""
    cases = [{name: np.roll(x, shift, -1) for name, x in inputs.items()} for shift in ERROR_SHIFTS]
    exact = np.array([run_onnxruntime(oracle, case)[0] for case in cases])

    def error(run: Run) -> float:
        actual = np.array([run(case)[0].copy() for case in cases])
        return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))

    return {who: error(run) for who, run in runs.items()}


def latency(contestants: Contestants, name: str, rounds: int, with_errors: bool = False) -> Row:
    path, inputs = MODELS[name].fetch(), MODELS[name].inputs()[0]
    runs = {who: load(path) for who, load in contestants.items()}
    oracles = {"Error": path} if with_errors else {}
    if with_errors and name in UNQUANTIZED:
        oracles["From unquantized"] = MODELS[UNQUANTIZED[name]].fetch()
    errors = {kind: relative_errors(runs, oracle, inputs) for kind, oracle in oracles.items()}
    return Row(name, steady_times(runs, inputs, rounds), errors)


def first_result_seconds(load: Load, path: Path, inputs: Inputs) -> float:
    loaded: list[Run] = []  # Keeps the model's release out of the measurement.
    return seconds(lambda: loaded.append(load(path))) + seconds(lambda: loaded[0](inputs))


def first_result(name: str, rounds: int) -> Row:
    path, inputs = MODELS[name].fetch(), MODELS[name].inputs()[0]
    trials = {
        who: partial(first_result_seconds, load, path, inputs) for who, load in IN_F32.items()
    }
    return Row(name, take_turns(trials, rounds))


def report(
    title: str, measure: Callable[[str, int], Row], models: Sequence[str], rounds: int
) -> Comparison:
    return compare(title, (measure(name, rounds) for name in models))


def report_without_avx512(models: Sequence[str], rounds: int) -> Comparison:
    hide_avx512()
    return report("Latency, f32, AVX2 only", partial(latency, ON_AVX2), models, rounds)


report_avx2: Callable[..., Comparison] = partial(in_new_process, report_without_avx512)
report_latency = partial(report, "Latency, f32", partial(latency, IN_F32))
report_held_out = partial(report, "Latency, f32, not tuned for", partial(latency, IN_F32))
report_bf16 = partial(report, "Latency, bf16", partial(latency, IN_BF16, with_errors=True))
report_int8 = partial(report, "Latency, int8", partial(latency, IN_F32, with_errors=True))
report_first_result = partial(report, "Load and first result", first_result)
