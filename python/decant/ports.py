"""The inputs and outputs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from decant import _core
from decant.shapes import Layout, PartialShape, Shape, Type


class Typed(ABC):
    """A tensor's element type and shape."""

    @abstractmethod
    def _described(self) -> _core.Port: ...

    @property
    def element_type(self) -> Type:
        return Type(self._described().element)

    @property
    def partial_shape(self) -> PartialShape:
        """A copy."""
        return PartialShape._described(self._described().shape)

    @property
    def shape(self) -> Shape:
        return self.partial_shape.to_shape()

    def get_element_type(self) -> Type:
        return self.element_type

    def get_partial_shape(self) -> PartialShape:
        return self.partial_shape

    def get_shape(self) -> Shape:
        return self.shape


class Port(Typed):
    """An input or an output. It can be a key of the inputs and of the results."""

    def __init__(self, native: _core.Port, index: int) -> None:
        self._native = native
        self.index = index

    def _described(self) -> _core.Port:
        return self._native

    @property
    def any_name(self) -> str:
        return self._described().name

    @property
    def names(self) -> set[str]:
        return {self.any_name, *self._described().aliases}

    @property
    def layout(self) -> Layout:
        return Layout(self._described().layout)

    def get_any_name(self) -> str:
        return self.any_name

    def get_names(self) -> set[str]:
        return self.names

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Port) and (self.index, str(self)) == (other.index, str(other))

    def __hash__(self) -> int:
        return self.index

    def __str__(self) -> str:
        return f"'{self.any_name}' {self.element_type}{self.partial_shape}"

    def __repr__(self) -> str:
        return f"<Port: {self}>"


PortKey = int | str | Port
AnyPort = TypeVar("AnyPort", bound=Port)


def pick(ports: Sequence[AnyPort], key: PortKey | None, kind: str) -> AnyPort:
    name = key.any_name if isinstance(key, Port) else key
    if name is None and len(ports) == 1:
        return ports[0]
    for index, port in enumerate(ports):
        if name in (*port.names, index, index - len(ports)):
            return port
    problem = f"say which {kind} is meant" if key is None else f"there is no {kind} {name!r}"
    raise _core.Error(f"{problem}; the model's {kind}s are {', '.join(map(str, ports))}")


class HasPorts(ABC, Generic[AnyPort]):
    """What a model and a compiled model share."""

    @property
    @abstractmethod
    def inputs(self) -> list[AnyPort]: ...

    @property
    @abstractmethod
    def outputs(self) -> list[AnyPort]: ...

    def input(self, key: PortKey | None = None) -> AnyPort:
        """The input with that name or position, or the only one."""
        return pick(self.inputs, key, "input")

    def output(self, key: PortKey | None = None) -> AnyPort:
        """The output with that name or position, or the only one."""
        return pick(self.outputs, key, "output")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<{type(self).__name__}: {inputs} -> {outputs}>"
