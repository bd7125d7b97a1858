// The single-threaded inner loops, and the table that holds one instruction set's build of them.
//
// Strides count elements. No kernel reads or writes outside the extents that it is given.
#pragma once

#include <cstdint>

namespace decant::cpu {

// The rows of the register tile. Its columns are `Kernels::panel_width`.
inline constexpr int64_t kTileRows = 6;
// The depthwise kernel computes this many neighbouring outputs at once.
inline constexpr int64_t kDepthwiseRun = 7;
// Winograd's F(4x4, 3x3) makes a tile of 4x4 outputs from 6x6 products.
inline constexpr int64_t kWinogradTile = 4;
inline constexpr int64_t kWinogradPoints = 36;
// The input channels for which the Winograd kernel transforms weights at a time.
inline constexpr int64_t kWinogradDepth = 32;

// The distance between the matrices of two Winograd points. The extra cache line keeps the 36 of
// them from falling into the same sets of the cache.
constexpr int64_t winograd_point_stride(int64_t rows, int64_t columns) {
  return rows * columns + 16;
}

// Rows of consecutive numbers. A stride of 0 repeats one row.
template <typename T>
struct Strided {
  T* data = nullptr;
  int64_t stride = 0;

  T* row(int64_t index) const { return data + index * stride; }
  Strided from(int64_t first_row, int64_t first_column) const {
    return {data ? row(first_row) + first_column : nullptr, stride};
  }
  operator Strided<const T>() const { return {data, stride}; }
};
using Rows = Strided<float>;
using ConstRows = Strided<const float>;

struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;
};

enum class UnaryKind : uint8_t {
  identity,
  clamp,       // to [alpha, beta]
  leaky_relu,  // with the slope alpha
  elu,         // which tends to -alpha
  sigmoid,
  hard_sigmoid,
  swish,
  hard_swish,
  gelu_erf,
  gelu_tanh,
  tanh,
  erf,
  exp,
  sqrt,
  square,
  cube,
  abs,
  negative,
  floor,
  ceiling,
  round,     // ties to even
  truncate,  // NaN becomes 0
  snap,      // round(x) + zero_point, clamped to [alpha, beta]
  quantize,  // the same, but NaN becomes 0
  log,
  softplus,
  mish,
  last = mish,
};

// (function(x) + shift) * gain + offset. Adding -0 changes nothing, not even the sign of a zero.
struct Unary {
  bool has_affine_part() const { return shift != 0 || gain != 1 || offset != 0; }

  UnaryKind kind = UnaryKind::identity;
  float alpha = 0;
  float beta = 0;
  float zero_point = 0;
  float shift = -0.0f;
  float gain = 1;
  float offset = -0.0f;
};

enum class Binary : uint8_t { add, subtract, multiply, divide, maximum, minimum, prelu };

// One side of a binary operation.
struct Operand {
  ConstRows rows;
  bool repeats = false;  // each row is one number, which stands for all columns
};

enum class Reduction : uint8_t { sum, maximum, minimum };

// What the two sides of a product hold in each 32 bits: a float, or two 16-bit numbers that are
// neighbours along the depth. Everything that only moves them takes those for a float too.
enum class Arithmetic : uint8_t {
  f32,
  bf16,  // summed in f32
  i16,   // summed exactly, in 32 bits
};

// Panels of 8-bit or 4-bit codes, each of which stands for (code - zero point) * scale. The codes
// of two neighbouring rows lie together, the first in the low bits.
struct CompressedPanel {
  const uint8_t* codes = nullptr;
  int64_t bits = 8;
  // A row of `panel_width` numbers for each group of rows.
  ConstRows zero_points;
  ConstRows scales;
  int64_t group = 0;  // even
};

// What happens to a product on its way out of the registers, in this order. Each part is optional.
struct Epilogue {
  // These two are by column, and readable to the end of the last panel.
  const float* scale = nullptr;  // for i16, which needs it
  const float* bias = nullptr;
  ConstRows addend;  // may be the result itself
  Unary activation;
};

// c = epilogue(a * b). `b` is cut into panels of `panel_width` columns, each stored row by row,
// and `b.stride` leads from one panel to the next.
struct Product {
  ConstRows a;
  ConstRows b;
  Rows c;
  Extent extent;  // of c
  int64_t depth = 0;
  Arithmetic arithmetic = Arithmetic::f32;
  Epilogue epilogue;
  const float* upcoming = nullptr;  // the panel that the caller needs next, to be prefetched
};

struct Pair {
  int64_t y = 0;
  int64_t x = 0;
};

