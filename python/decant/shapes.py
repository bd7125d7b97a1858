"""Element types, shapes and layouts."""

import enum
import operator
from collections.abc import Iterable, Iterator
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

    @classmethod
    def _missing_(cls, value: Any) -> "Type | None":
        """`Type(np.uint8)` takes whatever NumPy takes for a dtype."""
        dtype = np.dtype(value)
        if dtype.kind in "biuf":
            return cls("boolean" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}")
        return cls.string if dtype.kind in "OSUT" else None

    def get_type_name(self) -> str:
        return self.value

    def to_dtype(self) -> np.dtype[Any]:
        """The type's dtype. Those that NumPy lacks need the `ml_dtypes` package."""
        return _core.dtype_of(self.value)


class Dimension:
    """The size of an axis, or its bounds: `Dimension(3)`, `Dimension(1, 8)`, `Dimension("..8")`.

    -1 and None stand for any size, and a `max_length` of -1 for no bound.
    """

    def __init__(self, size: Any = -1, max_length: int | None = None) -> None:
        if isinstance(size, Dimension):
            size = size._text
        elif isinstance(size, tuple | list):
            size, max_length = size
        if max_length is not None:
            size = f"{max(size, 0)}..{max_length if max_length >= 0 else ''}"
        elif not isinstance(size, str):
            size = -1 if size is None else operator.index(size)
        axes = _core.parse_shape(str(size))
        if axes is None or len(axes) != 1:
            raise _core.Error(f"expected a size or a range of sizes, found {size!r}")
        self.min_length, self.max_length, self._label = axes[0]

    @classmethod
    def _described(cls, axis: tuple[int, int, str]) -> "Dimension":
        dimension = cls.__new__(cls)
        dimension.min_length, dimension.max_length, dimension._label = axis
        return dimension

    @staticmethod
    def dynamic() -> "Dimension":
        return Dimension()

    @property
    def _text(self) -> str:
        return f"{self.min_length}..{self.max_length if self.max_length >= 0 else ''}"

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

    __index__ = get_length

    def get_min_length(self) -> int:
        return self.min_length

    def get_max_length(self) -> int:
        return self.max_length

    def __eq__(self, other: object) -> bool:
        """Compares bounds."""
        if isinstance(other, Dimension):
            return (self.min_length, self.max_length) == (other.min_length, other.max_length)
        return (self.min_length, self.max_length) == ((0, -1) if other == -1 else (other, other))

    def __hash__(self) -> int:
        return hash(self.max_length)

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"<Dimension: {self}>"


class Shape(list[int]):
    """Fixed sizes."""

    def __str__(self) -> str:
        return f"[{','.join(map(str, self))}]"


class PartialShape:
    """A shape whose sizes, or even whose rank, may be known only at run time.

    It is made from text (`"[1,3,?,..512]"`) or from anything that makes a `Dimension` per axis.
    """

    _axes: list[Dimension] | None

    def __init__(self, sizes: "str | Iterable[Any] | PartialShape") -> None:
        if isinstance(sizes, str):
            self._axes = self._described(_core.parse_shape(sizes))._axes
        elif isinstance(sizes, PartialShape):
            self._axes = None if sizes._axes is None else list(sizes._axes)
        else:
            self._axes = [Dimension(size) for size in sizes]

    @classmethod
    def _described(cls, axes: list[tuple[int, int, str]] | None) -> "PartialShape":
        shape = cls(())
        shape._axes = None if axes is None else [Dimension._described(axis) for axis in axes]
        return shape

    @staticmethod
    def dynamic(rank: int | None = None) -> "PartialShape":
        """Any sizes, on that many axes or on any number."""
        return PartialShape("[...]" if rank is None else [-1] * rank)

    @property
    def _text(self) -> str:
        return "[...]" if self._axes is None else f"[{','.join(axis._text for axis in self)}]"

    @property
    def rank(self) -> Dimension:
        return Dimension(-1 if self._axes is None else len(self._axes))

    @property
    def is_static(self) -> bool:
        return self._axes is not None and all(axis.is_static for axis in self._axes)

    @property
    def is_dynamic(self) -> bool:
        return not self.is_static

    def to_shape(self) -> Shape:
        if self.is_dynamic:
            raise _core.Error(f"the shape {self} is dynamic; use partial_shape")
        return Shape(axis.get_length() for axis in self)

    get_shape = to_shape

    def _ranked(self) -> list[Dimension]:
        if self._axes is None:
            raise _core.Error("the shape's rank is known only at run time")
        return self._axes

    def __len__(self) -> int:
        return len(self._ranked())

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self._ranked())

    def __getitem__(self, axes: int | slice) -> Any:
        picked = self._ranked()[axes]
        return picked if isinstance(picked, Dimension) else PartialShape(picked)

    def __setitem__(self, axis: int, size: Any) -> None:
        self._ranked()[axis] = Dimension(size)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PartialShape):
            return self._axes == other._axes
        return isinstance(other, list | tuple) and self._axes == list(other)

    def __str__(self) -> str:
        return "[...]" if self._axes is None else f"[{','.join(map(str, self))}]"

    def __repr__(self) -> str:
        return f"<PartialShape: {self}>"


class Layout:
    """Names for the axes of a port: `"NCHW"`, `"[N,C,H,W]"`, `"?C??"` or `"N...C"`."""

    def __init__(self, text: "str | Layout" = "") -> None:
        self._text: str = _core.canonical_layout(str(text))

    @property
    def empty(self) -> bool:
        return self._text == "[...]"

    def has_name(self, name: str) -> bool:
        return name.upper() in self._text[1:-1].split(",")

    def get_index_by_name(self, name: str) -> int:
        """An axis that follows `...` counts from the back."""
        if not self.has_name(name):
            raise _core.Error(f"the layout {self} has no axis {name}")
        axes = self._text[1:-1].split(",")
        index = axes.index(name.upper())
        return index - len(axes) if "..." in axes[:index] else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | Layout) and self._text == Layout(other)._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Layout: {self}>"
