"""The four ways in which every model must give the same answer."""

import tempfile
from functools import partial
from pathlib import Path

import decant
from tools.rivals import F32, openvino

OPENVINO = openvino.Core()


def on_device(device, path, inputs):
    compiled = decant.Core().compile_model(path, device)
    result = compiled(inputs)
    return [result[index] for index in range(len(compiled.outputs))]


def in_openvino(path, inputs):
    compiled = OPENVINO.compile_model(path, "CPU", F32)
    request = compiled.create_infer_request()
    request.infer(inputs)
    return [request.get_output_tensor(index).data.copy() for index in range(len(compiled.outputs))]


def as_our_ir(runner, path, inputs):
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder) / "model.xml"
        decant.save_model(decant.convert_model(path), ir)
        return runner(ir, inputs)


RUNNERS = {
    "reference": partial(on_device, "REFERENCE"),
    "cpu": partial(on_device, "CPU"),
    "openvino": partial(as_our_ir, in_openvino),
    "read_back": partial(as_our_ir, partial(on_device, "CPU")),
}
