"""TensorFlow's and TFLite's formats: conversion beside OpenVINO, and latency beside LiteRT."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import decant
from benchmarks import conversion
from benchmarks.comparison import Row, compare
from benchmarks.inference import steady_times
from benchmarks.runtimes import DECANT, Run, load_decant
from benchmarks.timing import steady_seconds, take_turns
from tools.zoo.cache import ROOT
from tools.zoo.catalog import MODELS, NotExportedError
from tools.zoo.inputs import Inputs

NETWORKS = ("mobilenet-v2", "mobilenet-v3", "resnet50", "efficientnet-b0", "densenet121")
CONVERTED = ("mobilenet-v2", "resnet50", "densenet121")
# torchvision has these with the same layers.
ALSO_IN_ONNX = ("mobilenet-v2", "efficientnet-b0")


def exported(network: str, form: str) -> Path:
    path = ROOT / f"keras-{network}.{form}" / form
    if not path.exists():
        raise NotExportedError(f"{network} comes from Keras: run `./dev export-keras` first")
    return path


def image(network: str) -> Inputs:
    with np.load(exported(network, "answer.npz")) as saved:
        return {"x": saved["x"][:1]}


def load_litert(path: Path) -> Run:
    """With XNNPACK, which it uses by default."""
    interpreter = Interpreter(str(path), num_threads=os.cpu_count())
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    target = interpreter.get_output_details()[0]["index"]

    def run(inputs: Inputs) -> object:
        interpreter.set_tensor(source, inputs["x"])
        interpreter.invoke()
        return interpreter.get_tensor(target)

    return run


def beside_litert(network: str, weights: str, rounds: int) -> Row:
    path = exported(network, f"{weights}.tflite")
    runs = {DECANT: load_decant(path), "LiteRT": load_litert(path)}
    return Row(f"{network}, {weights}", steady_times(runs, image(network), rounds))


def beside_onnx(network: str, form: str, rounds: int) -> Row:
    def trial(path: Path, inputs: Inputs) -> Callable[[], float]:
        return partial(steady_seconds, partial(decant.compile_model(path), list(inputs.values())))

    trials = {
        DECANT: trial(exported(network, form), image(network)),
        "From ONNX": trial(MODELS[network].fetch(), MODELS[network].inputs()[0]),
    }
    return Row(f"{network}, {form}", take_turns(trials, rounds))


def report_conversion(rounds: int) -> None:
    forms = ("saved_model", "frozen.pb", "f32.tflite")
    sources = {f"{name}, {form}": exported(name, form) for form in forms for name in CONVERTED}
    conversion.report_files("Conversion from TensorFlow and TFLite", sources, [False], rounds)


def report_latency(rounds: int) -> None:
    for weights in ("f32", "int8"):
        rows = (beside_litert(network, weights, rounds) for network in NETWORKS)
        compare(f"TFLite latency, {weights}", rows)
    forms = ("saved_model", "f32.tflite")
    rows = (beside_onnx(network, form, rounds) for network in ALSO_IN_ONNX for form in forms)
    compare("The same network from TensorFlow and from ONNX", rows)
