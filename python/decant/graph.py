"""The nodes of a model, for walking it, changing it and building one."""

import itertools
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from decant import _core
from decant.ports import Typed
from decant.shapes import Layout, PartialShape, Shape, Type

_numbers = itertools.count()


class Watcher:
    """Notes what has changed among the nodes of one model."""

    def __init__(self) -> None:
        self.ports_changed = False
        self.graph_changed = False


class Operand(Typed):
    """What can be an op's input. Python's arithmetic builds nodes from it."""

    __array_ufunc__ = None  # Makes NumPy leave `array * node` to us.

    def _output(self) -> "Output":
        raise NotImplementedError

    def _combine(self, op: str, *operands: Any) -> "Node":
        return make_node(op, [as_output(x, self.element_type) for x in operands], {})

    def __add__(self, other: Any) -> "Node":
        return self._combine("Add", self, other)

    def __radd__(self, other: Any) -> "Node":
        return self._combine("Add", other, self)

    def __sub__(self, other: Any) -> "Node":
        return self._combine("Subtract", self, other)

    def __rsub__(self, other: Any) -> "Node":
        return self._combine("Subtract", other, self)

    def __mul__(self, other: Any) -> "Node":
        return self._combine("Multiply", self, other)

    def __rmul__(self, other: Any) -> "Node":
        return self._combine("Multiply", other, self)

    def __truediv__(self, other: Any) -> "Node":
        return self._combine("Divide", self, other)

    def __rtruediv__(self, other: Any) -> "Node":
        return self._combine("Divide", other, self)

    def __neg__(self) -> "Node":
        return self._combine("Negative", self)


@dataclass(frozen=True)
class Output(Operand):
    """One output of a node."""

    node: "Node"
    index: int

    def _output(self) -> "Output":
        return self

    def _described(self) -> _core.Port:
        return self.node._operation.outputs()[self.index]

    def get_node(self) -> "Node":
        return self.node

    def get_index(self) -> int:
        return self.index

    @property
    def names(self) -> set[str]:
        return set(self.node._names[self.index])

    def get_names(self) -> set[str]:
        return self.names

    @property
    def any_name(self) -> str:
        if not self.names:
            raise _core.Error(f"output {self.index} of {self.node} has no name")
        return self.node._names[self.index][0]

    def get_any_name(self) -> str:
        return self.any_name

    @property
    def tensor(self) -> "Output":
        """The output itself, which holds the names."""
        return self

    def get_tensor(self) -> "Output":
        return self

    def set_names(self, names: Iterable[str]) -> None:
        self.node._set_names(self.index, sorted(names))
        for target in self.get_target_inputs():
            if target.node.type_name == "Result":
                target.node._set_names(0, sorted(names))

    def add_names(self, names: Iterable[str]) -> None:
        self.set_names(self.names | set(names))

    def get_target_inputs(self) -> set["Input"]:
        inputs = (input for user in self.node._users for input in user.inputs())
        return {input for input in inputs if input.get_source_output() == self}

    def replace(self, replacement: Operand) -> None:
        """Gives this output's users `replacement` instead, except those that it is made from."""
        spared = set(ancestors([replacement._output().node]))
        for target in self.get_target_inputs():
            if target.node not in spared:
                target.replace_source_output(replacement)


@dataclass(frozen=True)
class Input(Typed):
    """One input of a node."""

    node: "Node"
    index: int

    def _described(self) -> _core.Port:
        return self.get_source_output()._described()

    def get_node(self) -> "Node":
        return self.node

    def get_index(self) -> int:
        return self.index

    def get_source_output(self) -> Output:
        return self.node._sources[self.index]

    def replace_source_output(self, source: Operand) -> None:
        """The types after it are inferred again when the model is next used."""
        output = source._output()
        self.node._sources[self.index] = output
        output.node._users.add(self.node)
        self.node._changed(of_port=False)


