#pragma once

#include "decant/ir/tensor.h"

namespace decant {

/// Sees a tensor as a matrix with one row for each group of elements that differ only along some
/// axes, so that an op over axes is a loop over contiguous rows.
class Rows {
 public:
  /// The axes may count from the back.
  Rows(const Ints& dims, const Ints& axes);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  /// The matrix [count, length], as a tensor of `type` that the caller may change.
  Tensor gather(const Tensor& tensor, ElementType type) const;
  /// The inverse of `gather`. For one axis, the rows may have changed their length.
  Tensor restore(const Tensor& matrix) const;

  template <class T>
  static std::span<T> row(const Tensor& matrix, int64_t index) {
    return matrix.elements<T>().subspan(index * matrix.dim(1), matrix.dim(1));
  }

 private:
  Ints order_;  ///< The other axes, then the chosen ones.
  Ints ordered_dims_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

}  // namespace decant
