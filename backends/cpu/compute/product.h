// Matrix products: how they are cut for the caches and shared between threads.
#pragma once

#include <string_view>

#include "decant/backends/cpu/compute/machine.h"

namespace decant::cpu {

// The right side of a product in the kernels' form, with the bias that follows it.
struct PackedWeights {
  int64_t depth = 0;
  int64_t columns = 0;
  const float* bias = nullptr;
  // They are kept in one of these two. `compressed` is the first panel; the codes and the
  // parameters of the next follow its own.
  ConstRows panels;
  CompressedPanel compressed;

  Arithmetic arithmetic = Arithmetic::f32;

  // The bytes of one panel.
  int64_t panel_bytes(int64_t panel_width) const;
  CompressedPanel compressed_panel(int64_t column, int64_t panel_width) const;
  // The depth in units of 32 bits.
  int64_t units() const { return arithmetic == Arithmetic::f32 ? depth : divide_up(depth, 2); }
  // For profiles: empty for plain f32.
  std::string_view form() const;
  double bytes() const { return static_cast<double>(panel_bytes(1) * columns); }
};

// A matrix in memory, either way round: one of its strides is 1.
struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// Writes a block of `matrix` as panels, with zeros after its last column.
void pack_panels(const Kernels& kernels, const Matrix& matrix, Range rows, Range columns,
                 Rows panels);

// One side of a product. It either lies in memory as the kernel reads it, or is made block by
// block: rows of the left side, or panels of the right side, for a range of the depth.
struct Factor {
  using Gather = FunctionRef<void(Range outer, Range depth, Rows out)>;

  ConstRows stored;
  const Gather* gather = nullptr;
};

struct Multiplication {
  Factor left;
  Factor right;
  Rows result;
  int64_t depth = 0;
  Arithmetic arithmetic = Arithmetic::f32;
  Epilogue epilogue;
};

// A part of a product's result. Its columns start at a panel.
struct Block {
  Range rows;
  Range columns;
  Range next_columns;  // those that this thread will probably turn to; may be empty
};

// Computes one block on the calling thread.
void multiply_block(const Kernels& kernels, const Multiplication& product, const Block& block);

// The distance between gathered rows: whole cache lines, and no power of two.
constexpr int64_t gathered_stride(int64_t units) { return round_up(units, 16) + 16; }

// A product of f32 rows with weights in any of their forms.
struct Projection {
  Factor left;
  const PackedWeights& weights;
  Rows result;
  ConstRows addend;
  Unary activation;
  bool left_is_narrow = false;  // it holds the pairs that bf16 weights want already
};

void project_block(const Kernels& kernels, const Projection& projection, const Block& block);
void project(const Machine& machine, const Projection& projection, int64_t rows);

struct ProductSize {
  int64_t batch = 1;  // independent products of this size
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  bool gathers_left = false;   // so that each split of the columns repeats work
  bool gathers_right = false;  // and each split of the rows

  double flops() const { return 2.0 * batch * rows * columns * depth; }
};

// Covers the results with blocks, and shares those between the threads.
void for_each_block(const Machine& machine, const ProductSize& size,
                    FunctionRef<void(int64_t batch_index, const Block&)> compute);

// How many tasks to make of this much arithmetic: 1, or a multiple of the threads.
int64_t task_count(const Machine& machine, double flops);

// The epilogue of the part of a result that starts at the given place.
Epilogue epilogue_from(const Epilogue& whole, int64_t row, int64_t column);

}  // namespace decant::cpu
