#include "decant/backends/cpu/compute/product.h"

#include <algorithm>

#include "decant/backends/cpu/system/memory.h"

namespace decant::cpu {
namespace {

// A slice of a panel this deep stays in the L1 cache, or with wider panels near it.
constexpr int64_t kMostDepth = 768;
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
int64_t depth_slices(const Multiplication& product, int64_t rows) {
  if (rows <= kTileRows) return 1;
  return std::max<int64_t>(1, divide_up(product.depth, kMostDepth));
}

// Makes the right side a panel at a time, and uses each while it is in the nearest cache.
void multiply_gathered(const Kernels& kernels, const Product& whole, const Factor::Gather& gather,
                       Range columns, Range depth) {
  const int64_t width = kernels.panel_width;
  const Scratch panel(round_up(depth.size(), 2) * width);
  Product part = whole;
  part.b = {panel.data(), 0};
  for (int64_t at = 0; at < columns.size(); at += width) {
    part.extent.columns = std::min(width, columns.size() - at);
    part.c = whole.c.from(0, at);
    part.epilogue = epilogue_from(whole.epilogue, 0, at);
    part.upcoming = panel.data();
    gather({columns.begin + at, columns.begin + at + part.extent.columns}, depth,
           {panel.data(), 0});
    kernels.multiply(part);
  }
}

void project_few_rows(const Kernels& kernels, const Projection& projection, const Block& block) {
  const PackedWeights& weights = projection.weights;
  const int64_t row = block.rows.begin;
  for (int64_t column = block.columns.begin; column < block.columns.end;
       column += kernels.panel_width) {
    kernels.multiply_compressed(
        {.a = projection.left.stored.from(row, 0),
         .c = projection.result.from(row, column),
         .extent = {block.rows.size(), std::min(kernels.panel_width, block.columns.end - column)},
         .depth = weights.depth,
         .epilogue =
             epilogue_from({weights.bias, projection.addend, projection.activation}, row, column)},
        weights.compressed_panel(column, kernels.panel_width));
  }
}

// The blocks of one result, down and across.
struct Grid {
  int64_t rows;
  int64_t columns;
};

// Threads take rows of their own wherever there are enough. Each then reads what it wrote itself
// in the step before, which is worth more than reading only a part of the weights.
Grid choose_grid(const Machine& machine, const ProductSize& size) {
  const int64_t panels = divide_up(size.columns, machine.kernels.panel_width);
  // Few rows make a product wait for its weights, which takes as long as a full tile would.
  const double work = size.flops() * std::max(size.rows, kTileRows) / size.rows;
  const int64_t wanted = divide_up(task_count(machine, work), size.batch);
  const int64_t threads = std::min<int64_t>(machine.pool.threads(), wanted);

  const bool small_weights = size.depth * size.columns <= kSmallWeights;
  const int64_t most_row_blocks =
      std::max<int64_t>(1, size.rows / (small_weights ? 2 * kTileRows : kLeastRows));
  int64_t down = std::min(threads, std::max(most_row_blocks, divide_up(threads, panels)));
  while (threads % down != 0) {
    --down;
  }

  const int64_t depth = std::clamp<int64_t>(size.depth, 64, kMostDepth);
  Grid grid{round_up(divide_up(size.rows * depth, kMostLeftBlock), down), threads / down};
  // Further blocks let a thread that is done early help the others.
  if (small_weights || size.gathers_left) {
    const int64_t most = size.gathers_right ? size.rows / (4 * kLeastRows) : most_row_blocks;
    grid.rows = std::max(grid.rows, std::min(wanted / grid.columns, most) / down * down);
  } else {
    grid.columns *= std::max<int64_t>(1, wanted / (grid.rows * grid.columns));
  }
  grid.columns *= divide_up(size.columns, grid.columns * kMostColumns);
  return {std::min(grid.rows, divide_up(size.rows, kTileRows)), std::min(grid.columns, panels)};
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
  const int64_t slices = depth_slices(product, rows.size());
  const int64_t deepest = gathered_stride(divide_up(product.depth, slices));
  const Scratch left(product.left.gather ? rows.size() * deepest : 0);

  const auto stored_panels = [&](int64_t column, int64_t depth) {
    return product.right.stored.from(column / width, depth * width);
  };

  Product part{.c = product.result.from(rows.begin, columns.begin),
               .extent = {rows.size(), columns.size()},
               .arithmetic = product.arithmetic,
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

    part.upcoming = !last                     ? stored_panels(columns.begin, depth.end).data
                    : next_columns.size() > 0 ? stored_panels(next_columns.begin, 0).data
                                              : nullptr;
    part.epilogue.activation = last ? product.epilogue.activation : Unary{};
    if (product.right.gather) {
      multiply_gathered(kernels, part, *product.right.gather, columns, depth);
    } else {
      kernels.multiply(part);
    }
    part.epilogue = {.addend = part.c};
  }
}

int64_t PackedWeights::panel_bytes(int64_t panel_width) const {
  const int64_t bits = compressed.group != 0           ? compressed.bits
                       : arithmetic == Arithmetic::f32 ? 32
                                                       : 16;
  return (bits == 32 ? depth : round_up(depth, 2)) * panel_width * bits / 8;
}

CompressedPanel PackedWeights::compressed_panel(int64_t column, int64_t panel_width) const {
  CompressedPanel panel = compressed;
  panel.codes += column / panel_width * panel_bytes(panel_width);
  panel.parameters += column * 2 * divide_up(depth, panel.group);
  return panel;
}

std::string_view PackedWeights::form() const {
  if (arithmetic == Arithmetic::bf16) return "bf16";
  return compressed.codes ? "compressed" : "";
}

void project_block(const Kernels& kernels, const Projection& projection, const Block& block) {
  const PackedWeights& weights = projection.weights;
  if (weights.compressed.codes && block.rows.size() <= kFewRows && !projection.left.gather) {
    return project_few_rows(kernels, projection, block);
  }
  const auto narrow_rows = [&](Range rows, Range units, Rows out) {
    const Range depth{2 * units.begin, std::min(2 * units.end, weights.depth)};
    const Scratch scratch(projection.left.gather ? kLeastRows * depth.size() : 0);
    for (int64_t row = rows.begin; row < rows.end; row += kLeastRows) {
      const Range part{row, std::min(rows.end, row + kLeastRows)};
      ConstRows floats = projection.left.stored.from(row, depth.begin);
      if (projection.left.gather) {
        floats = {scratch.data(), depth.size()};
        (*projection.left.gather)(part, depth, {scratch.data(), depth.size()});
      }
      kernels.narrow(floats, out.from(row - rows.begin, 0), {part.size(), depth.size()});
    }
  };
  const auto expand_panel = [&](Range columns, Range depth, Rows out) {
    kernels.expand(weights.compressed_panel(columns.begin, kernels.panel_width), depth.begin,
                   depth.size(), out.data);
  };
  const Factor::Gather narrow = narrow_rows;
  const Factor::Gather expand = expand_panel;
  const bool narrows = weights.arithmetic == Arithmetic::bf16 && !projection.left_is_narrow;
  multiply_block(kernels,
                 {.left = narrows ? Factor{.gather = &narrow} : projection.left,
                  .right = {weights.panels, weights.compressed.codes ? &expand : nullptr},
                  .result = projection.result,
                  .depth = weights.units(),
                  .arithmetic = weights.arithmetic,
                  .epilogue = {weights.bias, projection.addend, projection.activation}},
                 block);
}

void project(const Machine& machine, const Projection& projection, int64_t rows) {
  const PackedWeights& weights = projection.weights;
  const ProductSize size{.rows = rows,
                         .columns = weights.columns,
                         .depth = weights.units(),
                         .gathers_left = weights.arithmetic == Arithmetic::bf16,
                         .gathers_right = weights.compressed.codes != nullptr};
  for_each_block(machine, size, [&](int64_t, const Block& block) {
    project_block(machine.kernels, projection, block);
  });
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
  const int64_t width = machine.kernels.panel_width;
  const Grid grid = choose_grid(machine, size);
  // Whole tiles are the more efficient, but a thread's only block should be an even share.
  const int64_t row_unit = grid.rows <= machine.pool.threads() ? 1 : kTileRows;
  const int64_t blocks = grid.rows * grid.columns;
  machine.pool.for_each(size.batch * blocks, [&](int64_t task) {
    const int64_t column_block = task % grid.columns;
    Block block{share(size.rows, grid.rows, task % blocks / grid.columns, row_unit),
                share(size.columns, grid.columns, column_block, width)};
    if (column_block + 1 < grid.columns) {
      block.next_columns = share(size.columns, grid.columns, column_block + 1, width);
    }
    compute(task / blocks, block);
  });
}

}  // namespace decant::cpu
