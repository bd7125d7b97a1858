"""Compiling models and running them."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import Any

from decant import _core
from decant.convert import Path, require_weights_beside
from decant.model import Model
from decant.ports import HasPorts, Port, PortKey
from decant.shapes import Type
from decant.tensor import Tensor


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

    def to_dict(self) -> dict[Port, Any]:
        return dict(zip(self._model.outputs, self._arrays, strict=True))

    def names(self) -> tuple[set[str], ...]:
        return tuple(port.names for port in self._model.outputs)

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self._arrays)

    def __repr__(self) -> str:
        names = (port.any_name for port in self._model.outputs)
        return repr(dict(zip(names, self._arrays, strict=True)))


class CompiledModel(HasPorts[Port]):
    """A model made ready for one device. Any number of threads may call it at once."""

    def __init__(self, native: _core.CompiledModel) -> None:
        self._native = native
        self._inputs = [Port(port, i) for i, port in enumerate(native.inputs())]
        self._outputs = [Port(port, i) for i, port in enumerate(native.outputs())]
        self._output_positions = {
            name: i for i, port in enumerate(self.outputs) for name in port.names
        }

    @property
    def inputs(self) -> list[Port]:
        return self._inputs

    @property
    def outputs(self) -> list[Port]:
        return self._outputs

    def __call__(
        self, inputs: Any = (), share_inputs: bool = True, share_outputs: bool = False
    ) -> Results:
        """Runs the model on a dict (by name, position or port), a list, or one array.

        A C-contiguous array is read in place. Its dtype must be the input's: nothing is cast.
        Nothing is copied either, so the two `share` arguments make no difference.
        """
        return Results(self, self._native.infer(self._arrange(inputs)))

    infer_new_request = __call__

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
        self._inputs: dict[str, Any] = {}
        self._results: Results | None = None
        self._running: futures.Future[None] | None = None
        self._callback: Callable[[], object] = lambda: None
        self.latency = 0.0
        """The milliseconds that the last inference took."""

    def infer(
        self, inputs: Any = None, share_inputs: bool = False, share_outputs: bool = False
    ) -> Results:
        """Takes what a compiled model's call takes. An input that is left out stays as it was."""
        self.wait()
        self._take(inputs)
        return self._run()

    def start_async(self, inputs: Any = None, *, share_inputs: bool = False) -> None:
        """Runs on a thread of its own. Arrays are copied first, unless `share_inputs` is set."""
        self.wait()
        self._take(inputs, copy=not share_inputs)
        thread = futures.ThreadPoolExecutor(1)
        self._running = thread.submit(self._run_and_call_back)
        thread.shutdown(wait=False)

    def wait(self) -> None:
        """Returns when the inference and its callback have ended, and raises what they raised."""
        running, self._running = self._running, None
        if running:
            running.result()

    def wait_for(self, timeout: int) -> bool:
        """`wait` for at most that many milliseconds. Tells whether the inference has ended."""
        if self._running and not futures.wait([self._running], timeout / 1000).done:
            return False
        self.wait()
        return True

    def set_callback(self, callback: Callable[[Any], object], userdata: Any = None) -> None:
        """It is called with `userdata` after each inference that `start_async` has begun."""
        self._callback = lambda: callback(userdata)

    def _take(self, inputs: Any, copy: bool = False) -> None:
        given = self._model._arrange(() if inputs is None else inputs)
        ports = self._model.inputs
        if not isinstance(given, dict):
            if len(given) > len(ports):
                raise _core.Error(f"{len(given)} tensors were given to {self._model}")
            given = {port.any_name: array for port, array in zip(ports, given, strict=False)}
        for name, array in given.items():
            own_name = name if name in self._inputs else self._model.input(name).any_name
            self._inputs[own_name] = array.copy() if copy and hasattr(array, "copy") else array

    def _run(self) -> Results:
        start = time.perf_counter()
        self._results = None
        self._results = results = Results(self._model, self._native.infer(self._inputs))
        self.latency = (time.perf_counter() - start) * 1000
        return results

    def _run_and_call_back(self) -> None:
        self._run()
        self._callback()

    @property
    def results(self) -> Results:
        """Those of the last inference."""
        if self._results is None:
            raise _core.Error("the request has no results: it has not run, or has failed")
        return self._results

    def set_tensor(self, key: PortKey, tensor: Tensor) -> None:
        """Gives an input the tensor, which each inference reads in place."""
        self._inputs[self._model.input(key).any_name] = tensor

    def set_input_tensor(self, index: int | Tensor, tensor: Tensor | None = None) -> None:
        """The position may be left out if there is one input."""
        self._take({self._model.input(): index} if isinstance(index, Tensor) else {index: tensor})

    def set_tensors(self, tensors: Mapping[PortKey, Tensor]) -> None:
        self._take(tensors)

    set_input_tensors = set_tensors

    def get_input_tensor(self, index: PortKey | None = None) -> Tensor:
        """What the next inference will read. At first it is zeros in the least shape allowed."""
        port = self._model.input(index)
        held = self._inputs.get(port.any_name)
        if held is None:
            held = Tensor(port.element_type, [axis.min_length for axis in port.partial_shape])
        tensor = held if isinstance(held, Tensor) else Tensor(held)
        self._inputs[port.any_name] = tensor
        return tensor

    def get_output_tensor(self, index: PortKey | None = None) -> Tensor:
        """An output of the last inference. The next one leaves it as it is."""
        return Tensor(self.results[self._model.output(index).index], shared_memory=True)

    def get_tensor(self, key: str | Port) -> Tensor:
        """An output or else an input."""
        name = key.any_name if isinstance(key, Port) else key
        is_output = name in self._model._output_positions
        return self.get_output_tensor(name) if is_output else self.get_input_tensor(name)

    @property
    def model_inputs(self) -> list[Port]:
        return self._model.inputs

    @property
    def model_outputs(self) -> list[Port]:
        return self._model.outputs

    @property
    def input_tensors(self) -> list[Tensor]:
        return [self.get_input_tensor(port) for port in self.model_inputs]

    @property
    def output_tensors(self) -> list[Tensor]:
        return [self.get_output_tensor(port) for port in self.model_outputs]

    def get_compiled_model(self) -> CompiledModel:
        return self._model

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

    def add_extension(self, library_path: Path) -> None:
        """Loads a library of user-defined ops, which the whole process then knows."""
        self._native.add_extension(os.fsencode(library_path))

    def query_model(self, model: Model, device_name: str) -> dict[str, str]:
        """The device that would run each node, by the node's name."""
        return self._native.query_model(model._native, device_name)

    def get_available_devices(self) -> list[str]:
        return self.available_devices

    def get_property(self, device_name: str, property: str) -> str:
        """A property's default, or `FULL_DEVICE_NAME`."""
        known = self._native.default_config(device_name)
        known["FULL_DEVICE_NAME"] = self._native.description(device_name)
        if property.upper() not in known:
            raise _core.Error(f"the device has no property {property!r}; it has {', '.join(known)}")
        return known[property.upper()]

    def read_model(self, model: Path, weights: Path | None = None) -> Model:
        """Reads a model as it is, with no optimization."""
        require_weights_beside(model, weights)
        return Model._of(_core.read_model(os.fsencode(model)))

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
