#include "decant/ir/strided.h"

#include <algorithm>

namespace decant {
namespace {

template <class Word>
void gather_words(const Tensor& from, int64_t start, int64_t stride, const Tensor& to,
                  int64_t position, int64_t count) {
  const Word* source = from.data<Word>() + start;
  Word* target = to.data<Word>() + position;
  for (int64_t i = 0; i < count; ++i) {
    target[i] = source[i * stride];
  }
}

using GatherRow = decltype(&gather_words<uint8_t>);

GatherRow row_gatherer(ElementType type) {
  if (type == ElementType::string) return gather_words<std::string>;
  if (is_object(type)) return gather_words<Tensor>;
  switch (element_size(type)) {
    case 1:
      return gather_words<uint8_t>;
    case 2:
      return gather_words<uint16_t>;
    case 4:
      return gather_words<uint32_t>;
    default:
      return gather_words<uint64_t>;
  }
}

}  // namespace

Ints strides_of(const Ints& dims) {
  Ints strides(dims.size(), 1);
  for (int64_t axis = std::ssize(dims) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * dims[axis];
  }
  return strides;
}

Ints broadcast_strides(const Ints& dims, int64_t rank) {
  Ints strides = strides_of(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - std::ssize(dims), 0);
  return strides;
}

bool advance(Ints& index, const Ints& dims) {
  for (int64_t axis = std::ssize(index) - 1; axis >= 0; --axis) {
    if (++index[axis] < dims[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t offset_of(const Ints& index, const Ints& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    offset += index[axis] * strides[axis];
  }
  return offset;
}

Tensor gather_strided(const Tensor& source, const Ints& dims, const Ints& strides, int64_t start) {
  Tensor result(source.type(), dims);
  if (result.size() == 0) return result;

  // The row is the longest run of last axes that one stride walks.
  int64_t outer_rank = std::ssize(dims);
  int64_t row = 1;
  int64_t row_stride = 1;
  for (; outer_rank > 0; --outer_rank) {
    const int64_t axis = outer_rank - 1;
    if (row == 1) row_stride = strides[axis];
    if (dims[axis] != 1 && strides[axis] != row * row_stride) break;
    row *= dims[axis];
  }

  const GatherRow gather_row = row_gatherer(source.type());
  Ints index(outer_rank);
  for (int64_t position = 0; position < result.size(); position += row) {
    const int64_t first = start + offset_of(index, strides);
    if (row_stride == 1) {
      copy_elements(source, first, result, position, row);
    } else {
      gather_row(source, first, row_stride, result, position, row);
    }
    advance(index, dims);
  }
  return result;
}

Tensor broadcast_to(const Tensor& source, const Ints& dims) {
  if (source.size() == element_count(dims)) return source.reshaped(dims);
  return gather_strided(source, dims, broadcast_strides(source.dims(), std::ssize(dims)));
}

Tensor transposed(const Tensor& source, const Ints& order) {
  if (std::ranges::is_sorted(order)) return source;
  const Ints own_strides = strides_of(source.dims());
  Ints dims;
  Ints strides;
  for (const int64_t axis : order) {
    dims.push_back(source.dims()[axis]);
    strides.push_back(own_strides[axis]);
  }
  return gather_strided(source, dims, strides);
}

AroundAxis::AroundAxis(const Ints& dims, int64_t axis) {
  axis = normalize_axis(axis, std::ssize(dims));
  outer = element_count(std::span(dims).first(axis));
  length = dims[axis];
  inner = element_count(std::span(dims).subspan(axis + 1));
}

}  // namespace decant
