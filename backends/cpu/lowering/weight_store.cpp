#include "decant/backends/cpu/lowering/weight_store.h"

#include <algorithm>

namespace decant::cpu {
namespace {

// What one job reads, in numbers: it stays in the L2 cache until it is packed.
constexpr int64_t kChunk = 32 * 1024;

void read_floats(const Constant& constant, int64_t first, std::span<float> out) {
  constant.read(first * sizeof(float), std::as_writable_bytes(out));
}

// The factors of some columns; empty if there are none.
std::vector<float> scale_of(const WeightMatrix& matrix, Range columns) {
  if (matrix.scale.empty()) return {};
  return {matrix.scale.begin() + columns.begin, matrix.scale.begin() + columns.end};
}

}  // namespace

Tensor WeightStore::load(const Constant& constant) {
  const auto bytes = static_cast<int64_t>(constant.byte_size());
  // Shape inference reads small constants before the store is filled.
  if (constant.source()->resident() || bit_width(constant.type()) < 8 || bytes <= kChunk) {
    return constant.load();
  }
  Tensor tensor(constant.type(), constant.dims(),
                memory_->allocate(divide_up(bytes, sizeof(float))), memory_);
  constexpr int64_t kBytesPerJob = 16 * kChunk * sizeof(float);
  for (int64_t offset = 0; offset < bytes; offset += kBytesPerJob) {
    const auto part = tensor.bytes().subspan(offset, std::min(kBytesPerJob, bytes - offset));
    jobs_.emplace_back([=] { constant.read(offset, part); });
  }
  return tensor;
}

PackedWeights WeightStore::pack(const std::vector<WeightMatrix>& matrices) {
  const int64_t width = kernels_.panel_width;
  const WeightMatrix& first = matrices.front();
  Ints starts;
  int64_t columns = 0;
  for (const WeightMatrix& matrix : matrices) {
    starts.push_back(round_up(columns, width));
    columns = starts.back() + matrix.columns;
  }

  float* bias = memory_->allocate(round_up(columns, width));
  for (size_t index = 0; index < matrices.size(); ++index) {
    std::ranges::copy(matrices[index].bias, bias + starts[index]);
  }

  Rows unshared;
  Rows& panels = matrices.size() == 1 && first.scale.empty()
                     ? packed_[{first.constant.source(), first.first, first.depth, first.columns,
                                first.by_columns, first.taps}]
                     : unshared;
  if (!panels.data) {
    panels = {memory_->allocate(round_up(columns, width) * first.depth), first.depth * width};
    for (size_t index = 0; index < matrices.size(); ++index) {
      const Rows own = panels.from(starts[index] / width, 0);
      matrices[index].by_columns ? schedule_columns(matrices[index], own)
                                 : schedule_rows(matrices[index], own);
    }
  }
  return {panels, bias, first.depth, columns};
}

void WeightStore::schedule_columns(const WeightMatrix& matrix, Rows panels) {
  const int64_t width = kernels_.panel_width;
  const int64_t depth = matrix.depth;
  const int64_t step = std::max<int64_t>(1, kChunk / depth / width) * width;
  for (int64_t column = 0; column < matrix.columns; column += step) {
    const int64_t count = std::min(step, matrix.columns - column);
    jobs_.emplace_back(
        [=, &kernels = kernels_, scale = scale_of(matrix, {column, column + count})] {
          const Scratch scratch((count + width) * depth);
          const Rows columns{scratch.data() + width * depth, depth};
          read_floats(matrix.constant, matrix.first + column * depth,
                      {columns.data, columns.row(count)});
          if (!scale.empty()) {
            kernels.binary(Binary::multiply, {columns}, {{scale.data(), 1}, true}, columns,
                           {count, depth});
          }
          const int64_t channels = depth / matrix.taps;
          for (int64_t at = 0; at < count; at += width) {
            float* panel = panels.row((column + at) / width);
            pack_panels(kernels, {columns.data, 1, depth}, {0, depth},
                        {at, std::min(at + width, count)},
                        {matrix.taps == 1 ? panel : scratch.data(), 0});
            for (int64_t tap = 0; matrix.taps > 1 && tap < matrix.taps; ++tap) {
              kernels.copy({scratch.data() + tap * width, matrix.taps * width},
                           {panel + tap * channels * width, width}, {channels, width});
            }
          }
        });
  }
}

void WeightStore::schedule_rows(const WeightMatrix& matrix, Rows panels) {
  const int64_t columns = matrix.columns;
  const int64_t step = std::max<int64_t>(8, kChunk / columns);
  const auto scale = std::make_shared<std::vector<float>>(scale_of(matrix, {0, columns}));
  for (int64_t row = 0; row < matrix.depth; row += step) {
    const int64_t count = std::min(step, matrix.depth - row);
    jobs_.emplace_back([=, &kernels = kernels_] {
      const Scratch scratch(count * columns);
      const Rows rows{scratch.data(), columns};
      read_floats(matrix.constant, matrix.first + row * columns, {rows.data, rows.row(count)});
      if (!scale->empty()) {
        kernels.binary(Binary::multiply, {rows}, {{scale->data(), 0}}, rows, {count, columns});
      }
      pack_panels(kernels, {rows.data, columns, 1}, {0, count}, {0, columns},
                  panels.from(0, row * kernels.panel_width));
    });
  }
}

std::shared_ptr<const void> WeightStore::fill(ThreadPool& pool) {
  pool.for_each(std::ssize(jobs_), [&](int64_t job) { jobs_[job](); });
  jobs_.clear();
  return memory_;
}

}  // namespace decant::cpu
