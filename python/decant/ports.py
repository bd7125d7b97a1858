"""The inputs and outputs of a model, with their element types and shapes."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decant import _core


class Type(enum.Enum):
    """An element type."""

    boolean = "boolean"
    u1 = "u1"
    u2 = "u2"
    u4 = "u4"
    u8 = "u8"
    u16 = "u16"
    u32 = "u32"
    u64 = "u64"
    i2 = "i2"
    i4 = "i4"
    i8 = "i8"
    i16 = "i16"
    i32 = "i32"
    i64 = "i64"
    nf4 = "nf4"
    f4e2m1 = "f4e2m1"
    f8e4m3 = "f8e4m3"
    f8e4m3fnuz = "f8e4m3fnuz"
    f8e5m2 = "f8e5m2"
    f8e5m2fnuz = "f8e5m2fnuz"
    f8e8m0 = "f8e8m0"
    bf16 = "bf16"
    f16 = "f16"
    f32 = "f32"
    f64 = "f64"
    string = "string"
    sequence = "sequence"
    optional = "optional"

    def __str__(self) -> str:
        return self.value

    def to_dtype(self) -> np.dtype[Any]:
        """The type's dtype. Those that NumPy lacks need the `ml_dtypes` package."""
        return _core.dtype_of(self.value)


@dataclass(frozen=True, eq=False)
class Dimension:
    """The size of an axis, or its bounds. A `max_length` of -1 means that it has none."""

    min_length: int
    max_length: int
    label: str = field(repr=False)

    @property
    def is_static(self) -> bool:
        return self.min_length == self.max_length

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    def get_length(self) -> int:
        if self.is_dynamic:
            raise _core.Error(f"the dimension {self} has no fixed size")
        return self.min_length

    def __eq__(self, other: object) -> bool:
        """Compares bounds. As in OpenVINO, -1 stands for any size."""
        if isinstance(other, Dimension):
            return (self.min_length, self.max_length) == (other.min_length, other.max_length)
        return (self.min_length, self.max_length) == ((0, -1) if other == -1 else (other, other))

    def __hash__(self) -> int:
        return hash(self.max_length)

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class PartialShape:
    """A shape whose sizes, or even whose rank, may be known only at run time."""

    dimensions: tuple[Dimension, ...] | None

    @property
    def is_static(self) -> bool:
        return self.dimensions is not None and all(axis.is_static for axis in self.dimensions)

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    def to_shape(self) -> list[int]:
        if self.is_dynamic:
            raise _core.Error(f"the shape {self} is dynamic; use partial_shape")
        return [axis.get_length() for axis in self]

    def _ranked(self) -> tuple[Dimension, ...]:
        if self.dimensions is None:
            raise _core.Error("the shape's rank is known only at run time")
        return self.dimensions

    def __len__(self) -> int:
        return len(self._ranked())

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self._ranked())

    def __getitem__(self, axis: int) -> Dimension:
        return self._ranked()[axis]

    def __str__(self) -> str:
        return "[...]" if self.dimensions is None else f"[{','.join(map(str, self))}]"


@dataclass(frozen=True)
class Port:
    """An input or an output. It can be a key of the inputs and of the results."""

    any_name: str
    element_type: Type
    partial_shape: PartialShape
    names: frozenset[str]

    @property
    def shape(self) -> list[int]:
        return self.partial_shape.to_shape()

    def get_any_name(self) -> str:
        return self.any_name

    def __str__(self) -> str:
        return f"'{self.any_name}' {self.element_type}{self.partial_shape}"


PortKey = int | str | Port


def _make_port(native: _core.Port) -> Port:
    axes = native.shape
    dimensions = None if axes is None else tuple(Dimension(*axis) for axis in axes)
    names = frozenset([native.name, *native.aliases])
    return Port(native.name, Type(native.element), PartialShape(dimensions), names)


def _pick(ports: Sequence[Port], key: PortKey | None, kind: str) -> Port:
    name = key.any_name if isinstance(key, Port) else key
    if name is None and len(ports) == 1:
        return ports[0]
    for index, port in enumerate(ports):
        if name in (*port.names, index, index - len(ports)):
            return port
    problem = f"say which {kind} is meant" if key is None else f"there is no {kind} {name!r}"
    raise _core.Error(f"{problem}; the model's {kind}s are {', '.join(map(str, ports))}")


class HasPorts:
    """What a model and a compiled model share."""

    def __init__(self, native: _core.Model | _core.CompiledModel) -> None:
        self.inputs = [_make_port(port) for port in native.inputs()]
        self.outputs = [_make_port(port) for port in native.outputs()]

    def input(self, key: PortKey | None = None) -> Port:
        """The input with that name or position, or the only one."""
        return _pick(self.inputs, key, "input")

    def output(self, key: PortKey | None = None) -> Port:
        """The output with that name or position, or the only one."""
        return _pick(self.outputs, key, "output")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        return f"<{type(self).__name__}: {inputs} -> {outputs}>"
