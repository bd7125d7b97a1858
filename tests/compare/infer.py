"""Runs IR in an old OpenVINO: `infer.py 2019|2021 MODEL.xml INPUTS.npz OUTPUTS.npz OUTPUT...`."""

import sys

import numpy as np


def in_2019(xml, inputs, outputs):
    """OpenCV hands the file to the Inference Engine that it was built with."""
    import cv2

    net = cv2.dnn.readNetFromModelOptimizer(xml, xml[:-3] + "bin")
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_INFERENCE_ENGINE)
    for name, array in inputs.items():
        net.setInput(array, name)
    return net.forward(outputs)


def in_2021(xml, inputs, outputs):
    from openvino.inference_engine import IECore

    core = IECore()
    network = core.load_network(core.read_network(xml), "CPU", {"ENFORCE_BF16": "NO"})
    results = network.infer(inputs)
    return [results[name] for name in outputs]


year, xml, source, target, *names = sys.argv[1:]
run = {"2019": in_2019, "2021": in_2021}[year]
np.savez(target, *run(xml, dict(np.load(source)), names))
