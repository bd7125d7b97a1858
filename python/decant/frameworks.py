"""Models that live in Python. Its own framework writes each to a file, which Decant reads."""

import copy
import io
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from decant import _core

_PROTOBUF_LIMIT = 2**31 - 2**20


def _write_bytes(model: bytes | io.BytesIO, _example: Any, path: str) -> None:
    with open(path, "wb") as file:
        file.write(model.getbuffer() if isinstance(model, io.BytesIO) else model)


def _write_onnx(model: Any, _example: Any, path: str) -> None:
    import onnx

    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) < _PROTOBUF_LIMIT:
        onnx.save(model, path, "protobuf")
    else:  # Saving so would take the weights out of the caller's model.
        onnx.save(copy.deepcopy(model), path, "protobuf", save_as_external_data=True)


def _write_keras(model: Any, _example: Any, path: str) -> None:
    model.export(path, verbose=False)


def _write_exported_program(program: Any, _example: Any, path: str) -> None:
    import torch

    torch.onnx.export(program, f=path, dynamo=True, verbose=False)


def _write_torch_module(module: Any, example: Any, path: str) -> None:
    import torch

    if example is None:
        raise _core.Error("a torch.nn.Module needs `example_input`: a tensor, a tuple or a dict")
    by_name = example if isinstance(example, Mapping) else {}
    by_position = () if by_name else example if isinstance(example, tuple | list) else (example,)
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        torch.onnx.export(
            module,
            tuple(map(_as_torch, by_position)),
            path,
            kwargs={name: _as_torch(value) for name, value in by_name.items()},
            dynamo=not isinstance(module, torch.jit.ScriptModule),
            verbose=False,
        )
    finally:
        for part, is_training in modes.items():
            part.training = is_training


def _as_torch(value: Any) -> Any:
    import torch

    return torch.as_tensor(value) if hasattr(value, "__array__") else value


# By a class's package and name, so that no framework is imported unless its model is given.
_WRITERS: dict[tuple[str, str], Callable[[Any, Any, str], None]] = {
    ("builtins", "bytes"): _write_bytes,
    ("builtins", "bytearray"): _write_bytes,
    ("_io", "BytesIO"): _write_bytes,
    ("onnx", "ModelProto"): _write_onnx,
    ("keras", "Model"): _write_keras,
    ("torch", "ExportedProgram"): _write_exported_program,
    ("torch", "Module"): _write_torch_module,
}


@contextmanager
def as_file(model: Any, example_input: Any) -> Iterator[str | os.PathLike[str]]:
    """A path to the model. A temporary file stays readable for as long as Decant has it open."""
    kinds = [(kind.__module__.split(".")[0], kind.__name__) for kind in type(model).__mro__]
    write = next((_WRITERS[kind] for kind in kinds if kind in _WRITERS), None)
    if example_input is not None and write is not _write_torch_module:
        raise _core.Error("`example_input` is only for a torch.nn.Module; give shapes with `input`")
    if isinstance(model, str | os.PathLike):
        yield model
    elif write:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model")
            write(model, example_input, path)
            yield path
    else:
        raise _core.Error(
            "expected a path, bytes, an onnx.ModelProto, a Keras model, a torch.nn.Module or an "
            f"ExportedProgram, found {type(model).__name__}"
        )
