import os
from importlib.metadata import distribution

import onnx
import pytest

from runners import RUNNERS

WGPU = distribution("wgpu").locate_file("wgpu/resources")
os.environ.setdefault("DECANT_WGPU_LIBRARY", str(next(WGPU.glob("libwgpu_native*"))))


@pytest.fixture
def save(tmp_path):
    """Writes an ONNX model into the test's folder and returns its path."""

    def save(model, **options):
        path = tmp_path / "model.onnx"
        onnx.save(model, path, **options)
        return path

    return save


@pytest.fixture(params=RUNNERS)
def runner(request):
    """Runs a model file in each of the four ways."""
    return RUNNERS[request.param]


@pytest.fixture
def run(runner, save):
    """Runs a Case in each of the four ways, and returns the list of its outputs."""
    return lambda case: runner(save(case.model), case.inputs)


@pytest.fixture(params=["reference", "cpu"])
def run_on_plugins(request, save):
    """As `run`, for what OpenVINO's ops cannot express or its CPU device computes inexactly."""
    return lambda case: RUNNERS[request.param](save(case.model), case.inputs)
