// Conversions between f32 and the narrow forms of weights and activations.
#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// The nearest bf16, ties to even, in the upper half of each lane.
HWY_INLINE IntegerVector rounded_to_bf16(Vector x) {
  const IntegerVector is_odd = hn::ShiftRight<16>(bits_of(x)) & splat_integer(1);
  const Vector rounded = from_bits(bits_of(x) + splat_integer(0x7FFF) + is_odd);
  const Vector quiet_nan = splat(std::numeric_limits<float>::quiet_NaN());
  return bits_of(hn::IfThenElse(x == x, rounded, quiet_nan)) & splat_integer(~0xFFFF);
}

HWY_INLINE Vector integer_pairs(IntegerVector first, IntegerVector second) {
  return from_bits((first & splat_integer(0xFFFF)) | hn::ShiftLeft<16>(second));
}

HWY_INLINE Vector bf16_pairs(Vector first, Vector second) {
  return integer_pairs(hn::ShiftRight<16>(rounded_to_bf16(first)),
                       hn::ShiftRight<16>(rounded_to_bf16(second)));
}

template <typename Pair>
void pair_columns(ConstRows in, Rows out, Extent extent, Pair pair) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.row(row);
    float* to = out.row(row);
    for (int64_t at = 0; at < extent.columns; at += 2 * kLanes) {
      const int64_t count = extent.columns - at;
      const Vector low = load(from + at, count);
      const Vector high = count > kLanes ? load(from + at + kLanes, count - kLanes) : splat(0);
      store(pair(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low)),
            to + at / 2, divide_up(count, 2));
    }
  }
}

// `Codes` holds two codes, so each has half its bits.
template <typename Codes, Arithmetic kArithmetic>
void expand_as(const CompressedPanel& panel, Range rows, float* out) {
  constexpr int kBits = 4 * sizeof(Codes);
  const Codes* codes = reinterpret_cast<const Codes*>(panel.codes) + rows.begin / 2 * kPanelWidth;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t group = row / panel.group;
    Vector zero_points[kTileVectors];
    Vector scales[kTileVectors];
    for (int i = 0; i < kTileVectors; ++i) {
      zero_points[i] = load(panel.zero_points.row(group) + i * kLanes);
      scales[i] = load(panel.scales.row(group) + i * kLanes);
    }
    for (const int64_t end = std::min(rows.end, (group + 1) * panel.group); row < end; row += 2) {
      __builtin_prefetch(codes + 32 * kPanelWidth);
      DECANT_UNROLL
      for (int i = 0; i < kTileVectors; ++i, codes += kLanes) {
        const auto both = hn::PromoteTo(Integers(), hn::LoadU(hn::Rebind<Codes, Floats>(), codes));
        const IntegerVector first = both & splat_integer((1 << kBits) - 1);
        const IntegerVector second = hn::ShiftRight<kBits>(both);
        if constexpr (kArithmetic == Arithmetic::i16) {
          const IntegerVector zero = hn::NearestInt(zero_points[i]);
          store(integer_pairs(first - zero, second - zero), out + i * kLanes);
        } else {
          store((hn::ConvertTo(Floats(), first) - zero_points[i]) * scales[i], out + i * kLanes);
          store((hn::ConvertTo(Floats(), second) - zero_points[i]) * scales[i],
                out + kPanelWidth + i * kLanes);
        }
      }
      out += kArithmetic == Arithmetic::i16 ? kPanelWidth : 2 * kPanelWidth;
    }
  }
}

template <typename Codes>
void pair_rows(const float* panel, int64_t rows, float offset, Codes* out) {
  const hn::Rebind<Codes, Floats> tag;
  const Vector shift = splat(1 << (4 * sizeof(Codes)));
  for (const float* end = panel + rows * kPanelWidth; panel < end; panel += 2 * kPanelWidth) {
    for (int64_t at = 0; at < kPanelWidth; at += kLanes, out += kLanes) {
      const Vector both = hn::MulAdd(load(panel + kPanelWidth + at) + splat(offset), shift,
                                     load(panel + at) + splat(offset));
      hn::StoreU(hn::DemoteTo(tag, hn::NearestInt(both)), tag, out);
    }
  }
}

template <typename Byte>
void widen(const Byte* from, float* to, int64_t count) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    const auto bytes = hn::LoadU(hn::Rebind<Byte, Floats>(), from + at);
    store(hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), bytes)), to + at);
  }
  for (; at < count; ++at) {
    to[at] = from[at];
  }
}

}  // namespace

void narrow(Arithmetic arithmetic, float factor, ConstRows in, Rows out, Extent extent) {
  if (arithmetic == Arithmetic::bf16) {
    return pair_columns(in, out, extent, [=](Vector first, Vector second) {
      return bf16_pairs(first * splat(factor), second * splat(factor));
    });
  }
  pair_columns(in, out, extent, [=](Vector first, Vector second) {
    return integer_pairs(hn::NearestInt(first * splat(factor)),
                         hn::NearestInt(second * splat(factor)));
  });
}

void pair_as_bf16(const float* panel, int64_t rows, float* out) {
  for (const float* end = panel + rows * kPanelWidth; panel < end; panel += 2 * kPanelWidth) {
    for (int64_t at = 0; at < kPanelWidth; at += kLanes, out += kLanes) {
      store(bf16_pairs(load(panel + at), load(panel + kPanelWidth + at)), out);
    }
  }
}

void pair_as_codes(const float* panel, int64_t rows, float offset, int64_t bits, uint8_t* out) {
  if (bits == 4) return pair_rows(panel, rows, offset, out);
  pair_rows(panel, rows, offset, reinterpret_cast<uint16_t*>(out));
}

void expand(const CompressedPanel& panel, int64_t first_row, int64_t rows, Arithmetic arithmetic,
            float* out) {
  using enum Arithmetic;
  const auto of_bytes = arithmetic == i16 ? expand_as<uint16_t, i16> : expand_as<uint16_t, f32>;
  const auto of_nibbles = arithmetic == i16 ? expand_as<uint8_t, i16> : expand_as<uint8_t, f32>;
  (panel.bits == 8 ? of_bytes : of_nibbles)(panel, {first_row, first_row + rows}, out);
}

void from_bytes(Strided<const uint8_t> in, bool is_signed, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    if (is_signed) {
      widen(reinterpret_cast<const int8_t*>(in.row(row)), out.row(row), extent.columns);
    } else {
      widen(in.row(row), out.row(row), extent.columns);
    }
  }
}

void to_bytes(ConstRows in, Strided<uint8_t> out, Extent extent) {
  const hn::Rebind<uint8_t, Floats> bytes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.row(row);
    uint8_t* to = out.row(row);
    int64_t at = 0;
    for (; at + kLanes <= extent.columns; at += kLanes) {
      const IntegerVector low_bits = hn::NearestInt(load(from + at)) & splat_integer(0xFF);
      hn::StoreU(hn::DemoteTo(bytes, low_bits), bytes, to + at);
    }
    for (; at < extent.columns; ++at) {
      to[at] = static_cast<uint8_t>(static_cast<int>(from[at]));
    }
  }
}

}  // namespace decant::cpu::DECANT_ISA
