// The narrow forms of weights and activations.
#include "decant/backends/cpu/kernels/vector/tiling.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// The nearest bf16, ties to even, in the upper half of each lane.
HWY_INLINE IntegerVector rounded_to_bf16(Vector x) {
  const IntegerVector is_odd = hn::ShiftRight<16>(bits_of(x)) & splat_integer(1);
  const Vector rounded = from_bits(bits_of(x) + splat_integer(0x7FFF) + is_odd);
  const Vector quiet_nan = splat(std::numeric_limits<float>::quiet_NaN());
  return bits_of(hn::IfThenElse(x == x, rounded, quiet_nan)) & splat_integer(~0xFFFF);
}

HWY_INLINE Vector bf16_pairs(Vector first, Vector second) {
  const IntegerVector low = hn::ShiftRight<16>(rounded_to_bf16(first)) & splat_integer(0xFFFF);
  return from_bits(low | rounded_to_bf16(second));
}

// `join` makes one vector of pairs from two consecutive vectors of floats.
template <typename Join>
void narrow_by(ConstRows in, Rows out, Extent extent, Join join) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.row(row);
    float* to = out.row(row);
    int64_t at = 0;
    for (; at + 2 * kLanes <= extent.columns; at += 2 * kLanes, to += kLanes) {
      store(join(load(from + at), load(from + at + kLanes)), to);
    }
    const int64_t rest = extent.columns - at;
    if (rest == 0) continue;
    const Vector high = rest > kLanes ? load(from + at + kLanes, rest - kLanes) : splat(0);
    store(join(load(from + at, rest), high), to, divide_up(rest, 2));
  }
}

// Calls `visit(row, vector, weights, weights of the next row)` for the even rows of a range.
// `Codes` holds two codes, so each has half its bits.
template <typename Codes, typename Visitor>
HWY_INLINE void decode(const CompressedPanel& panel, Range rows, const Visitor& visit) {
  constexpr int kBits = 4 * sizeof(Codes);
  constexpr int64_t kAhead = 2048 / sizeof(Codes);
  const Codes* codes = reinterpret_cast<const Codes*>(panel.codes) + rows.begin / 2 * kPanelWidth;
  const float* parameters = panel.parameters + rows.begin / panel.group * 2 * kPanelWidth;
  int64_t group_end = rows.begin / panel.group * panel.group;
  for (int64_t row = rows.begin; row < rows.end; parameters += 2 * kPanelWidth) {
    Vector zero_points[kTileVectors];
    Vector scales[kTileVectors];
    DECANT_UNROLL
    for (int i = 0; i < kTileVectors; ++i) {
      zero_points[i] = load(parameters + i * kLanes);
      scales[i] = load(parameters + kPanelWidth + i * kLanes);
      __builtin_prefetch(parameters + 4 * kPanelWidth + i * kLanes);
      __builtin_prefetch(parameters + 5 * kPanelWidth + i * kLanes);
    }
    group_end += panel.group;
    for (const int64_t end = std::min(rows.end, group_end); row < end; row += 2) {
      __builtin_prefetch(codes + kAhead);
      __builtin_prefetch(codes + kAhead + kPanelWidth / 2);
      DECANT_UNROLL
      for (int i = 0; i < kTileVectors; ++i, codes += kLanes) {
        const auto both = hn::PromoteTo(Integers(), hn::LoadU(hn::Rebind<Codes, Floats>(), codes));
        const auto weights = [&](IntegerVector code) {
          return (hn::ConvertTo(Floats(), code) - zero_points[i]) * scales[i];
        };
        visit(row, i, weights(both & splat_integer((1 << kBits) - 1)),
              weights(hn::ShiftRight<kBits>(both)));
      }
    }
  }
}

template <typename Codes>
void expand_as(const CompressedPanel& panel, Range rows, float* out) {
  decode<Codes>(panel, rows, [=](int64_t row, int vector, Vector first, Vector second) {
    float* to = out + (row - rows.begin) * kPanelWidth + vector * kLanes;
    store(first, to);
    store(second, to + kPanelWidth);
  });
}

