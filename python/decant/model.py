"""Converting and saving models."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from decant import _core
from decant.ports import Dimension, HasPorts, PartialShape

Path = str | os.PathLike[str]


class Model(HasPorts):
    """A graph whose weights stay in its files until it is saved or compiled."""

    def __init__(self, native: _core.Model) -> None:
        super().__init__(native)
        self._native = native

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def rt_info(self) -> dict[str, str]:
        """The model's notes. Nested keys are joined by slashes."""
        return dict(self._native.metadata)

    def to_text(self) -> str:
        """The graph in Decant's text form, with every weight."""
        return self._native.to_text()


def _axis_text(size: Any) -> str:
    if isinstance(size, Dimension):
        return f"{size.min_length}..{size.max_length if size.max_length >= 0 else ''}"
    return "?" if size is None else str(size)


def _is_shape(value: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return False
    return all(size is None or isinstance(size, Integral | Dimension) for size in value)


def _shape_text(shape: Any) -> str:
    if isinstance(shape, str):
        return shape
    if not _is_shape(shape):
        raise _core.Error(f"expected a shape such as [1, 3, -1, -1], found {shape!r}")
    return f"[{','.join(map(_axis_text, shape))}]"


def _describe_input(entry: Any) -> tuple[str, str | None]:
    if isinstance(entry, str):
        return entry, None
    if isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str):
        return entry[0], _shape_text(entry[1])
    return "", _shape_text(entry)


def _describe_inputs(given: Any) -> list[tuple[str, str | None]]:
    if isinstance(given, Mapping):
        return [_describe_input(entry) for entry in given.items()]
    is_named_shape = isinstance(given, tuple) and len(given) == 2 and _is_shape(given[1])
    if _is_shape(given) or (is_named_shape and isinstance(given[0], str)):
        return [_describe_input(given)]
    return [_describe_input(entry) for entry in given]


def convert_model(
    input_model: Path,
    input: str | Mapping[str, Any] | Sequence[Any] | PartialShape | None = None,
    *,
    input_shape: str | Sequence[Any] | PartialShape | None = None,
) -> Model:
    """Reads an ONNX or an IR file and optimizes it. No precision is lost.

    `input` gives the inputs' shapes and order: the command's text (`"ids[1,?],mask[1,?]"`), a
    shape, a `(name, shape)` pair, a list of names, shapes or pairs, or a dict from name to shape.
    `input_shape` is a shape, or one for each input. In a shape, -1 or None is a dynamic axis.
    """
    if input_shape is None or isinstance(input_shape, str):
        shapes = input_shape or ""
    else:
        each = [input_shape] if _is_shape(input_shape) else input_shape
        shapes = ",".join(map(_shape_text, each))
    path = os.fsencode(input_model)
    if input is None or isinstance(input, str):
        return Model(_core.convert_model(path, input or "", shapes, []))
    if shapes:
        raise _core.Error("with input_shape, input must be text; or give the shapes in input")
    return Model(_core.convert_model(path, "", "", _describe_inputs(input)))


def save_model(model: Model, output_model: Path, compress_to_fp16: bool = False) -> None:
    """Writes OpenVINO IR: `output_model`, which ends in `.xml`, and a `.bin` beside it.

    `compress_to_fp16` stores weights as f16, except those that it would damage.
    """
    _core.save_model(model._native, os.fsencode(output_model), compress_to_fp16)
