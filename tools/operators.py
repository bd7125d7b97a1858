"""Prints docs/operators.md, from the registries of the frontends and of the graph."""

import textwrap
from collections.abc import Iterable

import onnx.defs

from decant import _core

OLDEST_ONNX_OPSET = 7

PAGE = """\
# Operators

`./dev operators` writes this page from the registries. A model with ops that are not here is
refused with one report that lists them all.

## ONNX

Opsets {oldest} to {newest}, each op with that version's meaning, and model-local functions.

{onnx}

### Other domains

{domains}

### Not supported

{onnx_missing}

## OpenVINO IR

Versions 10 and 11. A number in brackets is the first op set in which the layer is read.

{ir}

## TensorFlow

{tensorflow}

## TFLite

`Flex` stands for any op of TensorFlow above that the converter has kept.

{tflite}

## Writing IR

These ops of the graph run on Decant's devices, but OpenVINO has nothing like them, so saving a
model that needs one fails and names the node:

{without_ir}

So does a sequence, an optional, a computation on strings, or a tensor of a type that IR lacks (i2
and the two `fnuz` floats) unless it is weights, which are widened.

Quantized ONNX ops are written as the arithmetic that defines them, not as FakeQuantize, which
rounds ties differently.

OpenVINO's CPU device holds i64 as i32 and f64 as f32, and compares and sums integers as f32. IR
that depends on the lost digits is right, and Decant runs it exactly, but that device does not.
"""


def paragraph(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(names) + ".", 100, break_on_hyphens=False)


def onnx_ops_missing(supported: set[str]) -> list[str]:
    names = (f"{schema.domain}.{schema.name}".lstrip(".") for schema in onnx.defs.get_all_schemas())
    return sorted(set(names) - supported)


def page() -> str:
    rows = _core.supported_ops()
    onnx_ops = sorted(name for format, name, _ in rows if format == "ONNX")
    layers = {name: since for format, name, since in rows if format == "OpenVINO IR"}
    return PAGE.format(
        oldest=OLDEST_ONNX_OPSET,
        newest=onnx.defs.onnx_opset_version(),
        onnx=paragraph(name for name in onnx_ops if "." not in name),
        domains=paragraph(name for name in onnx_ops if "." in name),
        onnx_missing=paragraph(onnx_ops_missing(set(onnx_ops))),
        ir=paragraph(name if since == 1 else f"{name}({since})" for name, since in layers.items()),
        tensorflow=paragraph(name for format, name, _ in rows if format == "TensorFlow"),
        tflite=paragraph(name for format, name, _ in rows if format == "TFLite"),
        without_ir=paragraph(_core.ops_without_ir()),
    )


if __name__ == "__main__":
    print(page(), end="")
