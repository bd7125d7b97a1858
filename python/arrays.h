#pragma once

#include <pybind11/numpy.h>

#include "decant/ir/value_type.h"

// Tensors to and from NumPy, without a copy where the memory allows.

namespace decant::python {

namespace py = pybind11;

/// The types that NumPy lacks come from `ml_dtypes`.
py::dtype dtype_of(ElementType type);

/// An array keeps its own element type, for the model to check; plain Python numbers and lists
/// take the expected one. A sequence is a list of arrays, and an empty optional is None. The
/// tensor views arrays that are added to `viewed`, and must not outlive them.
Tensor to_tensor(py::handle data, const ValueType& expected, std::vector<py::object>& viewed);

/// An array that owns the tensor's memory.
py::object to_python(const Tensor& tensor);

}  // namespace decant::python