template <typename Codes, int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_as(const Product& product, const CompressedPanel& panel,
                                          Rows sums) {
  const ConstRows a = product.a;
  const int64_t depth = product.depth;
  const float* bias = product.epilogue.bias;
  Tile<kRows, kTileVectors> tile;
  tile.for_each([](Vector& sum, int, int64_t) { sum = splat(0); });
  decode<Codes>(panel, {0, depth}, [&](int64_t k, int vector, Vector first, Vector second) {
    DECANT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vector of_second = splat(k + 1 < depth ? a.row(row)[k + 1] : 0) * second;
      tile.sums[row][vector] += hn::MulAdd(splat(a.row(row)[k]), first, of_second);
    }
  });
  tile.for_each([&](Vector& sum, int, int64_t column) { sum += load(bias + column); });
  tile.store_to(sums);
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
  for_each_vector(count, [&](int64_t at, int64_t lanes) {
    store(load_bytes(from + at, lanes), to + at, lanes);
  });
}

}  // namespace

void narrow(ConstRows in, Rows out, Extent extent) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512bf16")) {
    return narrow_by(in, out, extent, [](Vector low, Vector high) {
      Vector pairs;
      asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs.raw) : "v"(low.raw), "v"(high.raw));
      return pairs;
    });
  }
#endif
  narrow_by(in, out, extent, [](Vector low, Vector high) {
    return bf16_pairs(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low));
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

void join_as_bytes(const float* panel, int64_t rows, float offset, float* out) {
  for (const float* end = panel + rows * kPanelWidth; panel < end; panel += 4 * kPanelWidth) {
    for (int64_t at = 0; at < kPanelWidth; at += kLanes, out += kLanes) {
      IntegerVector quad = splat_integer(0);
      for (int row = 3; row >= 0; --row) {
        const Vector code = load(panel + row * kPanelWidth + at) + splat(offset);
        quad = hn::ShiftLeft<8>(quad) | (hn::NearestInt(code) & splat_integer(0xFF));
      }
      store(from_bits(quad), out);
    }
  }
}

void expand(const CompressedPanel& panel, int64_t first_row, int64_t rows, float* out) {
  const auto expand_codes = panel.bits == 8 ? expand_as<uint16_t> : expand_as<uint8_t>;
  expand_codes(panel, {first_row, first_row + rows}, out);
}

void multiply_compressed(const Product& product, const CompressedPanel& panel) {
  Finisher finisher(product);
  with_constant<kFewRows>(product.extent.rows, [&](auto rows) {
    const auto multiply =
        panel.bits == 8 ? multiply_as<uint16_t, rows()> : multiply_as<uint8_t, rows()>;
    multiply(product, panel, finisher.sums());
  });
  finisher.finish(0, 0, product.extent);
}

void from_bytes(ConstBytes in, bool is_signed, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    if (is_signed) {
      widen(reinterpret_cast<const int8_t*>(in.row(row)), out.row(row), extent.columns);
    } else {
      widen(in.row(row), out.row(row), extent.columns);
    }
  }
}

void to_bytes(ConstRows in, Bytes out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.row(row);
    uint8_t* to = out.row(row);
    for_each_vector(extent.columns, [&](int64_t at, int64_t count) {
      store_bytes(hn::NearestInt(load(from + at, count)), to + at, count);
    });
  }
}

void sum_bytes(ConstBytes in, Extent extent, int32_t* sums) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<uint64_t> totals;
  const int64_t width = hn::Lanes(bytes);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = in.row(row);
    auto total = hn::Zero(totals);
    int64_t at = 0;
    for (; at + width <= extent.columns; at += width) {
      total += hn::SumsOf8(hn::LoadU(bytes, from + at));
    }
    auto sum = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(totals, total)));
    for (; at < extent.columns; ++at) {
      sum += from[at];
    }
    sums[row] = sum;
  }
}

}  // namespace decant::cpu::DECANT_ISA
