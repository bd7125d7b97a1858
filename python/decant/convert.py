"""Converting and saving models. Options become the text of mo's flags, which C++ reads."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from decant import _core
from decant.frameworks import as_file
from decant.model import Model
from decant.shapes import Dimension, Layout, PartialShape, Type

Path = str | os.PathLike[str]


class InputCutInfo(NamedTuple):
    """All that `input` can say of one input."""

    name: str | None = None
    shape: Any = None
    type: Any = None
    value: Any = None


class LayoutMap(NamedTuple):
    """A port's layout in the source model, and the one that it should have."""

    source_layout: Layout | str | None = None
    target_layout: Layout | str | None = None


def _escaped(name: str) -> str:
    return re.sub(r"[^\w./:]", r"\\\g<0>", name)


def _is_shape(value: Any) -> bool:
    if isinstance(value, PartialShape):
        return True
    if isinstance(value, str) or not isinstance(value, Iterable):
        return False
    return all(size is None or isinstance(size, int | np.integer | Dimension) for size in value)


def _is_type(value: Any) -> bool:
    return isinstance(value, Type | np.dtype | type)


def _list_text(numbers: Any) -> str:
    return f"[{','.join(map(str, np.ravel(numbers).tolist()))}]"


def _shape_text(shape: Any) -> str:
    if isinstance(shape, str):
        return shape
    try:
        return PartialShape(shape)._text
    except TypeError:
        raise _core.Error(f"expected a shape such as [1, 3, -1, -1], found {shape!r}") from None


def _cut_info(entry: Any) -> InputCutInfo:
    """A name, a shape, a type, or a tuple of those in any order."""
    if isinstance(entry, InputCutInfo):
        return entry
    is_single = isinstance(entry, str) or _is_shape(entry) or _is_type(entry)
    fields: dict[str, Any] = {}
    for part in [entry] if is_single else entry:
        is_name = isinstance(part, str) and "name" not in fields
        fields["name" if is_name else "type" if _is_type(part) else "shape"] = part
    return InputCutInfo(**fields)


def _input_entry(entry: Any) -> str:
    name, shape, element, value = _cut_info(entry)
    return "".join(
        [
            _escaped(name or ""),
            "" if shape is None else _shape_text(shape),
            "" if element is None else f"{{{Type(element)}}}",
            "" if value is None else f"->{_list_text(value)}",
        ]
    )


def _input_text(given: Any) -> str:
    if isinstance(given, Mapping):
        described = {
            name: InputCutInfo(shape=rest) if isinstance(rest, str) else _cut_info(rest)
            for name, rest in given.items()
        }
        return ",".join(_input_entry(info._replace(name=name)) for name, info in described.items())
    if isinstance(given, InputCutInfo) or _is_shape(given) or _is_type(given):
        return _input_entry(given)
    kinds = [(isinstance(part, str), _is_type(part)) for part in given]
    is_one_input = isinstance(given, tuple) and len(set(kinds)) == len(kinds)
    return ",".join(map(_input_entry, [given] if is_one_input else given))


def _shapes_text(given: Any) -> str:
    return ",".join(map(_shape_text, [given] if _is_shape(given) else given))


def _names_text(names: Iterable[str]) -> str:
    return ",".join(map(_escaped, names))


def _paths_text(given: Path | Iterable[Path]) -> str:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return _names_text(os.fspath(path) for path in paths)


def _values_text(given: Any) -> str:
    if isinstance(given, Mapping):
        return ",".join(_escaped(name) + _list_text(numbers) for name, numbers in given.items())
    is_one_input = isinstance(given, Real) or all(np.ndim(number) == 0 for number in given)
    return ",".join(map(_list_text, [given] if is_one_input else given))