// A 3x3 convolution of stride 1 over channels-last images, for a range of its output tiles.
struct WinogradBlock {
  ConstRows input;  // a row per pixel
  Pair input_size;
  Pair padding;  // before the first row and column
  int64_t channels = 0;
  ConstRows weights;  // panels whose rows are ordered by channel, then by tap
  Rows output;        // a row per pixel
  Pair output_size;
  int64_t filters = 0;
  Epilogue epilogue;
  int64_t first_tile = 0;  // counted across the batch
  int64_t tiles = 0;
  const float* zeros = nullptr;  // one pixel of padding
  // Working memory: a matrix for each point.
  float* transformed_input = nullptr;    // tiles x kWinogradDepth, per block of channels
  float* transformed_weights = nullptr;  // kWinogradDepth x panel_width, for six points only
  float* products = nullptr;             // tiles x panel_width
};

// A depthwise convolution of one panel of channels.
struct DepthwiseBlock {
  // Image rows, already padded, of `panel_width` numbers per pixel. They are wide enough for a
  // multiple of `kDepthwiseRun` outputs.
  ConstRows plane;
  const float* weights = nullptr;  // taps x panel_width
  const float* bias = nullptr;     // panel_width
  Pair kernel;
  Pair strides;
  Pair dilations;
  Rows output;  // a row per pixel
  Pair output_size;
  int64_t channels = 0;
  Unary activation;
};

// Up to three nested loops around rows of `columns` consecutive numbers.
struct Box {
  const float* data = nullptr;
  int64_t sizes[3] = {1, 1, 1};
  int64_t strides[3] = {0, 0, 0};
  int64_t columns = 0;
};

// (x - mean) / (sqrt(variance + inner_epsilon) + outer_epsilon) * scale + shift along each row.
struct Normalization {
  float inner_epsilon = 0;
  float outer_epsilon = 0;
  const float* scale = nullptr;  // by column, optional
  const float* shift = nullptr;  // by column, optional
};

struct Kernels {
  const char* name;
  int64_t lanes;
  int64_t panel_width;
  bool has_fast_integers;  // i16 products are no slower than f32 ones

  void (*multiply)(const Product&);
  // c = a * transpose(b) + addend with neither side packed: for very few rows of `a`.
  void (*multiply_transposed)(const Product&);
  // Returns false if any output is not finite. Such a value spreads across its tile, so the
  // caller must then compute the convolution directly.
  bool (*winograd)(const WinogradBlock&);
  void (*depthwise)(const DepthwiseBlock&);

  // Rounds factor * in to 16 bits, in pairs along each row. An odd row ends in a zero.
  void (*narrow)(Arithmetic, float factor, ConstRows in, Rows out, Extent of_input);
  // Each turns an even number of a panel's rows into half as many rows of pairs: of bf16 numbers,
  // or of the codes that are the rows plus `offset`.
  void (*pair_as_bf16)(const float* panel, int64_t rows, float* out);
  void (*pair_as_codes)(const float* panel, int64_t rows, float offset, int64_t bits, uint8_t* out);
  // Writes rows of a panel, from an even one on, as f32 or, unscaled, as i16.
  void (*expand)(const CompressedPanel&, int64_t first_row, int64_t rows, Arithmetic, float* out);
  // Between bytes, signed or not, and the floats that equal them.
  void (*from_bytes)(Strided<const uint8_t> in, bool is_signed, Rows out, Extent);
  void (*to_bytes)(ConstRows in, Strided<uint8_t> out, Extent);

  // The output of these two may be an input.
  void (*unary)(const Unary&, ConstRows in, Rows out, Extent);
  void (*binary)(Binary, const Operand& left, const Operand& right, Rows out, Extent);
  void (*copy)(ConstRows in, Rows out, Extent);
  void (*transpose)(ConstRows in, Rows out, Extent of_input);

  // Each output row is a weighted sum of `taps` input rows. Rows of weight 0 are not read.
  void (*blend)(ConstRows in, const int64_t* sources, const float* weights, int64_t taps, Rows out,
                Extent);

  void (*normalize)(const Normalization&, ConstRows in, Rows out, Extent);
  // Sets the scores to minus infinity where `keep` is 0.
  void (*hide)(Strided<const uint8_t> keep, Rows scores, Extent);
  void (*softmax)(ConstRows in, Rows out, Extent);
  // Reduces each row to one number, or all rows of a box to one row, and scales the result.
  void (*reduce_rows)(Reduction, ConstRows in, Extent, float scale, float* out);
  void (*reduce_box)(Reduction, const Box&, float scale, float* out);
};

}  // namespace decant::cpu
