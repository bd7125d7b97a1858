"""Compiling models and running them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from decant import _core
from decant.model import Model, Path
from decant.ports import HasPorts, Port, PortKey, Type


class Results(Mapping[PortKey, Any]):
    """The arrays of one inference, by position, name or port. They are the caller's to keep."""

    __slots__ = ("_arrays", "_model")

    def __init__(self, model: "CompiledModel", arrays: list[Any]) -> None:
        self._model = model
        self._arrays = arrays

    def __getitem__(self, key: PortKey) -> Any:
        if isinstance(key, int):
            return self._arrays[key]
        positions = self._model._output_positions
        name = key.any_name if isinstance(key, Port) else key
        if name not in positions:
            raise KeyError(f"the model has no output {name!r}; its outputs are {list(positions)}")
        return self._arrays[positions[name]]

    def __iter__(self) -> Iterator[Port]:
        return iter(self._model.outputs)

    def __len__(self) -> int:
        return len(self._arrays)

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self._arrays)

    def __repr__(self) -> str:
        names = (port.any_name for port in self._model.outputs)
        return repr(dict(zip(names, self._arrays, strict=True)))


class CompiledModel(HasPorts):
    """A model made ready for one device. Any number of threads may call it at once."""

    def __init__(self, native: _core.CompiledModel) -> None:
        super().__init__(native)
        self._native = native
        self._output_positions = {
            name: i for i, port in enumerate(self.outputs) for name in port.names
        }

    def __call__(self, inputs: Any = ()) -> Results:
        """Runs the model on a dict (by name, position or port), a list, or one array.

        A C-contiguous array is read in place. Its dtype must be the input's: nothing is cast.
        """
        return Results(self, self._native.infer(self._arrange(inputs)))

    def create_infer_request(self) -> "InferRequest":
        return InferRequest(self)

    def get_property(self, name: str) -> str:
        config = self._native.config()
        if name.upper() not in config:
            raise _core.Error(f"the device has no property {name!r}; it has {', '.join(config)}")
        return config[name.upper()]

    def _arrange(self, inputs: Any) -> dict[str, Any] | Sequence[Any]:
        if isinstance(inputs, dict) or hasattr(inputs, "items"):
            return {
                key if isinstance(key, str) else self.input(key).any_name: array
                for key, array in inputs.items()
            }
        return inputs if isinstance(inputs, list | tuple) else (inputs,)


class VariableState:
    """One variable of a stateful model, in one request."""

    def __init__(self, request: _core.InferRequest, variable: _core.Port) -> None:
        self._request = request
        self._variable = variable
        self.name = variable.name

    @property
    def state(self) -> Any:
        """A copy of the value; None until an inference or an assignment has set it."""
        return self._request.variable(self.name)

    @state.setter
    def state(self, array: Any) -> None:
        self._request.set_variable(self._variable, array)

    def reset(self) -> None:
        """The next inference starts from the initial value."""
        self.state = None


class InferRequest:
    """The working memory and the state for one inference at a time."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model
        self._native = _core.InferRequest(model._native)

    def infer(self, inputs: Any = ()) -> Results:
        """Takes what a compiled model's call takes."""
        return Results(self._model, self._native.infer(self._model._arrange(inputs)))

    def query_state(self) -> list[VariableState]:
        return [VariableState(self._native, port) for port in self._model._native.variables()]

    def reset_state(self) -> None:
        for variable in self.query_state():
            variable.reset()


class Core:
    """Finds devices and compiles models for them."""

    def __init__(self) -> None:
        self._native = _core.Core()

    @property
    def available_devices(self) -> list[str]:
        return self._native.available_devices()

    def register_plugin(self, path: Path, device_name: str) -> None:
        """Makes the plugin library at `path` answer to `device_name`."""
        self._native.register_plugin(os.fsencode(path), device_name)

    def read_model(self, model: Path) -> Model:
        """Reads an ONNX or an IR file as it is, with no optimization."""
        return Model(_core.read_model(os.fsencode(model)))

    def compile_model(
        self,
        model: Model | Path,
        device_name: str = "CPU",
        config: Mapping[str, str | int | Type] | None = None,
    ) -> CompiledModel:
        """`decant devices` lists each device's properties, which `config` sets."""
        properties = {key: str(value) for key, value in (config or {}).items()}
        if isinstance(model, Model):
            return CompiledModel(self._native.compile_model(model._native, device_name, properties))
        return CompiledModel(self._native.compile_file(os.fsencode(model), device_name, properties))


def compile_model(
    model: Model | Path,
    device_name: str = "CPU",
    config: Mapping[str, str | int | Type] | None = None,
) -> CompiledModel:
    """Short for `Core().compile_model`."""
    return Core().compile_model(model, device_name, config)