def _layouts_text(given: Any) -> str:
    if isinstance(given, LayoutMap):
        return "->".join(str(layout or "...") for layout in given)
    if isinstance(given, Mapping):
        return ",".join(f"{_escaped(name)}({_layouts_text(one)})" for name, one in given.items())
    return str(given) if isinstance(given, str | Layout) else ",".join(map(_layouts_text, given))


def _transforms_text(given: Any) -> str:
    if isinstance(given, str):
        return given
    if not isinstance(given[-1], Mapping):
        return ",".join(map(_transforms_text, given))
    name, arguments = given
    return f"{name}[{';'.join(f'{key}={value}' for key, value in arguments.items())}]"


_TEXT_OF: dict[str, Callable[[Any], str]] = {
    "input": _input_text,
    "input_shape": _shapes_text,
    "output": _names_text,
    "batch": lambda size: Dimension(size)._text,
    "mean_values": _values_text,
    "scale_values": _values_text,
    "layout": _layouts_text,
    "source_layout": _layouts_text,
    "target_layout": _layouts_text,
    "transform": _transforms_text,
    "saved_model_tags": _names_text,
    "extension": _paths_text,
    "extensions": _paths_text,
}


def convert_model(
    input_model: Any = None,
    input: Any = None,
    output: Any = None,
    example_input: Any = None,
    **options: Any,
) -> Model:
    """Reads a model, changes it as the options say, and optimizes it. No precision is lost.

    The model is a path, a file's bytes, an `onnx.ModelProto`, a Keras model, an `ExportedProgram`,
    or a `torch.nn.Module` with an `example_input`.

    Each flag of `decant convert` and of mo is a keyword, and takes the flag's text or else:

    - `input`: a name, a shape, a type, a tuple of those or an `InputCutInfo`; a list of such; or a
      dict by name. In a shape, -1 or None is a dynamic axis.
    - `input_shape`: a shape, or one for each input.
    - `output`: a list of names.
    - `mean_values`, `scale_values`: a list of numbers, one such for each input, or a dict by name.
    - `layout`, `source_layout`, `target_layout`: a `Layout`, for `layout` also a `LayoutMap`; a
      list of those; or a dict by name.
    - `transform`: `(name, arguments)`, or a list of those.
    """
    source = options.pop("saved_model_dir", None) if input_model is None else input_model
    flags = {
        name: value if isinstance(value, str) else _TEXT_OF.get(name, str)(value)
        for name, value in {"input": input, "output": output, **options}.items()
        if value is not None and not (isinstance(value, list | tuple) and len(value) == 0)
    }
    with as_file(source, example_input) as path:
        native, notes = _core.convert_model(os.fsencode(path), flags)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Model._of(native)


def save_model(
    model: Model, output_model: Path, compress_to_fp16: bool = False, *, ir_version: int = 11
) -> None:
    """Writes ONNX for a name that ends in `.onnx`, and IR with a `.bin` beside it for `.xml`.

    `compress_to_fp16` stores weights as f16, except those that it would damage. `ir_version` is 11,
    10 or 7.
    """
    _core.save_model(model._native, os.fsencode(output_model), compress_to_fp16, ir_version)


def serialize(
    model: Model, xml_path: Path, bin_path: Path = "", version: str = "UNSPECIFIED"
) -> None:
    """`save_model` under OpenVINO's older name. `version` may be `IR_V10` or `IR_V11`."""
    require_weights_beside(xml_path, bin_path)
    versions = {"UNSPECIFIED": 11, "IR_V11": 11, "IR_V10": 10}
    if version not in versions:
        raise _core.Error(f"expected one of {', '.join(versions)}, found {version!r}")
    save_model(model, xml_path, ir_version=versions[version])


def require_weights_beside(xml_path: Path, bin_path: Path | None) -> None:
    expected = os.path.splitext(os.path.abspath(xml_path))[0] + ".bin"
    if bin_path and os.path.abspath(bin_path) != expected:
        raise _core.Error(f"the weights of '{xml_path}' must be '{expected}', not '{bin_path}'")
