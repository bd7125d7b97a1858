"""Measures Decant beside OpenVINO and ONNX Runtime in one run, and prints Markdown tables."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from benchmarks import conversion, inference, scale
from tools.zoo.catalog import MODELS, NotExportedError

MEASURES: dict[str, tuple[Callable[[Sequence[str], int], None], Sequence[str]]] = {
    "conversion": (conversion.report, conversion.DEFAULT_MODELS),
    "latency": (inference.report_latency, inference.DEFAULT_MODELS),
    "load": (inference.report_first_result, inference.DEFAULT_MODELS),
    "scale": (lambda _models, rounds: scale.report(rounds), ()),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--model", nargs="+", choices=MODELS, help="default: each measure's own")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contestant takes")
    arguments = parser.parse_args()

    rivals = f"OpenVINO {version('openvino')}, ONNX Runtime {version('onnxruntime')}"
    print(f"{os.cpu_count()} cores, {rivals}; medians of {arguments.rounds} interleaved rounds.")
    for measure in arguments.measure:
        report, default_models = MEASURES[measure]
        try:
            report(arguments.model or default_models, arguments.rounds)
        except NotExportedError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
