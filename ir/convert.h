#pragma once

#include <vector>

#include "decant/ir/tensor.h"

namespace decant {

/// The tensor in another numeric type; the tensor itself if it has that type.
///
/// Floats round to nearest, ties to even, and overflow to infinity, or to NaN in a type without
/// one, or to the largest value in a type with neither. A float becomes an integer by dropping its
/// fraction (NaN gives 0). Integers wrap. Anything but zero is true.
Tensor convert(const Tensor& tensor, ElementType type);

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor converted = convert(tensor, element_type_of<T>());
  return {converted.data<T>(), converted.data<T>() + converted.size()};
}

/// The one element of a tensor.
double to_real(const Tensor& tensor);
int64_t to_integer(const Tensor& tensor);

}  // namespace decant
