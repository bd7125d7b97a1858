"""OpenVINO's wrapper around an array."""

import builtins
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decant.shapes import Shape, Type


class Tensor:
    """`Tensor(array)` copies, unless `shared_memory` is set. `Tensor(type, shape)` holds zeros."""

    def __init__(
        self,
        array: Any = None,
        shape: Iterable[int] | None = None,
        shared_memory: bool = False,
        *,
        type: Any = None,
    ) -> None:
        self.data: NDArray[Any]
        if type is not None or isinstance(array, Type | np.dtype | builtins.type):
            self.data = np.zeros(tuple(shape or ()), Type(type or array).to_dtype())
            return
        self.data = np.asarray(array) if shared_memory else np.array(array, order="C")
        if shape is not None:
            self.data = self.data.reshape(tuple(shape))

    @property
    def element_type(self) -> Type:
        return Type(self.data.dtype)

    @property
    def shape(self) -> Shape:
        return Shape(self.data.shape)

    @shape.setter
    def shape(self, shape: Iterable[int]) -> None:
        """Another number of elements starts as zeros."""
        sizes = tuple(shape)
        fits = np.prod(sizes) == self.size
        self.data = self.data.reshape(sizes) if fits else np.zeros(sizes, self.data.dtype)

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def byte_size(self) -> int:
        return self.data.nbytes

    def get_element_type(self) -> Type:
        return self.element_type

    def get_shape(self) -> Shape:
        return self.shape

    def set_shape(self, shape: Iterable[int]) -> None:
        self.shape = shape

    def get_size(self) -> int:
        return self.size

    def get_byte_size(self) -> int:
        return self.byte_size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.data if dtype is None else self.data.astype(dtype, copy=False)
        return array.copy() if copy else array

    def __repr__(self) -> str:
        return f"<Tensor: {self.element_type}{self.shape}>"
