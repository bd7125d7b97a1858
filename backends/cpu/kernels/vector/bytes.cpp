// What happens to quantized activations outside of products.
#include "decant/backends/cpu/kernels/vector/quantize.h"

namespace decant::cpu::DECANT_ISA {
namespace {

using ByteTag = hn::ScalableTag<uint8_t>;
using ByteVector = hn::Vec<ByteTag>;

constexpr int64_t kByteLanes = hn::MaxLanes(ByteTag());

// A shuffle reaches 16 bytes, so each sixteenth of the table has its turn.
HWY_INLINE ByteVector shuffled(const uint8_t* table, ByteVector indices) {
  constexpr int kPart = 16;
  const ByteVector within = indices & hn::Set(ByteTag(), kPart - 1);
  const ByteVector start = indices ^ within;
  ByteVector found = hn::Zero(ByteTag());
  DECANT_UNROLL
  for (int first = 0; first < kByteValues; first += kPart) {
    const ByteVector part = hn::LoadDup128(ByteTag(), table + first);
    found = hn::IfThenElse(start == hn::Set(ByteTag(), first), hn::TableLookupBytes(part, within),
                           found);
  }
  return found;
}

#if HWY_TARGET == HWY_AVX3
// With VBMI, one reaches half of the table.
HWY_INLINE ByteVector permuted(const uint8_t* table, ByteVector indices) {
  const auto among = [&](const uint8_t* half) {
    ByteVector found = indices;
    asm("vpermi2b %2, %1, %0"
        : "+v"(found.raw)
        : "v"(hn::LoadU(ByteTag(), half).raw), "v"(hn::LoadU(ByteTag(), half + kByteLanes).raw));
    return found;
  };
  return hn::IfThenElse(hn::TestBit(indices, hn::Set(ByteTag(), kByteValues / 2)),
                        among(table + kByteValues / 2), among(table));
}
#endif

template <auto kFind>
void look_up_by(const uint8_t* table, const uint8_t* in, uint8_t* out, int64_t count) {
  int64_t at = 0;
  for (; at + kByteLanes <= count; at += kByteLanes) {
    hn::StoreU(kFind(table, hn::LoadU(ByteTag(), in + at)), ByteTag(), out + at);
  }
  for (; at < count; ++at) {
    out[at] = table[in[at]];
  }
}

}  // namespace

void look_up(const uint8_t* table, const uint8_t* in, uint8_t* out, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vbmi")) return look_up_by<permuted>(table, in, out, count);
#endif
  look_up_by<shuffled>(table, in, out, count);
}

HWY_FLATTEN void scale_bytes(const ByteScaling& scaling, const Quantization& quantization,
                             ConstBytes in, Bytes out, Extent extent) {
  // Copies, which the stores cannot alias.
  const ByteScaling factors = scaling;
  const Quantization rounding = quantization;
  const auto scale_rows = [&](int64_t row, int64_t rows) DECANT_INLINE_LAMBDA {
    for_each_vector(extent.columns, [&](int64_t at, int64_t count) DECANT_INLINE_LAMBDA {
      Vector scale = load(factors.scale + at);
      if (factors.gate) scale *= load(factors.gate + at, count);
      const Bundle centered = load_byte_rows(in.from(row, at), {rows, count}) - factors.zero_point;
      store_quantized(multiply_add(centered, scale, load(factors.bias + at)), rounding, at, {},
                      out.from(row, at), {rows, count});
    });
  };
  int64_t row = 0;
  for (; row + kTileRows <= extent.rows; row += kTileRows) {
    scale_rows(row, kTileRows);
  }
  if (row < extent.rows) scale_rows(row, extent.rows - row);
}

HWY_FLATTEN void sum_byte_columns(ConstBytes in, Extent extent, float* sums) {
  constexpr int64_t kBlock = 32;  // rows that stay in the L1 cache for all their columns
  std::fill_n(sums, extent.columns, 0.0f);
  for (int64_t first = 0; first < extent.rows; first += kBlock) {
    const int64_t end = std::min(extent.rows, first + kBlock);
    for_each_vector(extent.columns, [&](int64_t at, int64_t count) {
      IntegerVector total = splat_integer(0);
      _Pragma("GCC unroll 4") for (int64_t row = first; row < end; ++row) {
        total += load_bytes_as_integers(in.row(row) + at, count);
      }
      store(load(sums + at, count) + hn::ConvertTo(Floats(), total), sums + at, count);
    });
  }
}

void interleave(const uint8_t* const* rows, int64_t count, uint8_t* out) {
  const uint8_t* const from[kQuad] = {rows[0], rows[1], rows[2], rows[3]};
  if (count < kByteLanes) {
    for (int64_t at = 0; at < count * kQuad; ++at) {
      out[at] = from[at % kQuad][at / kQuad];
    }
    return;
  }
  for (int64_t next = 0; next < count; next += kByteLanes) {
    const int64_t at = std::min(next, count - kByteLanes);  // the last two vectors may overlap
    const auto part = [&](int row) { return hn::LoadU(ByteTag(), from[row] + at); };
    hn::StoreInterleaved4(part(0), part(1), part(2), part(3), ByteTag(), out + at * kQuad);
  }
}

}  // namespace decant::cpu::DECANT_ISA
