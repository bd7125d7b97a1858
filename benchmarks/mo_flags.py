"""One command line in Decant's `mo` and in the real one, each timed as a whole process."""

import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import milliseconds, print_heading, print_row, seconds, take_turns
from tools.zoo.cache import ROOT
from tools.zoo.catalog import MODELS

REAL_MO = ROOT.parent / "mo-env" / "bin" / "mo"
IMAGENET = "--mean_values [123.7,116.3,103.5] --scale_values [58.4,57.1,57.4]"
TOKENS = "input_ids[1,128]{i32},attention_mask[1,128]{i32},token_type_ids[1,128]{i32}"

# The model, what the flags do, and the flags.
LINES = [
    (
        "resnet50",
        "mean, scale, reversal, NHWC",
        f"{IMAGENET} --reverse_input_channels --layout nchw->nhwc",
    ),
    (
        "resnet50",
        "cut at both ends",
        "--input /maxpool/MaxPool_output_0 --output /layer4/layer4.2/Add_output_0",
    ),
    ("mobilenet-v2", "batch of 8, mean, scale", f"--batch 8 {IMAGENET}"),
    ("bert-base", "shapes, types, static", f"--input {TOKENS} --static_shape"),
]
# What the real `mo` cannot write, for the memory that it takes.
OWN_LINES = [
    ("bert-base", "to ONNX", "--output_model model.onnx"),
    ("bert-base", "to IR v10", f"--input {TOKENS} --ir_version 10"),
    ("resnet50", "to IR v7", "--ir_version 7"),
]


def command(program: str | Path, model: str, flags: str) -> list[str]:
    source = str(MODELS[model].fetch())
    return [str(program), "--input_model", source, "--compress_to_fp16", *shlex.split(flags)]


def in_empty_folder(arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds(
            partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
        )


def peak_mebibytes(arguments: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        timed = ["time", "--format=%M", *arguments]
        run = subprocess.run(timed, cwd=folder, check=True, capture_output=True)
    return f"{int(run.stderr.split()[-1]) / 1024:.0f}"


def report(rounds: int) -> None:
    if not REAL_MO.exists():
        print("\nThe real `mo` is not installed; `./dev compare` installs it.")
        return
    columns = ("Decant ms", "mo ms", "Speed-up", "Decant MiB", "mo MiB")
    print_heading("mo's flags, with f16 weights", "Model", "Flags", *columns)
    for model, purpose, flags in LINES:
        commands = {"Decant": command("mo", model, flags), "mo": command(REAL_MO, model, flags)}
        peaks = list(map(peak_mebibytes, commands.values()))
        trials = {name: partial(in_empty_folder, line) for name, line in commands.items()}
        times = take_turns(trials, rounds)
        speedup = f"{times['mo'] / times['Decant']:.0f}x"
        print_row(model, purpose, *map(milliseconds, times.values()), speedup, *peaks)
    for model, purpose, flags in OWN_LINES:
        line = command("mo", model, flags)
        peak = peak_mebibytes(line)
        times = take_turns({"Decant": partial(in_empty_folder, line)}, rounds)
        print_row(model, purpose, milliseconds(times["Decant"]), "", "", peak, "")
