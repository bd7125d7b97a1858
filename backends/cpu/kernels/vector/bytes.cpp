// Kernels that rearrange or replace bytes, and do no arithmetic.
#include "decant/backends/cpu/kernels/vector/simd.h"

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
