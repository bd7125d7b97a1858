#include "decant/ir/ops/rows.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/strided.h"

namespace decant {

Rows::Rows(const Ints& dims, const Ints& axes) : order_(iota(0, std::ssize(dims))) {
  const Ints chosen = normalize_axes(axes, std::ssize(dims));
  std::ranges::stable_partition(order_, [&](int64_t axis) { return !contains(chosen, axis); });
  for (const int64_t axis : order_) {
    ordered_dims_.push_back(dims[axis]);
    (contains(chosen, axis) ? length_ : count_) *= dims[axis];
  }
}

Tensor Rows::gather(const Tensor& tensor, ElementType type) const {
  const Tensor matrix = convert(transposed(tensor, order_), type).reshaped({count_, length_});
  return matrix.data() == tensor.data() ? matrix.clone() : matrix;
}

Tensor Rows::restore(const Tensor& matrix) const {
  Ints dims = ordered_dims_;
  if (matrix.dim(1) != length_) dims.back() = matrix.dim(1);
  Ints inverse(order_.size());
  for (int64_t place = 0; place < std::ssize(order_); ++place) {
    inverse[order_[place]] = place;
  }
  return transposed(matrix.reshaped(dims), inverse);
}

}  // namespace decant
