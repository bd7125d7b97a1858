"""Converts a real model to OpenVINO IR, runs the IR, and checks it against ONNX Runtime."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

import decant
from tools.rivals import run_onnxruntime
from tools.zoo.catalog import MODELS, NotExportedError
from tools.zoo.inputs import Inputs

FOLDER = Path(__file__).parents[1] / "build" / "demo"


def decant_command(*arguments: str | Path) -> None:
    command = ["decant", *map(str, arguments)]
    print(f"\n$ {shlex.join(command)}", flush=True)
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def made_up_inputs(ir: Path) -> Inputs:
    """Ones for every input, with each dynamic axis of size 1."""
    return {
        port.any_name: np.ones(
            [axis.get_length() if axis.is_static else 1 for axis in port.partial_shape],
            port.element_type.to_dtype(),
        )
        for port in decant.Core().read_model(ir).inputs
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="minilm", help=f"a path, or {list(MODELS)}")
    name = parser.parse_args().model
    known = MODELS.get(name)
    try:
        source = known.fetch() if known else Path(name)
    except NotExportedError as error:
        sys.exit(str(error))

    FOLDER.mkdir(parents=True, exist_ok=True)
    ir = FOLDER / f"{Path(name).stem}.xml"
    decant_command("convert", source, "--output_model", ir)

    inputs = known.inputs()[0] if known else made_up_inputs(ir)
    flags = []
    for index, (input_name, array) in enumerate(inputs.items()):
        np.save(FOLDER / f"input{index}.npy", array)
        flags += ["--input", f"{input_name}={FOLDER}/input{index}.npy"]
    decant_command("run", ir, *flags)

    print("\nLargest difference from ONNX Runtime:")
    compiled = decant.Core().compile_model(ir, "CPU")
    result = compiled(inputs)
    for port, expected in zip(compiled.outputs, run_onnxruntime(source, inputs), strict=True):
        difference = np.abs(result[port].astype(np.float64) - expected).max(initial=0)
        largest = np.abs(expected).max(initial=0)
        print(f"  {port.any_name}: {difference:.1e}, on values up to {largest:.3g}")


if __name__ == "__main__":
    main()
