#pragma once

#include <pybind11/pybind11.h>

namespace decant::python {

namespace py = pybind11;

using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// Ports, models, converting and saving, and the ops that models are made of.
void define_models(py::module_& module);

}  // namespace decant::python
