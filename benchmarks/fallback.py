"""How much of a run the CPU device leaves to the reference implementations of ops."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.timing import print_heading, print_row
from tools.zoo.catalog import MODELS

DEFAULT_MODELS = tuple(MODELS)


def milliseconds_by_kernel(name: str) -> dict[str, float]:
    command = ["decant", "bench", str(MODELS[name].fetch()), "--seconds=0", "--profile", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        for index, (port, array) in enumerate(MODELS[name].inputs()[0].items()):
            file = Path(folder) / f"{index}.npy"
            np.save(file, array)
            command += ["--data", f"{port}={file}"]
        steps = json.loads(subprocess.check_output(command))["steps"]
    totals: dict[str, float] = defaultdict(float)
    for step in steps:
        totals[step["kernel"]] += step["ms"]
    return totals


def report(models: Sequence[str]) -> None:
    print_heading("Time in the reference fallback", "Model", "Share", "Mostly")
    for name in models:
        totals = milliseconds_by_kernel(name)
        slow = {kernel: time for kernel, time in totals.items() if kernel.startswith("reference ")}
        worst = max(slow, key=slow.__getitem__, default="").removeprefix("reference ")
        print_row(name, f"{sum(slow.values()) / sum(totals.values()):.1%}", worst)
