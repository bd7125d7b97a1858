"""A pretrained ResNet-50 as ONNX, assembled from its weights so that PyTorch is not needed."""

from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

BLOCKS_PER_STAGE = (3, 4, 6, 3)


class ResNet:
    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, inputs: list[str], name: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def normalized_conv(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        size = self.weights[f"{conv}.weight"].shape[-1]
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        x = self.add("Conv", [x, f"{conv}.weight"], conv, **window)
        statistics = [f"{norm}.{p}" for p in ("weight", "bias", "running_mean", "running_var")]
        return self.add("BatchNormalization", [x, *statistics], norm)

    def relu(self, x: str) -> str:
        return self.add("Relu", [x], f"{x}.relu")

    def bottleneck(self, x: str, block: str, stride: int) -> str:
        y = self.relu(self.normalized_conv(x, f"{block}.conv1", f"{block}.bn1"))
        y = self.relu(self.normalized_conv(y, f"{block}.conv2", f"{block}.bn2", stride))
        y = self.normalized_conv(y, f"{block}.conv3", f"{block}.bn3")
        if f"{block}.downsample.0.weight" in self.weights:
            x = self.normalized_conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return self.relu(self.add("Add", [y, x], block))

    def graph(self) -> onnx.GraphProto:
        x = self.relu(self.normalized_conv("image", "conv1", "bn1", stride=2))
        x = self.add("MaxPool", [x], "maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS_PER_STAGE, start=1):
            for block in range(blocks):
                stride = 2 if block == 0 and stage > 1 else 1
                x = self.bottleneck(x, f"layer{stage}.{block}", stride)
        x = self.add("Flatten", [self.add("GlobalAveragePool", [x], "pool")], "features")
        self.add("Gemm", [x, "fc.weight", "fc.bias"], "logits", transB=1)

        used = {name for node in self.nodes for name in node.input}
        return helper.make_graph(
            self.nodes,
            "resnet50",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(self.weights[n], n) for n in sorted(used & set(self.weights))],
        )


def write_resnet50(path: Path) -> None:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model_gen_version(ResNet(weights).graph(), opset_imports=opsets), path)
