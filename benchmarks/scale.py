"""How conversion grows with a model's weights and with its number of nodes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from benchmarks.conversion import convert_with_decant, into_empty_folder, peak_mebibytes
from benchmarks.timing import milliseconds, print_heading, print_row, take_turns

WIDTH = 4096
HEAVY_LAYERS = 80  # 64 MiB each


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto], width: int) -> Path:
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])]
        for name in (nodes[0].input[0], nodes[-1].output[0])
    ]
    graph = helper.make_graph(nodes, path.stem, ports[0], ports[1], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def heavy_model(folder: Path) -> Path:
    """A chain of products whose weights, all different, are in one external file."""
    block = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), dtype=np.float32)
    nodes, weights = [], []
    with (folder / "heavy.data").open("wb") as data:
        for i in range(HEAVY_LAYERS):
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=block.shape)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "heavy.data", "offset": data.tell(), "length": block.nbytes}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            data.write((block * np.float32(1 + i)).data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"t{i}", weight.name], [f"t{i + 1}"]))
    return save(folder / "heavy.onnx", nodes, weights, WIDTH)


def long_model(folder: Path, count: int) -> Path:
    """Residual blocks of five nodes, with a scale to fold and a Swish to recognize in each."""
    rng = np.random.default_rng(0)
    nodes, weights = [], [numpy_helper.from_array(np.array(0.5, np.float32), "half")]
    for i in range(count // 5):
        weights.append(numpy_helper.from_array(rng.random((8, 8), np.float32), f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Mul", [f"product{i}", "half"], [f"scaled{i}"]),
            helper.make_node("Sigmoid", [f"scaled{i}"], [f"gate{i}"]),
            helper.make_node("Mul", [f"scaled{i}", f"gate{i}"], [f"swish{i}"]),
            helper.make_node("Add", [f"swish{i}", f"t{i}"], [f"t{i + 1}"]),
        ]
    return save(folder / f"long{count}.onnx", nodes, weights, 8)


def report(rounds: int) -> None:
    print_heading("Scale", "Model", "Decant ms", "Decant peak MiB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = {
            "10,000 nodes": long_model(folder, 10_000),
            "100,000 nodes": long_model(folder, 100_000),
            "5 GiB of external data": heavy_model(folder),
        }
        trials = {
            title: partial(into_empty_folder, partial(convert_with_decant, source, False))
            for title, source in models.items()
        }
        for title, taken in take_turns(trials, rounds).items():
            print_row(title, milliseconds(taken), f"{peak_mebibytes(models[title], False):.0f}")
