#include "decant/ir/strided.h"

#include <algorithm>

namespace decant {
namespace {

/// Rows that start at neighbouring elements of the source, and so share its cache lines.
struct Rows {
  int64_t count;
  int64_t length;
  int64_t source_stride;  ///< Within a row.
  int64_t target_stride;  ///< From row to row.
};

constexpr int64_t rows_at_once = 16;

template <class Word>
void gather_words(const Tensor& from, int64_t start, const Tensor& to, int64_t position,
                  const Rows& rows) {
  const Word* source = from.data<Word>() + start;
  Word* target = to.data<Word>() + position;
  for (int64_t first = 0; first < rows.length; first += rows_at_once) {
    const int64_t end = std::min(first + rows_at_once, rows.length);
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t i = first; i < end; ++i) {
        target[row * rows.target_stride + i] = source[row + i * rows.source_stride];
      }
    }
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

  Ints index(outer_rank);
  if (row_stride == 1) {
    for (int64_t position = 0; position < result.size(); position += row) {
      copy_elements(source, start + offset_of(index, strides), result, position, row);
      advance(index, dims);
    }
    return result;
  }

  // Along the axis on which the source is dense, if there is one, each step takes several rows.
  const Ints target_strides = strides_of(dims);
  int64_t dense = outer_rank - 1;
  while (dense >= 0 && (strides[dense] != 1 || dims[dense] == 1)) {
    --dense;
  }
  Ints counts = dims;
  Ints source_steps = strides;
  Ints target_steps = target_strides;
  if (dense >= 0) {
    counts[dense] = (dims[dense] + rows_at_once - 1) / rows_at_once;
    source_steps[dense] *= rows_at_once;
    target_steps[dense] *= rows_at_once;
  }
  const GatherRow gather_rows = row_gatherer(source.type());
  do {
    Rows rows{1, row, row_stride, 0};
    if (dense >= 0) {
      rows.count = std::min(rows_at_once, dims[dense] - index[dense] * rows_at_once);
      rows.target_stride = target_strides[dense];
    }
    gather_rows(source, start + offset_of(index, source_steps), result,
                offset_of(index, target_steps), rows);
  } while (advance(index, counts));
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
