"""Measures Decant beside OpenVINO and ONNX Runtime in one run, and prints Markdown tables."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    conversion,
    fallback,
    inference,
    memory,
    mo_flags,
    scale,
    tensorflow,
    workloads,
)
from benchmarks.comparison import Comparison
from benchmarks.plot import write_plot
from tools.zoo.catalog import MODELS, NotExportedError

# Each has a function of the models and the number of rounds, and its default models.
MEASURES: dict[str, tuple[Callable[[Sequence[str], int], Comparison | None], Sequence[str]]] = {
    "conversion": (conversion.report, conversion.DEFAULT_MODELS),
    "mo": (lambda _models, rounds: mo_flags.report(rounds), ()),
    "latency": (inference.report_latency, inference.DEFAULT_MODELS),
    "held-out": (inference.report_held_out, inference.HELD_OUT_MODELS),
    "load": (inference.report_first_result, inference.DEFAULT_MODELS),
    "bf16": (inference.report_bf16, inference.DEFAULT_MODELS),
    "int8": (inference.report_int8, inference.INT8_MODELS),
    "workloads": (lambda _models, rounds: workloads.report(rounds), ()),
    "avx2": (inference.report_avx2, inference.DEFAULT_MODELS),
    "memory": (lambda models, _rounds: memory.report_peak(models), inference.DEFAULT_MODELS),
    "shapes": (lambda models, _rounds: memory.report_growth(models), ("minilm",)),
    "fallback": (lambda models, _rounds: fallback.report(models), fallback.DEFAULT_MODELS),
    "tf-conversion": (lambda _models, rounds: tensorflow.report_conversion(rounds), ()),
    "tf-latency": (lambda _models, rounds: tensorflow.report_latency(rounds), ()),
    "scale": (lambda _models, rounds: scale.report(rounds), ()),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--model", nargs="+", choices=MODELS, help="default: each measure's own")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contestant takes")
    parser.add_argument("--plot", type=Path, metavar="OUT.svg", help="draw the inference tables")
    arguments = parser.parse_args()

    rivals = f"OpenVINO {version('openvino')}, ONNX Runtime {version('onnxruntime')}"
    print(f"{os.cpu_count()} cores, {rivals}; medians of {arguments.rounds} interleaved rounds.")
    results = []
    for measure in arguments.measure:
        report, default_models = MEASURES[measure]
        try:
            results.append(report(arguments.model or default_models, arguments.rounds))
        except NotExportedError as error:
            sys.exit(str(error))
    if arguments.plot:
        write_plot([result for result in results if result], arguments.plot)


if __name__ == "__main__":
    main()
