#include "decant/ir/ints.h"

#include <algorithm>
#include <numeric>

#include "decant/ir/error.h"

namespace decant {

int64_t element_count(std::span<const int64_t> dims) {
  // Leaves room to turn any count, and any stride, into bits or bytes.
  constexpr int64_t limit = int64_t{1} << 56;
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : dims) {
    empty |= size == 0;
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    if (size < 0 || overflows || count > limit) {
      fail("no tensor can have the shape {}", Ints(dims.begin(), dims.end()));
    }
  }
  return empty ? 0 : count;
}

Ints iota(int64_t begin, int64_t end) {
  Ints numbers(std::max<int64_t>(end - begin, 0));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} does not exist in a tensor of rank {}", axis,
          rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "axis {} is given twice", *axis);
  }
  return axes;
}

bool contains(const Ints& list, int64_t number) {
  return std::ranges::find(list, number) != list.end();
}

}  // namespace decant
