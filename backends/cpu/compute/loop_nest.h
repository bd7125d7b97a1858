#pragma once

#include <vector>

#include "decant/backends/cpu/compute/machine.h"
#include "decant/ir/ints.h"

namespace decant::cpu {

// The offset of the element that comes `index`-th when the leading `count` axes are walked in
// row-major order.
int64_t leading_offset(const Ints& dims, const Ints& strides, int64_t count, int64_t index);

// The fewest loops that walk several strided arrays of one shape together, in the memory order of
// the first. There are at least two loops: the innermost pair forms a matrix.
class LoopNest {
 public:
  LoopNest(const Ints& dims, const std::vector<Ints>& strides);

  // A part of one of those matrices.
  struct Patch {
    int64_t matrix;
    int64_t row;
    int64_t column;
    Extent extent;
  };

  int64_t row_stride(size_t array) const { return strides_[array][dims_.size() - 2]; }
  int64_t column_stride(size_t array) const { return strides_[array].back(); }
  int64_t offset(size_t array, const Patch& patch) const;

  // Makes the rows run along the axis on which `array` is consecutive, if there is one.
  void take_rows_from(size_t array);

  // Covers all elements with patches that fit the L1 cache and have at most `widest` columns.
  void for_each_patch(ThreadPool& pool, int64_t widest,
                      FunctionRef<void(const Patch&)> visit) const;

  static constexpr int64_t kPatchSize = 2048;

 private:
  Ints dims_;
  std::vector<Ints> strides_;
};

// Copies array 1 of a nest to array 0. Elements have `size` bytes.
class StridedCopy {
 public:
  StridedCopy(const Ints& dims, const Ints& to_strides, const Ints& from_strides, size_t size);

  void run(const Machine& machine, const std::byte* from, std::byte* to) const;

 private:
  LoopNest nest_;
  int64_t size_;
};

}  // namespace decant::cpu
