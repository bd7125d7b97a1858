"""The node tests that the `onnx` package ships, and the lists of those that Decant refuses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}
PLAIN_TYPES = set(range(TensorProto.FLOAT, TensorProto.UINT64 + 1)) - {TensorProto.STRING}

# These expect the very numbers of NumPy's generator, which the specification does not ask for.
RANDOM = {
    f"test_{name}"
    for name in (
        "bernoulli",
        "bernoulli_double",
        "bernoulli_double_expanded",
        "bernoulli_expanded",
        "bernoulli_seed",
        "bernoulli_seed_expanded",
        "training_dropout",
        "training_dropout_default",
        "training_dropout_default_mask",
        "training_dropout_mask",
    )
}

# These expect 1.9e-7, the rounding error of one FFT library, where the exact answer is 0. They are
# compared with the exact answer instead, and do not count as passed.
INEXACT = {"test_dft_inverse", "test_dft_inverse_opset19"}


def exact_inverse_dft(signal):
    spectrum = np.fft.ifft(signal.astype(np.float64) @ [1, 1j], axis=1)
    return np.stack([spectrum.real, spectrum.imag], axis=-1).astype(np.float32)


@dataclass
class NodeTest:
    name: str
    path: Path
    rtol: float
    atol: float

    @property
    def model(self):
        return onnx.load(self.path)

    @property
    def is_plain(self):
        """Whether all inputs and outputs are tensors of NumPy's own numeric types."""
        graph = self.model.graph
        return {
            port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]
        } <= PLAIN_TYPES

    def read(self, side):
        values = []
        for index, port in enumerate(getattr(self.model.graph, side)):
            message, convert = READERS[port.type.WhichOneof("value")]
            file = self.path.parent / "test_data_set_0" / f"{side}_{index}.pb"
            values.append(convert(message.FromString(file.read_bytes())))
        return values

    def check(self, outputs):
        expected = self.read("output")
        if self.name in INEXACT:
            expected = [exact_inverse_dft(self.read("input")[0])]
        if self.name in RANDOM:
            assert [(x.dtype, x.shape) for x in outputs] == [(x.dtype, x.shape) for x in expected]
        else:
            Runner.assert_similar_outputs(expected, outputs, self.rtol, self.atol)


NODE_TESTS = {
    test.name: NodeTest(test.name, Path(test.model_dir) / "model.onnx", test.rtol, test.atol)
    for test in sorted(load_model_tests(kind="node"), key=lambda test: test.name)
}


def listed(file_name):
    """The test names in a file beside this one, in which `#` begins a comment."""
    lines = (Path(__file__).parent / file_name).read_text().splitlines()
    names = {line.partition("#")[0].strip() for line in lines} - {""}
    assert names <= NODE_TESTS.keys(), f"{file_name} lists tests that do not exist"
    return names
