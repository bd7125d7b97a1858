#include "decant/backends/plugin/view.h"

#include <algorithm>

#include "decant/ir/error.h"

namespace decant {
namespace {

// Consecutive axes seen as one.
struct MergedAxis {
  int64_t size = 1;
  int64_t stride = 1;
};

std::optional<MergedAxis> merge(const View& view, std::span<const int64_t> axes) {
  MergedAxis merged;
  for (const int64_t axis : axes) {
    if (view.dims[axis] == 1) continue;
    if (merged.size != 1 && merged.stride != view.strides[axis] * view.dims[axis]) {
      return std::nullopt;
    }
    merged = {merged.size * view.dims[axis], view.strides[axis]};
  }
  return merged;
}

}  // namespace

bool View::lies_at(const View& other) const {
  if (buffer != other.buffer || offset != other.offset) return false;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (dims[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

Ints View::order() const { return memory_order(dims, strides); }

bool View::is_dense(const Ints& axes) const {
  const std::optional<MergedAxis> all = merge(*this, axes);
  return size() == 0 || (all && all->stride == 1);
}

std::optional<int64_t> View::row_stride(const Ints& axes, int64_t inner) const {
  if (size() == 0) return 0;
  const std::optional<MergedAxis> rows = merge(*this, std::span(axes).first(axes.size() - inner));
  const std::optional<MergedAxis> columns = merge(*this, std::span(axes).last(inner));
  if (!rows || !columns || columns->stride != 1) return std::nullopt;
  return rows->size == 1 ? columns->size : rows->stride;
}

View View::transposed(const Ints& axes) const {
  View result = *this;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    result.dims[axis] = dims[axes[axis]];
    result.strides[axis] = strides[axes[axis]];
  }
  return result;
}

View View::sliced(int64_t axis, int64_t first, int64_t count, int64_t step) const {
  View result = *this;
  result.offset += first * strides[axis];
  result.dims[axis] = count;
  if (count > 1) result.strides[axis] *= step;
  return result;
}

View View::broadcast(const Ints& target) const {
  View result{buffer, offset, type, target, Ints(target.size(), 0)};
  const int64_t added = std::ssize(target) - rank();
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (dims[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

Ints View::order_for_reshape(const Ints& target) const {
  // Axes that merge or split must stay together. Such a run takes the place of its innermost axis.
  const Ints old_sizes = dense_strides(dims, row_major(rank()));
  const Ints new_sizes = dense_strides(target, row_major(std::ssize(target)));
  Ints run_of(dims.size(), 0);
  for (int64_t axis = 1; axis < rank(); ++axis) {
    run_of[axis] = run_of[axis - 1] + (contains(new_sizes, old_sizes[axis - 1]) ? 1 : 0);
  }
  Ints result = row_major(rank());
  for (const int64_t axis : order()) {
    if (dims[axis] == 1) continue;
    std::ranges::stable_partition(result,
                                  [&](int64_t other) { return run_of[other] != run_of[axis]; });
  }
  return result;
}

std::optional<View> View::reshaped(const Ints& target) const {
  View result{buffer, offset, type, target, Ints(target.size(), 1)};
  if (size() == 0) return result;
  // From the back, each new axis takes its factor from a run of old axes that merge.
  MergedAxis run;
  int64_t old_axis = rank();
  for (int64_t axis = std::ssize(target) - 1; axis >= 0; --axis) {
    while (run.size % target[axis] != 0) {
      --old_axis;
      if (dims[old_axis] == 1) continue;
      if (run.size == 1) run.stride = strides[old_axis];
      if (strides[old_axis] != run.size * run.stride) return std::nullopt;
      run.size *= dims[old_axis];
    }
    result.strides[axis] = run.stride;
    run = {run.size / target[axis], run.stride * target[axis]};
  }
  return result;
}

View swap_last_axes(const View& view, bool swap) {
  if (!swap || view.rank() < 2) return view;
  return view.transposed(with_innermost(row_major(view.rank()), {view.rank() - 2}));
}

Ints memory_order(const Ints& dims, const Ints& strides) {
  // Axes of size 1 and broadcast axes say nothing about the order, and keep their places.
  Ints places;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1 && strides[axis] != 0) places.push_back(axis);
  }
  Ints sorted = places;
  std::sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) {
    return std::pair(std::abs(strides[b]), a) < std::pair(std::abs(strides[a]), b);
  });
  Ints order = iota(0, std::ssize(dims));
  for (size_t index = 0; index < places.size(); ++index) {
    order[places[index]] = sorted[index];
  }
  return order;
}

Ints dense_strides(const Ints& dims, const Ints& order) {
  Ints strides(dims.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<int64_t>(dims[*axis], 1);
  }
  return strides;
}

Ints row_major(int64_t rank) { return iota(0, rank); }

Ints channels_last(int64_t rank) { return with_innermost(row_major(rank), {1}); }

Ints with_innermost(Ints order, const Ints& axes) {
  std::erase_if(order, [&](int64_t axis) { return contains(axes, axis); });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

Ints broadcast_dims(const Ints& a, const Ints& b) {
  if (a.size() < b.size()) return broadcast_dims(b, a);
  Ints result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    require(size == b[axis] || size == 1 || b[axis] == 1, "the shapes {} and {} do not broadcast",
            a, b);
    if (size == 1) size = b[axis];
  }
  return result;
}

}  // namespace decant
