#pragma once

#include "decant/ir/tensor.h"

// Walking tensors by strides, which count elements.

namespace decant {

/// The strides of a dense row-major tensor.
Ints strides_of(const Ints& dims);
/// The strides that read a tensor of `dims` as if it were broadcast to `rank` axes.
Ints broadcast_strides(const Ints& dims, int64_t rank);

/// Steps `index` to the next position within `dims` in row-major order; false after the last.
bool advance(Ints& index, const Ints& dims);
int64_t offset_of(const Ints& index, const Ints& strides);

/// A dense tensor of `dims` whose element at `index` is `source[start + index . strides]`.
Tensor gather_strided(const Tensor& source, const Ints& dims, const Ints& strides,
                      int64_t start = 0);
/// These two give a view where no element moves.
Tensor broadcast_to(const Tensor& source, const Ints& dims);
Tensor transposed(const Tensor& source, const Ints& order);

/// A tensor seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Ints& dims, int64_t axis);

  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace decant
