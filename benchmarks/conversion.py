"""The whole `decant convert` process against OpenVINO's converter, already imported."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.timing import milliseconds, print_heading, print_row, seconds, take_turns
from tools.rivals import openvino
from tools.zoo.catalog import MODELS

DEFAULT_MODELS = ("mobilenet-v2", "resnet50", "bert-base")


def decant_command(source: Path, compress: bool, target: Path) -> list[str]:
    flags = ["--compress_to_fp16"] if compress else []
    return ["decant", "convert", str(source), "--output_model", str(target), *flags]


def convert_with_decant(source: Path, compress: bool, target: Path) -> None:
    subprocess.run(decant_command(source, compress, target), check=True, stdout=subprocess.DEVNULL)


def convert_with_openvino(source: Path, compress: bool, target: Path) -> None:
    openvino.save_model(openvino.convert_model(source), target, compress_to_fp16=compress)


def into_empty_folder(convert: Callable[[Path], None]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds(partial(convert, Path(folder) / "model.xml"))


def peak_mebibytes(source: Path, compress: bool) -> float:
    """Measured by GNU time: a direct child of this large process would inherit its peak."""
    with tempfile.TemporaryDirectory() as folder:
        command = decant_command(source, compress, Path(folder) / "model.xml")
        run = subprocess.run(["time", "--format=%M", *command], check=True, capture_output=True)
    return int(run.stderr.split()[-1]) / 1024


def report(models: Sequence[str], rounds: int) -> None:
    report_files(
        "Conversion", {name: MODELS[name].fetch() for name in models}, [False, True], rounds
    )


def report_files(
    title: str, sources: Mapping[str, Path], compressions: Sequence[bool], rounds: int
) -> None:
    columns = ("Model", "Weights", "Decant ms", "OpenVINO ms", "Speed-up", "Decant peak MiB")
    print_heading(title, *columns)
    speedups = []
    for name, source in sources.items():
        for compress in compressions:
            weights = "f16" if compress else "f32"
            peak = peak_mebibytes(source, compress)  # This also brings the file into the cache.
            converters = {"Decant": convert_with_decant, "OpenVINO": convert_with_openvino}
            trials = {
                contestant: partial(into_empty_folder, partial(convert, source, compress))
                for contestant, convert in converters.items()
            }
            times = take_turns(trials, rounds)
            speedups.append(times["OpenVINO"] / times["Decant"])
            durations = map(milliseconds, times.values())
            print_row(name, weights, *durations, f"{speedups[-1]:.1f}x", f"{peak:.0f}")
    print_row("Geometric mean", "", "", "", f"{statistics.geometric_mean(speedups):.1f}x", "")
