#pragma once

#include <optional>
#include <vector>

#include "decant/ir/element_type.h"
#include "decant/ir/ints.h"

namespace decant {

// Where a tensor's elements will lie when a plan runs. Transposes, slices, broadcasts and most
// reshapes only make a new view. Offsets and strides count elements.
struct View {
  static constexpr int kNoBuffer = -1;

  int buffer = kNoBuffer;
  int64_t offset = 0;
  ElementType type = ElementType::f32;
  Ints dims;
  Ints strides;

  // False for the default view, which stands for an absent operand.
  explicit operator bool() const { return buffer != kNoBuffer; }
  int64_t rank() const { return std::ssize(dims); }
  int64_t size() const { return element_count(dims); }

  // Whether each element is at the place that it has in `other`, which is of the same shape.
  bool lies_at(const View& other) const;

  // The axes from the outermost in memory to the innermost.
  Ints order() const;
  // Whether the elements lie without gaps, with the axes nested in `axes` order.
  bool is_dense(const Ints& axes) const;
  // The distance between rows, if the view is a matrix in `axes` order whose rows are the last
  // `inner` of those axes and have no gaps.
  std::optional<int64_t> row_stride(const Ints& axes, int64_t inner = 1) const;

  View transposed(const Ints& axes) const;
  View sliced(int64_t axis, int64_t first, int64_t count, int64_t step = 1) const;
  // `target` must be what NumPy's rules make of the sizes.
  View broadcast(const Ints& target) const;
  // The order nearest to its own in which a dense copy could take the sizes `target`.
  Ints order_for_reshape(const Ints& target) const;
  // Nothing if the elements would have to move.
  std::optional<View> reshaped(const Ints& target) const;
};

using Views = std::vector<View>;

// The transpose of each matrix along the last two axes, if `swap` says so and there are two.
View swap_last_axes(const View& view, bool swap = true);

// The axes from the largest stride to the smallest.
Ints memory_order(const Ints& dims, const Ints& strides);

// The strides of a dense tensor whose axes are nested in `order`.
Ints dense_strides(const Ints& dims, const Ints& order);

Ints row_major(int64_t rank);
// Axis 1 innermost: the order in which convolutions and pools keep images.
Ints channels_last(int64_t rank);
// `order` with `axes` moved to its end.
Ints with_innermost(Ints order, const Ints& axes);
// NumPy's broadcasting. Fails if the sizes do not agree.
Ints broadcast_dims(const Ints& a, const Ints& b);

}  // namespace decant
