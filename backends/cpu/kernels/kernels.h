// The single-threaded inner loops, and the table that holds one instruction set's build of them.
//
// Strides count elements. No kernel reads or writes outside the extents that it is given.
#pragma once

#include <cstdint>

namespace decant::cpu {

// The rows of the register tile. Its columns are `Kernels::panel_width`.
inline constexpr int64_t kTileRows = 6;
// Up to this many rows, it does not pay to store expanded weights.
inline constexpr int64_t kFewRows = 3;
// The bytes in a unit of a product of integers.
inline constexpr int64_t kQuad = 4;
inline constexpr int64_t kByteValues = 256;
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
using Bytes = Strided<uint8_t>;
using ConstBytes = Strided<const uint8_t>;

inline Bytes bytes_of(Rows rows) {
  return {reinterpret_cast<uint8_t*>(rows.data), rows.stride * int64_t{sizeof(float)}};
}
inline ConstBytes bytes_of(ConstRows rows) {
  return {reinterpret_cast<const uint8_t*>(rows.data), rows.stride * int64_t{sizeof(float)}};
}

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
  sine,
  cosine,
  last = cosine,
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

// What the two sides of a product hold in each unit of 32 bits: a float, or two bf16 numbers that
// are neighbours along the depth. Whatever only moves units takes them for floats.
enum class Arithmetic : uint8_t { f32, bf16 };

// A panel of 8-bit or 4-bit codes, each of which stands for (code - zero point) * scale. The codes
// of two neighbouring rows lie together, the first in the low bits.
struct CompressedPanel {
  const uint8_t* codes = nullptr;
  int64_t bits = 8;
  // For each group of rows, `panel_width` zero points and then as many scales.
  const float* parameters = nullptr;
  int64_t group = 0;  // even
};

// What happens to a product on its way out of the registers, in this order. Each part is optional.
struct Epilogue {
  const float* bias = nullptr;  // by column, and readable to the end of the last panel
  ConstRows addend;             // may be the result itself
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
  int64_t upcoming_parts = 1;       // this many products share that work, each from its own start
};

// round(clamp(x, low, high)) * scale + bias: a value that is quantized, and at once used again.
struct Requantization {
  float low = 0;
  float high = 0;
  const float* scale = nullptr;
  const float* bias = nullptr;
};

// How a product's results become bytes: through the requantizations, plus the addend's bytes times
// their step, clamped to [low, high], rounded, and plus the zero point.
struct Quantization {
  const Requantization* requantizations = nullptr;
  int64_t count = 0;
  float addend_step = 0;
  float low = 0;
  float high = 0;
  int32_t zero_point = 0;
};

// (byte - zero point) * gate * scale + bias, with the last three by column.
struct ByteScaling {
  float zero_point = 0;
  // These two are readable to the end of the last panel.
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* gate = nullptr;  // optional
};

// What each signed byte on the right of a product stands for: (byte - zero point) * step. The
// arrays are by column, and readable to the end of the last panel.
struct ByteColumns {
  const float* steps = nullptr;
  const int32_t* zero_points = nullptr;  // null if all are 0
  const int32_t* sums = nullptr;         // of the bytes less their zero point
};

// A product whose units hold four bytes, unsigned on the left. Its sums are exact.
struct ByteProduct {
  Product product;
  int64_t bytes_per_row = 0;
  float left_step = 1;
  int32_t left_zero_point = 0;
  const int32_t* row_sums = nullptr;  // of the left bytes; needed with zero points on the right
  ByteColumns columns;
  int64_t first_column = 0;  // the place of this product's first in `columns` and `quantization`
  // With a quantization, these two stand in for the product's own addend and result.
  const Quantization* quantization = nullptr;
  ConstBytes addend;
  Bytes result;
  // Makes the product depthwise: at step k, each column has a left unit of its own, which is
  // `taps[k] + column` units into the row. Those are readable to the end of the last panel.
  const int64_t* taps = nullptr;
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
template <typename T>
struct Box {
  const T* data = nullptr;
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

  void (*multiply)(const Product&);
  void (*multiply_bytes)(const ByteProduct&);
  // For at most `kFewRows` rows of `a`, and one panel that is expanded in registers.
  void (*multiply_compressed)(const Product&, const CompressedPanel&);
  // c = a * transpose(b) + addend with neither side packed: for very few rows of `a`.
  void (*multiply_transposed)(const Product&);
  // Returns false if any output is not finite. Such a value spreads across its tile, so the
  // caller must then compute the convolution directly.
  bool (*winograd)(const WinogradBlock&);
  void (*depthwise)(const DepthwiseBlock&);

  // Rounds to bf16, in pairs along each row. An odd row ends in a zero.
  void (*narrow)(ConstRows in, Rows out, Extent of_input);
  // These turn a panel's rows into rows of units: pairs of bf16 numbers, or pairs or quads of the
  // codes that are the rows plus `offset`. The rows fill their last unit.
  void (*pair_as_bf16)(const float* panel, int64_t rows, float* out);
  void (*pair_as_codes)(const float* panel, int64_t rows, float offset, int64_t bits, uint8_t* out);
  void (*join_as_bytes)(const float* panel, int64_t rows, float offset, float* out);
  // Writes rows of a panel as f32, from an even one on.
  void (*expand)(const CompressedPanel&, int64_t first_row, int64_t rows, float* out);
  // Between bytes, signed or not, and the floats that equal them.
  void (*from_bytes)(ConstBytes in, bool is_signed, Rows out, Extent);
  void (*to_bytes)(ConstRows in, Bytes out, Extent);
  void (*sum_bytes)(ConstBytes in, Extent, int32_t* sum_of_each_row);
  void (*sum_byte_columns)(ConstBytes in, Extent, float* sums);
  // Makes a quad of each of the `count` columns of four rows.
  void (*interleave)(const uint8_t* const* rows, int64_t count, uint8_t* out);

  // The output of these four may be an input.
  void (*scale_bytes)(const ByteScaling&, const Quantization&, ConstBytes in, Bytes out, Extent);
  void (*look_up)(const uint8_t* table, const uint8_t* in, uint8_t* out, int64_t count);
  void (*unary)(const Unary&, ConstRows in, Rows out, Extent);
  void (*binary)(Binary, const Operand& left, const Operand& right, Rows out, Extent);
  void (*copy)(ConstRows in, Rows out, Extent);
  void (*copy_bytes)(ConstBytes in, Bytes out, Extent);
  void (*transpose)(ConstRows in, Rows out, Extent of_input);

  // Each output row is a weighted sum of `taps` input rows. Rows of weight 0 are not read.
  void (*blend)(ConstRows in, const int64_t* sources, const float* weights, int64_t taps, Rows out,
                Extent);

  void (*normalize)(const Normalization&, ConstRows in, Rows out, Extent);
  // Sets the scores to minus infinity where `keep` is 0.
  void (*hide)(ConstBytes keep, Rows scores, Extent);
  void (*softmax)(ConstRows in, Rows out, Extent);
  void (*log_softmax)(ConstRows in, Rows out, Extent);
  // Reduces each row to one number, or all rows of a box to one row, and scales the result.
  void (*reduce_rows)(Reduction, ConstRows in, Extent, float scale, float* out);
  void (*reduce_box)(Reduction, const Box<float>&, float scale, float* out);
  void (*largest_bytes)(const Box<uint8_t>&, uint8_t* out);
};

}  // namespace decant::cpu
