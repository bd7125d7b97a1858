#pragma once

#include <string>

#include "decant/ir/tensor.h"

// NumPy's `.npy` files of numbers and booleans.

namespace decant::cli {

/// Takes either byte order, and C or Fortran order.
Tensor read_npy(const std::string& path);
/// A type that NumPy lacks is widened to one that holds it exactly.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace decant::cli
