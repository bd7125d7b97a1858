#include "decant/backends/cpu/compute/product.h"

#include <algorithm>

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// A slice of a panel this deep stays in the L1 cache, or with wider panels near it.
constexpr int64_t kMostDepth = 384;
// A block of the left side with this many numbers stays in the L2 cache.
constexpr int64_t kMostLeftBlock = int64_t{80} << 10;
constexpr int64_t kMostColumns = 1024;
// With fewer rows than this, a block cannot hide the time that its weights take to arrive.
constexpr int64_t kLeastRows = 48;
constexpr int64_t kSmallWeights = int64_t{32} << 10;

constexpr double kLeastParallelFlops = 1e5;
constexpr double kFlopsPerTask = 2e6;
constexpr int64_t kMostTasksPerThread = 8;

// With a single tile of rows nothing is used twice, and weights are best read in one sweep.
int64_t depth_blocks(int64_t rows, int64_t depth) {
  return rows <= kTileRows ? 1 : std::max<int64_t>(1, divide_up(depth, kMostDepth));
}

}  // namespace

void pack_panels(const Kernels& kernels, const Matrix& matrix, Range rows, Range columns,
                 Rows panels) {
  const int64_t width = kernels.panel_width;
  for (int64_t column = columns.begin; column < columns.end; column += width) {
    const int64_t count = std::min(width, columns.end - column);
    const Rows panel{panels.row((column - columns.begin) / width), width};
    const float* corner =
        matrix.data + rows.begin * matrix.row_stride + column * matrix.column_stride;
    if (count < width) std::fill_n(panel.data, rows.size() * width, 0.0f);
    if (matrix.column_stride == 1) {
      kernels.copy({corner, matrix.row_stride}, panel, {rows.size(), count});
    } else {
      kernels.transpose({corner, matrix.column_stride}, panel, {count, rows.size()});
    }
  }
}

Epilogue epilogue_from(const Epilogue& whole, int64_t row, int64_t column) {
  return {whole.bias ? whole.bias + column : nullptr, whole.addend.from(row, column),
          whole.activation};
}

void multiply_block(const Kernels& kernels, const Multiplication& product, const Block& block) {
  const auto& [rows, columns, next_columns] = block;
  const int64_t width = kernels.panel_width;
  const int64_t slices = depth_blocks(rows.size(), product.depth);
  const int64_t deepest = round_up(divide_up(product.depth, slices), 16) + 16;
  const Scratch left(product.left.gather ? rows.size() * deepest : 0);
  const Scratch right(product.right.gather ? round_up(columns.size(), width) * deepest : 0);
  const auto stored_panels = [&](int64_t column, int64_t depth) {
    return product.right.stored.from(column / width, depth * width);
  };

  Product part{.c = product.result.from(rows.begin, columns.begin),
               .extent = {rows.size(), columns.size()},
               .epilogue = epilogue_from(product.epilogue, rows.begin, columns.begin)};
  for (int64_t slice = 0; slice < slices; ++slice) {
    const Range depth = share(product.depth, slices, slice, 16);
    const bool last = slice + 1 == slices;
    part.depth = depth.size();
    part.a = product.left.stored.from(rows.begin, depth.begin);
    part.b = stored_panels(columns.begin, depth.begin);
    if (product.left.gather) {
      part.a = {left.data(), deepest};
      (*product.left.gather)(rows, depth, {left.data(), deepest});
    }
    if (product.right.gather) {
      part.b = {right.data(), depth.size() * width};
      (*product.right.gather)(columns, depth, {right.data(), part.b.stride});
    }
    part.upcoming = !last                     ? stored_panels(columns.begin, depth.end).data
                    : next_columns.size() > 0 ? stored_panels(next_columns.begin, 0).data
                                              : nullptr;
    part.epilogue.activation = last ? product.epilogue.activation : Unary{};
    kernels.multiply(part);
    part.epilogue = {.addend = part.c};
  }
}

int64_t task_count(const Machine& machine, double flops) {
  const int64_t threads = machine.pool.threads();
  if (threads == 1 || flops < kLeastParallelFlops) return 1;
  const double per_thread = flops / threads / kFlopsPerTask;
  return threads * static_cast<int64_t>(std::clamp<double>(per_thread, 1, kMostTasksPerThread));
}

void for_each_block(const Machine& machine, const ProductSize& size,
                    FunctionRef<void(int64_t, const Block&)> compute) {
  if (size.batch == 0 || size.rows == 0 || size.columns == 0) return;
  const int64_t threads = machine.pool.threads();
  const int64_t width = machine.kernels.panel_width;
  const int64_t panels = divide_up(size.columns, width);
  const int64_t tiles = divide_up(size.rows, kTileRows);
  // Few rows make a product wait for its weights, which takes as long as a full tile would.
  const double work = size.flops() * std::max<int64_t>(size.rows, kTileRows) / size.rows;
  const int64_t wanted = divide_up(task_count(machine, work), size.batch);

  const int64_t depth = divide_up(size.depth, depth_blocks(size.rows, size.depth));
  int64_t row_blocks =
      divide_up(size.rows, kMostLeftBlock / std::clamp<int64_t>(depth, 64, kMostDepth));
  int64_t column_blocks = 1;
  // Threads share the smaller side and split the larger, so that each reads the least.
  const bool splits_rows = size.rows > size.columns || size.rows >= 2 * threads * kLeastRows * 2;
  if (splits_rows) {
    const bool small_weights = size.depth * size.columns <= kSmallWeights;
    const int64_t most = small_weights ? tiles : std::max(threads, size.rows / kLeastRows);
    row_blocks = std::max(row_blocks, std::min(wanted, most / threads * threads));
    if (row_blocks > 1 && size.batch == 1) row_blocks = round_up(row_blocks, threads);
    row_blocks = std::min(row_blocks, tiles);
  }
  if (!splits_rows || row_blocks < std::min(wanted, threads)) {
    column_blocks = size.gathers_left ? std::min(wanted, threads) : divide_up(wanted, row_blocks);
    column_blocks = std::max(column_blocks, divide_up(size.columns, kMostColumns));
    if (column_blocks > 1 && size.batch == 1) column_blocks = round_up(column_blocks, threads);
    column_blocks = std::min(column_blocks, panels);
  }
  if (!splits_rows && row_blocks * column_blocks < std::min(wanted, threads)) {
    row_blocks = std::min(tiles, divide_up(threads, column_blocks));
  }

  const int64_t blocks = row_blocks * column_blocks;
  machine.pool.for_each(size.batch * blocks, [&](int64_t task) {
    const int64_t row_block = task % row_blocks;
    const int64_t column_block = task % blocks / row_blocks;
    Block block{share(size.rows, row_blocks, row_block, kTileRows),
                share(size.columns, column_blocks, column_block, width)};
    if (row_block + 1 == row_blocks && column_block + 1 < column_blocks) {
      block.next_columns = share(size.columns, column_blocks, column_block + 1, width);
    }
    compute(task / blocks, block);
  });
}

}  // namespace decant::cpu
