"""Resident memory, each time in a new process and counted from just before the model loads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.comparison import Comparison, Row, compare
from benchmarks.runtimes import IN_F32, load_decant, run_all
from benchmarks.timing import in_new_process, print_heading, print_row
from tools.zoo import inputs
from tools.zoo.catalog import MODELS

SHAPES = 5000
CHECKPOINTS = 5


def mebibytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[field].split()[0]) / 1024


def peak(who: str, path: Path, case: inputs.Inputs) -> float:
    before = mebibytes("VmRSS")
    run_all(IN_F32[who](path), [case] * 3)
    return mebibytes("VmHWM") - before


def growth(path: Path) -> list[float]:
    """Resident memory after each fifth of the shapes, which come in a random order."""
    shapes = np.array([(count, length) for count in range(1, 513) for length in range(1, 513)])
    smallest = shapes[np.argsort(shapes.prod(axis=1), kind="stable")[:SHAPES]]
    before = mebibytes("VmRSS")
    run = load_decant(path)
    readings = []
    for part in np.split(np.random.default_rng(0).permutation(smallest), CHECKPOINTS):
        for count, length in part:
            run(inputs.sentence_batch(count, length))
        readings.append(mebibytes("VmRSS") - before)
    return readings


def peaks(name: str) -> Row:
    path, case = MODELS[name].fetch(), MODELS[name].inputs()[0]
    return Row(name, {who: in_new_process(peak, who, path, case) for who in IN_F32})


def report_peak(models: Sequence[str]) -> Comparison:
    return compare("Peak memory", map(peaks, models), "MiB", "{:.0f}".format)


def report_growth(models: Sequence[str]) -> None:
    counts = (f"MiB after {SHAPES * part // CHECKPOINTS}" for part in range(1, CHECKPOINTS + 1))
    print_heading("Memory over different input shapes", "Model", *counts)
    for name in models:
        readings = in_new_process(growth, MODELS[name].fetch())
        print_row(name, *(f"{reading:.1f}" for reading in readings))
