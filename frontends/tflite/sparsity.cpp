#include "decant/frontends/tflite/sparsity.h"

#include <algorithm>

#include "decant/ir/strided.h"

namespace decant::tflite {
namespace {

/// Pruning leaves a few percent at least; a file that claims less would only exhaust memory.
constexpr int64_t max_growth = 1 << 12;

void check(bool is_sound) { require(is_sound, "the layout of a sparse tensor is damaged"); }

Ints index_list(schema::IndexList kind, const void* list) {
  check(list != nullptr);
  switch (kind) {
    case schema::IndexList::Int32List:
      return ints_of(static_cast<const schema::Int32List*>(list)->values());
    case schema::IndexList::Uint16List:
      return ints_of(static_cast<const schema::Uint16List*>(list)->values());
    case schema::IndexList::Uint8List:
      return ints_of(static_cast<const schema::Uint8List*>(list)->values());
    default:
      fail("a sparse tensor has indices of an unknown type");
  }
}

/// From the offsets of one level's entries to those of the next level's.
Ints descend(const Ints& offsets, const schema::Level& level, int64_t size, int64_t stride) {
  Ints next;
  if (!level.is_sparse()) {
    for (const int64_t offset : offsets) {
      for (int64_t position = 0; position < size; ++position) {
        next.push_back(offset + position * stride);
      }
    }
    return next;
  }
  const Ints segments = index_list(level.segments_type(), level.segments());
  const Ints indices = index_list(level.indices_type(), level.indices());
  check(segments.size() == offsets.size() + 1 && std::ranges::is_sorted(segments) &&
        segments.front() >= 0 && segments.back() <= std::ssize(indices));
  for (size_t parent = 0; parent < offsets.size(); ++parent) {
    for (int64_t i = segments[parent]; i < segments[parent + 1]; ++i) {
      check(indices[i] >= 0 && indices[i] < size && std::ssize(next) < size * std::ssize(offsets));
      next.push_back(offsets[parent] + indices[i] * stride);
    }
  }
  return next;
}

}  // namespace

Tensor densified(const Tensor& stored, const Ints& dims, const schema::Sparsity& sparsity) {
  const Ints blocked_axes = normalize_axes(ints_of(sparsity.blocked_axes()), std::ssize(dims));
  const Ints order =
      normalize_axes(ints_of(sparsity.axis_order()), dims.size() + blocked_axes.size());
  const std::vector<const schema::Level*> levels = listed(sparsity.levels());
  check(order.size() == dims.size() + blocked_axes.size() && levels.size() == order.size() &&
        element_count(dims) / max_growth <= stored.size());

  Ints sizes = dims;
  Ints strides = strides_of(dims);
  for (const int64_t axis : blocked_axes) {
    const int64_t block =
        levels[std::ranges::find(order, std::ssize(sizes)) - order.begin()]->size();
    check(block > 0 && dims[axis] % block == 0);
    sizes.push_back(block);
    strides.push_back(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  Ints offsets{0};
  for (size_t depth = 0; depth < levels.size(); ++depth) {
    offsets = descend(offsets, *levels[depth], sizes[order[depth]], strides[order[depth]]);
  }
  check(std::ssize(offsets) == stored.size());
  Tensor dense = Tensor::zeros(stored.type(), dims);
  for (int64_t i = 0; i < stored.size(); ++i) {
    copy_elements(stored, i, dense, offsets[i]);
  }
  return dense;
}

}  // namespace decant::tflite
