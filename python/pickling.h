#pragma once

#include <pybind11/pybind11.h>

#include "decant/api/model.h"

// A model as plain Python objects, which `pickle` can write. Unlike IR and ONNX, they hold every
// op as it is, with all names and notes.

namespace decant::python {

pybind11::tuple pickled_state(const Model& model);
/// Fails for a state from another version of Decant, whose ops may differ.
Model unpickle_model(const pybind11::tuple& state);

}  // namespace decant::python
