"""Building the steps between a program's tensors and a model's ports into the model."""

import enum
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from decant import _core
from decant.model import Model
from decant.ports import PortKey
from decant.shapes import Layout, PartialShape, Type

__all__ = ["ColorFormat", "PrePostProcessor", "ResizeAlgorithm"]

_LUMA = [0.299, 0.587, 0.114]


class ResizeAlgorithm(enum.Enum):
    RESIZE_NEAREST = "resize_nearest"
    RESIZE_LINEAR = "resize_linear"
    RESIZE_CUBIC = "resize_cubic"


class ColorFormat(enum.Enum):
    RGB = "RGB"
    BGR = "BGR"
    GRAY = "GRAY"


class _Plan:
    """What has been said of one port."""

    def __init__(self) -> None:
        keys = ("tensor_type", "tensor_layout", "model_layout", "shape", "image_size")
        self.fields = dict.fromkeys(keys, "")
        self.steps: list[tuple[str, list[float], str, str]] = []
        self.color: ColorFormat | None = None


_Self = TypeVar("_Self", bound="_Part")


class _Part:
    """Each of its methods returns the object itself, so that calls chain."""

    def __init__(self, plan: _Plan) -> None:
        self._plan = plan

    def _set(self: _Self, field: str, text: object) -> _Self:
        self._plan.fields[field] = str(text)
        return self

    def _step(self: _Self, kind: str, numbers: Any = (), type: str = "", layout: str = "") -> _Self:
        self._plan.steps.append((kind, np.ravel(numbers).astype(float).tolist(), type, layout))
        return self


class ModelInfo(_Part):
    """What the model itself has at a port."""

    def set_layout(self, layout: Layout | str) -> "ModelInfo":
        return self._set("model_layout", Layout(layout))


class TensorInfo(_Part):
    """What the program has at a port."""

    def set_element_type(self: _Self, type: Any) -> _Self:
        return self._set("tensor_type", Type(type))

    def set_layout(self: _Self, layout: Layout | str) -> _Self:
        return self._set("tensor_layout", Layout(layout))


class InputTensorInfo(TensorInfo):
    def set_shape(self, shape: Any) -> "InputTensorInfo":
        return self._set("shape", PartialShape(shape)._text)

    def set_spatial_static_shape(self, height: int, width: int) -> "InputTensorInfo":
        return self._set("image_size", PartialShape([height, width])._text)

    def set_spatial_dynamic_shape(self) -> "InputTensorInfo":
        return self.set_spatial_static_shape(-1, -1)

    def set_color_format(self, format: ColorFormat) -> "InputTensorInfo":
        self._plan.color = format
        return self

    def set_from(self, tensor: Any) -> "InputTensorInfo":
        """Takes the type and the shape of an array or a `Tensor`."""
        return self.set_element_type(tensor.dtype).set_shape(tensor.shape)


class Steps(_Part):
    """They run in the order given. The type and the layout are then converted, if need be."""

    def convert_element_type(self: _Self, type: Any = None) -> _Self:
        return self._step("convert_type", type="" if type is None else str(Type(type)))

    def convert_layout(self: _Self, layout: Layout | str | Sequence[int] = "") -> _Self:
        """To a layout, to that of the far end, or by an order of the axes."""
        if isinstance(layout, Layout | str):
            return self._step("convert_layout", layout=str(layout))
        return self._step("transpose", layout)

    def clamp(self: _Self, min_value: float, max_value: float) -> _Self:
        return self._step("clamp", [min_value, max_value])


class PreProcessSteps(Steps):
    def mean(self, values: float | Sequence[float]) -> "PreProcessSteps":
        """Subtracts one number, or one per channel."""
        return self._step("subtract", values)

    def scale(self, values: float | Sequence[float]) -> "PreProcessSteps":
        """Divides by one number, or one per channel."""
        return self._step("divide", values)

    def reverse_channels(self) -> "PreProcessSteps":
        return self._step("reverse_channels")

    def convert_color(self, format: ColorFormat) -> "PreProcessSteps":
        """From the format that `set_color_format` has named."""
        source, self._plan.color = self._plan.color, format
        if source == format:
            return self
        if source not in (ColorFormat.RGB, ColorFormat.BGR):
            raise _core.Error("first give the tensor's format, RGB or BGR, by set_color_format")
        if format != ColorFormat.GRAY:
            return self.reverse_channels()
        return self._step("mix_channels", _LUMA if source == ColorFormat.RGB else _LUMA[::-1])

    def resize(
        self, alg: ResizeAlgorithm, dst_height: int | None = None, dst_width: int | None = None
    ) -> "PreProcessSteps":
        """To that height and width, or else to the model's."""
        if (dst_height is None) != (dst_width is None):
            raise _core.Error("give both the height and the width, or neither")
        return self._step(alg.value, () if dst_height is None else [dst_height, dst_width])

    def crop(self, begin: Sequence[int], end: Sequence[int]) -> "PreProcessSteps":
        """Keeps `begin[i]:end[i]` of each axis i."""
        if len(begin) != len(end):
            raise _core.Error("give as many ends as begins")
        return self._step("crop", [*begin, *end])


class InputInfo(_Part):
    def tensor(self) -> InputTensorInfo:
        return InputTensorInfo(self._plan)

    def preprocess(self) -> PreProcessSteps:
        return PreProcessSteps(self._plan)

    def model(self) -> ModelInfo:
        return ModelInfo(self._plan)


class OutputInfo(_Part):
    def tensor(self) -> TensorInfo:
        return TensorInfo(self._plan)

    def postprocess(self) -> Steps:
        return Steps(self._plan)

    def model(self) -> ModelInfo:
        return ModelInfo(self._plan)


class PrePostProcessor:
    """Collects what should happen at each port of a model, and then builds it in."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._plans: dict[tuple[bool, int], _Plan] = {}

    def input(self, key: PortKey | None = None) -> InputInfo:
        return InputInfo(self._plans.setdefault((True, self._model.input(key).index), _Plan()))

    def output(self, key: PortKey | None = None) -> OutputInfo:
        return OutputInfo(self._plans.setdefault((False, self._model.output(key).index), _Plan()))

    def build(self) -> Model:
        """Changes the model and returns it. If a step is refused, the model stays as it was."""
        changed = self._model._native.clone()
        for (is_input, position), plan in sorted(self._plans.items(), reverse=True):
            changed.add_processing(is_input, position, plan.fields, plan.steps)
        self._model._adopt(changed)
        self._plans.clear()
        return self._model