class Node(Operand):
    """An op with its inputs. Changing it changes each model that it is part of."""

    def __init__(self, operation: _core.Operation, sources: Sequence[Output], name: str) -> None:
        self._operation = operation
        self._sources = list(sources)
        self._name = name
        # A Result has no output, and keeps its port's names here.
        self._names: list[list[str]] = [[] for _ in range(len(operation.outputs()) or 1)]
        self._notes: dict[str, str] = {}
        self._users: weakref.WeakSet[Node] = weakref.WeakSet()
        self._watchers: weakref.WeakSet[Watcher] = weakref.WeakSet()
        for source in sources:
            source.node._users.add(self)

    def _changed(self, of_port: bool) -> None:
        for watcher in self._watchers:
            watcher.ports_changed = True
            watcher.graph_changed |= not of_port

    def _is_port(self) -> bool:
        return self.type_name in ("Parameter", "Result")

    def _set_names(self, index: int, names: list[str]) -> None:
        self._names[index] = names
        self._changed(self._is_port())

    def _port_names(self) -> list[str]:
        if self._names[0] or not self._sources:
            return self._names[0] or [self._name]
        source = self._sources[0]
        suffix = f".{source.index}" if source.node.get_output_size() > 1 else ""
        return source.node._names[source.index] or [source.node._name + suffix]

    def _infer(self) -> None:
        inputs = [(source.node._operation, source.index) for source in self._sources]
        self._operation = self._operation.applied_to(inputs)

    def _output(self) -> Output:
        if self.type_name == "Result":
            return self._sources[0]
        if self.get_output_size() != 1:
            raise _core.Error(f"{self} has {self.get_output_size()} outputs; pick one by output(i)")
        return Output(self, 0)

    def _described(self) -> _core.Port:
        return self._output()._described()

    @property
    def type_name(self) -> str:
        """OpenVINO's name for the op."""
        return "Constant" if self._operation.type == "Const" else self._operation.type

    def get_type_name(self) -> str:
        return self.type_name

    @property
    def friendly_name(self) -> str:
        return self._name

    @friendly_name.setter
    def friendly_name(self, name: str) -> None:
        self._name = name
        self._changed(self._is_port())

    name = friendly_name

    def get_friendly_name(self) -> str:
        return self._name

    def set_friendly_name(self, name: str) -> None:
        self.friendly_name = name

    def get_attributes(self) -> dict[str, Any]:
        """By their names in IR."""
        return self._operation.attributes()

    @property
    def data(self) -> Any:
        """A copy of a constant's elements."""
        if self.type_name != "Constant":
            raise _core.Error(f"{self} is not a constant")
        return self._operation.data()

    def get_data(self) -> Any:
        return self.data

    @property
    def layout(self) -> Layout:
        """That of a Parameter or a Result."""
        return Layout(self._notes.get("layout", ""))

    @layout.setter
    def layout(self, layout: Layout | str) -> None:
        if not self._is_port():
            raise _core.Error(f"only a Parameter or a Result has a layout, and not {self}")
        self._notes["layout"] = str(Layout(layout))
        self._changed(of_port=True)

    def get_layout(self) -> Layout:
        return self.layout

    def set_layout(self, layout: Layout | str) -> None:
        self.layout = Layout(layout)

    def inputs(self) -> list[Input]:
        return [Input(self, index) for index in range(len(self._sources))]

    def outputs(self) -> list[Output]:
        return [Output(self, index) for index in range(self.get_output_size())]

    def input(self, index: int) -> Input:
        return self.inputs()[index]

    def output(self, index: int) -> Output:
        return self.outputs()[index]

    def input_values(self) -> list[Output]:
        return list(self._sources)

    def input_value(self, index: int) -> Output:
        return self._sources[index]

    def get_input_size(self) -> int:
        return len(self._sources)

    def get_output_size(self) -> int:
        return 0 if self.type_name == "Result" else len(self._names)

    def get_output_element_type(self, index: int) -> Type:
        return self.output(index).element_type

    def get_output_partial_shape(self, index: int) -> PartialShape:
        return self.output(index).partial_shape

    def get_output_shape(self, index: int) -> Shape:
        return self.output(index).shape

    def __repr__(self) -> str:
        return f"<{self.type_name}: '{self._name}'>"


def _attribute_text(value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    return ",".join(map(str, value))


def _finished(operation: _core.Operation, sources: Sequence[Output], name: str | None) -> Node:
    inferred = operation.applied_to([(source.node._operation, source.index) for source in sources])
    return Node(inferred, sources, name or f"{operation.type}_{next(_numbers)}")


def make_node(
    op: str, sources: Sequence[Output], attributes: dict[str, Any], name: str | None = None
) -> Node:
    given = {key: _attribute_text(value) for key, value in attributes.items() if value is not None}
    return _finished(_core.Operation(op, given), sources, name)


def make_constant(value: Any, dtype: Any = None, name: str | None = None) -> Node:
    """Plain Python floats become f32, as in OpenVINO."""
    array = np.asarray(value, dtype.to_dtype() if isinstance(dtype, Type) else dtype)
    if dtype is None and not hasattr(value, "dtype") and array.dtype == np.float64:
        array = array.astype(np.float32)
    return _finished(_core.Operation.constant(array), [], name)


def as_output(operand: Any, plain_type: Type | None = None) -> Output:
    """Plain Python numbers take `plain_type`, unless they would lose a fraction."""
    if isinstance(operand, Operand):
        return operand._output()
    if plain_type is None or hasattr(operand, "dtype"):
        return make_constant(operand)._output()
    is_exact = plain_type.to_dtype().kind not in "biu" or np.asarray(operand).dtype.kind != "f"
    return make_constant(operand, plain_type if is_exact else None)._output()


def ancestors(ends: Sequence[Node]) -> list[Node]:
    """The nodes that `ends` depend on and `ends` themselves, in an order in which they can run."""
    done: dict[Node, None] = {}
    path: dict[Node | None, Iterator[Node]] = {None: iter(ends)}
    while path:
        node = next(reversed(path))
        source = next(path[node], None)
        if source is None:
            del path[node]
            if node is not None:
                done[node] = None
        elif source in path:
            raise _core.Error(f"{source} depends on itself")
        elif source not in done:
            path[source] = (output.node for output in source._sources)
    return list(done)
