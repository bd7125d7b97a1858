#include "decant/backends/cpu/compute/loop_nest.h"

#include <algorithm>
#include <cstring>

#include "decant/backends/cpu/system/memory.h"

#include "decant/backends/plugin/view.h"

namespace decant::cpu {
namespace {

template <size_t kSize>
void copy_each(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
               int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    std::memcpy(to + index * to_stride * kSize, from + index * from_stride * kSize, kSize);
  }
}

void copy_row(int64_t size, const uint8_t* from, int64_t from_stride, uint8_t* to,
              int64_t to_stride, int64_t count) {
  const auto copy = size == 1   ? copy_each<1>
                    : size == 2 ? copy_each<2>
                    : size == 4 ? copy_each<4>
                                : copy_each<8>;
  copy(from, from_stride, to, to_stride, count);
}

// By way of floats, for which there is a kernel.
void transpose_bytes(const Kernels& kernels, ConstBytes in, Bytes out, Extent of_input) {
  const auto [rows, columns] = of_input;
  const Scratch scratch(2 * rows * columns);
  const Rows before{scratch.data(), columns};
  const Rows after{before.row(rows), rows};
  kernels.from_bytes(in, false, before, of_input);
  kernels.transpose(before, after, of_input);
  kernels.to_bytes(after, out,
                   out.stride == rows ? Extent{1, rows * columns} : Extent{columns, rows});
}

}  // namespace

int64_t leading_offset(const Ints& dims, const Ints& strides, int64_t count, int64_t index) {
  int64_t offset = 0;
  for (int64_t axis = count - 1; axis >= 0 && index > 0; --axis) {
    offset += index % dims[axis] * strides[axis];
    index /= dims[axis];
  }
  return offset;
}

LoopNest::LoopNest(const Ints& dims, const std::vector<Ints>& strides) : strides_(strides.size()) {
  for (const int64_t axis : memory_order(dims, strides[0])) {
    if (dims[axis] == 1) continue;
    bool merges = !dims_.empty();
    for (size_t array = 0; merges && array < strides.size(); ++array) {
      merges = strides_[array].back() == strides[array][axis] * dims[axis];
    }
    if (!merges) dims_.push_back(1);
    dims_.back() *= dims[axis];
    for (size_t array = 0; array < strides.size(); ++array) {
      strides_[array].resize(dims_.size());
      strides_[array].back() = strides[array][axis];
    }
  }
  while (dims_.size() < 2) {
    for (Ints& own : strides_) {
      own.insert(own.begin(), dims_.empty() ? 1 : 0);
    }
    dims_.insert(dims_.begin(), 1);
  }
}

int64_t LoopNest::offset(size_t array, const Patch& patch) const {
  return leading_offset(dims_, strides_[array], std::ssize(dims_) - 2, patch.matrix) +
         patch.row * row_stride(array) + patch.column * column_stride(array);
}

void LoopNest::take_rows_from(size_t array) {
  const size_t rows = dims_.size() - 2;
  const size_t axis = std::ranges::find(strides_[array], 1) - strides_[array].begin();
  if (axis >= rows) return;
  std::swap(dims_[axis], dims_[rows]);
  for (Ints& own : strides_) {
    std::swap(own[axis], own[rows]);
  }
}

void LoopNest::for_each_patch(ThreadPool& pool, int64_t widest,
                              FunctionRef<void(const Patch&)> visit) const {
  const int64_t rows = dims_[dims_.size() - 2];
  const int64_t columns = dims_.back();
  const int64_t matrices = element_count(std::span(dims_).first(dims_.size() - 2));
  if (matrices * rows * columns == 0) return;
  const int64_t width = std::min(columns, widest);
  const int64_t height = std::min(rows, kPatchSize / width);
  const int64_t across = divide_up(columns, width);
  const int64_t down = divide_up(rows, height);
  pool.for_ranges(matrices * down * across, height * width, [&](Range patches) {
    for (int64_t index = patches.begin; index < patches.end; ++index) {
      const int64_t row = index / across % down * height;
      const int64_t column = index % across * width;
      visit({index / across / down,
             row,
             column,
             {std::min(height, rows - row), std::min(width, columns - column)}});
    }
  });
}

StridedCopy::StridedCopy(const Ints& dims, const Ints& to_strides, const Ints& from_strides,
                         size_t size)
    : nest_(dims, {to_strides, from_strides}), size_(static_cast<int64_t>(size)) {
  nest_.take_rows_from(1);
}

void StridedCopy::run(const Machine& machine, const std::byte* from, std::byte* to) const {
  constexpr int64_t kTransposedWidth = 32;
  const bool writes_rows = nest_.column_stride(0) == 1;
  const bool copies_rows = writes_rows && nest_.column_stride(1) == 1;
  const bool transposes = writes_rows && !copies_rows && nest_.row_stride(1) == 1 &&
                          (size_ == sizeof(float) || size_ == 1);
  const int64_t widest = transposes ? kTransposedWidth : LoopNest::kPatchSize;
  nest_.for_each_patch(machine.pool, widest, [&](const LoopNest::Patch& patch) {
    const Kernels& kernels = machine.kernels;
    const auto* source = reinterpret_cast<const uint8_t*>(from) + nest_.offset(1, patch) * size_;
    auto* target = reinterpret_cast<uint8_t*>(to) + nest_.offset(0, patch) * size_;
    const auto [rows, columns] = patch.extent;
    if (copies_rows) {
      return kernels.copy_bytes({source, nest_.row_stride(1) * size_},
                                {target, nest_.row_stride(0) * size_}, {rows, columns * size_});
    }
    if (transposes && size_ == 1) {
      return transpose_bytes(kernels, {source, nest_.column_stride(1)},
                             {target, nest_.row_stride(0)}, {columns, rows});
    }
    if (transposes) {
      return kernels.transpose({reinterpret_cast<const float*>(source), nest_.column_stride(1)},
                               {reinterpret_cast<float*>(target), nest_.row_stride(0)},
                               {columns, rows});
    }
    for (int64_t row = 0; row < rows; ++row) {
      copy_row(size_, source + row * nest_.row_stride(1) * size_, nest_.column_stride(1),
               target + row * nest_.row_stride(0) * size_, nest_.column_stride(0), columns);
    }
  });
}

}  // namespace decant::cpu
