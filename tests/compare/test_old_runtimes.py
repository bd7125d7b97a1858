"""IR v7 in the Inference Engine of 2019 R3, and IR v10 in OpenVINO 2021.4."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import decant
from cases import assert_same, noise, one_node
from legacy_layers import LEGACY_CASES, LegacyCase, X, ints
from runners import on_device
from test_older_ir import V7_MODELS, V10_MODELS
from tools.rivals import run_onnxruntime
from tools.zoo.cache import ROOT
from tools.zoo.catalog import MODELS

ENVIRONMENT = ROOT.parent / "openvino-2021-env"
YEARS = {7: "2019", 10: "2021"}


def in_old_runtime(version, xml, inputs):
    names = [port.any_name for port in decant.Core().read_model(xml).outputs]
    files = [xml.with_name("inputs.npz"), xml.with_name("outputs.npz")]
    np.savez(files[0], **inputs)
    packages = ENVIRONMENT / "lib" / "python3.8" / "site-packages"
    libraries = [ENVIRONMENT / "lib", *([packages / "cv2"] if version == 7 else [])]
    script = Path(__file__).with_name("infer.py")
    command = [ENVIRONMENT / "bin" / "python", script, YEARS[version], xml, *files, *names]
    environment = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-400:]
    return list(np.load(files[1]).values())


def by_shapes(type, data, output, *inputs, **blobs):
    """A layer that ONNX has no op for, so that only its ports are given."""
    ports = one_node("ConstantOfShape", ints(*output))
    ports.inputs = {f"x{i}": x for i, x in enumerate(inputs)}
    ports.onnxruntime = lambda: [np.empty(output)]
    return LegacyCase(type, data, ports, blobs)


ANCHORS = "clip=0 flip=1 offset=0.5 step=8 variance=0.1,0.1,0.2,0.2"
CORNERS = np.random.default_rng(0).uniform(0, 0.5, (30, 2))
PRIORS = np.float32([[np.hstack([CORNERS, CORNERS + 0.3]).ravel(), np.full(120, 0.1)]])
DETECTIONS = {
    "background_label_id": 0,
    "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
    "confidence_threshold": 0.01,
    "keep_top_k": 10,
    "nms_threshold": 0.45,
    "normalized": 1,
    "share_location": 1,
    "top_k": 20,
}
DETECTOR_INPUTS = noise(1, 120), np.abs(noise(1, 90)) / 4, PRIORS
IMAGE = noise(1, 3, 56, 48)

WITHOUT_ONNX = [
    by_shapes(
        "PriorBox",
        f"{ANCHORS} aspect_ratio=2.0 density= fixed_ratio= min_size=16 max_size=38.4",
        (1, 2, 7 * 6 * 4 * 4),
        X,
        IMAGE,
    ),
    by_shapes("PriorBoxClustered", f"{ANCHORS} width=9,20 height=14,5", (1, 2, 336), X, IMAGE),
    by_shapes("Norm", "alpha=0.5 beta=0.75 local-size=3 region=same", X.shape, X),
    by_shapes("GRN", "bias=0.1", X.shape, X),
    by_shapes("ReorgYolo", "stride=2", (1, 16, 3, 3), noise(1, 4, 6, 6)),
    by_shapes(
        "RegionYolo",
        "axis=1 end_axis=3 classes=2 coords=4 do_softmax=1 num=2 anchors=1,2,3,4",
        (1, 14 * 9),
        noise(1, 14, 3, 3),
    ),
]
# OpenCV cannot ask for one output of a layer that has several.
READ = [case for case in LEGACY_CASES if case.type != "Split"] + WITHOUT_ONNX


@pytest.mark.parametrize("version", [7, 10])
def test_writing_a_detector(version, tmp_path):
    inputs = dict(zip(("offsets", "scores"), DETECTOR_INPUTS, strict=False))
    parameters = [decant.ops.parameter(array.shape, name=name) for name, array in inputs.items()]
    model = decant.Model(decant.ops.node("DetectionOutput", *parameters, PRIORS, **DETECTIONS))
    decant.save_model(model, tmp_path / "old.xml", ir_version=version)
    expected = decant.compile_model(model)(inputs).to_tuple()
    assert_same(in_old_runtime(version, tmp_path / "old.xml", inputs), expected, 1e-4)
    assert_same(on_device("CPU", tmp_path / "old.xml", inputs), expected)


@pytest.mark.parametrize("case", READ, ids=str)
def test_reading_v7(case, tmp_path):
    xml = case.write(tmp_path / "old.xml")
    assert_same(on_device("CPU", xml, case.inputs), in_old_runtime(7, xml, case.inputs), 1e-4)


@pytest.mark.parametrize(
    ("version", "case"), [*((7, case) for case in V7_MODELS), *((10, case) for case in V10_MODELS)]
)
def test_writing_layers(version, case, tmp_path):
    (tmp_path / "model.onnx").write_bytes(case.model.SerializeToString())
    model = decant.convert_model(tmp_path / "model.onnx")
    decant.save_model(model, tmp_path / "old.xml", ir_version=version)
    assert_same(
        in_old_runtime(version, tmp_path / "old.xml", case.inputs), case.onnxruntime(), 1e-4
    )


CNNS = [
    "resnet18",
    "resnet50-batchnorm",
    "mobilenet-v2",
    "efficientnet-b0",
    "ocr-detection",
    "ocr-direction",
]


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *((7, name) for name in CNNS),
        *((10, name) for name in [*CNNS, "ocr-recognition", "convnext-tiny", "minilm"]),
    ],
)
def test_writing_real_models(version, name, tmp_path):
    path, inputs = MODELS[name].fetch(), MODELS[name].inputs()[0]
    model = decant.convert_model(path, {name: array.shape for name, array in inputs.items()})
    decant.save_model(model, tmp_path / "old.xml", ir_version=version)
    expected = run_onnxruntime(path, inputs)
    assert_same(in_old_runtime(version, tmp_path / "old.xml", inputs), expected, 1e-4)
    assert_same(on_device("CPU", tmp_path / "old.xml", inputs), expected, 1e-4)
    (tmp_path / "old.bin").unlink()
