"""Measures Decant beside OpenVINO and ONNX Runtime."""
