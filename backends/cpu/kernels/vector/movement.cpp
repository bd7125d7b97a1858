#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {
namespace {

constexpr int64_t kQuad = 4;

constexpr int64_t kVectorBytes = kLanes * sizeof(float);

// Copies rows in pieces of `kWidth` bytes, or narrower ones for shorter rows. The last piece of a
// row overlaps the one before it.
template <int64_t kWidth>
void copy_by(ConstBytes in, Bytes out, Extent extent) {
  const int64_t last = extent.columns - kWidth;
  if (last < 0) {
    if constexpr (kWidth > 1) copy_by<kWidth / 2>(in, out, extent);
    return;
  }
  const hn::CappedTag<uint8_t, kWidth> tag;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = in.row(row);
    uint8_t* to = out.row(row);
    for (int64_t column = 0; column < last; column += kWidth) {
      hn::StoreU(hn::LoadU(tag, from + column), tag, to + column);
    }
    hn::StoreU(hn::LoadU(tag, from + last), tag, to + last);
  }
}

HWY_INLINE void transpose_quad(ConstRows in, Rows out) {
  const hn::Full128<float> tag;
  const auto a = hn::LoadU(tag, in.row(0));
  const auto b = hn::LoadU(tag, in.row(1));
  const auto c = hn::LoadU(tag, in.row(2));
  const auto d = hn::LoadU(tag, in.row(3));
  const auto ac_low = hn::InterleaveLower(tag, a, c);
  const auto ac_high = hn::InterleaveUpper(tag, a, c);
  const auto bd_low = hn::InterleaveLower(tag, b, d);
  const auto bd_high = hn::InterleaveUpper(tag, b, d);
  hn::StoreU(hn::InterleaveLower(tag, ac_low, bd_low), tag, out.row(0));
  hn::StoreU(hn::InterleaveUpper(tag, ac_low, bd_low), tag, out.row(1));
  hn::StoreU(hn::InterleaveLower(tag, ac_high, bd_high), tag, out.row(2));
  hn::StoreU(hn::InterleaveUpper(tag, ac_high, bd_high), tag, out.row(3));
}

// The three planes of a colour image, which is what most models start from.
void interleave_three(ConstRows in, float* out, int64_t pixels) {
  for (int64_t pixel = 0; pixel < pixels; pixel += kLanes) {
    const int64_t at = std::min(pixel, pixels - kLanes);
    hn::StoreInterleaved3(load(in.row(0) + at), load(in.row(1) + at), load(in.row(2) + at),
                          Floats(), out + 3 * at);
  }
}

}  // namespace

void copy_bytes(ConstBytes in, Bytes out, Extent extent) { copy_by<kVectorBytes>(in, out, extent); }

void copy(ConstRows in, Rows out, Extent extent) {
  copy_bytes(bytes_of(in), bytes_of(out), {extent.rows, extent.columns * int64_t{sizeof(float)}});
}

void transpose(ConstRows in, Rows out, Extent extent) {
  if (extent.rows == 3 && out.stride == 3 && extent.columns >= kLanes) {
    return interleave_three(in, out.data, extent.columns);
  }
  if (extent.rows < kQuad || extent.columns < kQuad) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      copy({in.row(row), 1}, out.from(0, row), {extent.columns, 1});
    }
    return;
  }
  // A band of rows fills whole cache lines of the output. The last quads overlap earlier ones.
  for (int64_t band = 0; band < extent.rows; band += kLineFloats) {
    const int64_t band_end = std::min(band + kLineFloats, extent.rows);
    for (int64_t column = 0; column < extent.columns; column += kQuad) {
      const int64_t x = std::min(column, extent.columns - kQuad);
      for (int64_t row = band; row < band_end; row += kQuad) {
        const int64_t y = std::min(row, extent.rows - kQuad);
        transpose_quad(in.from(y, x), out.from(x, y));
      }
    }
  }
}

}  // namespace decant::cpu::DECANT_ISA
