// The vector vocabulary of the kernels. This folder is compiled once per instruction set, which
// DECANT_ISA names. It uses no standard containers: the linker keeps one copy of an inline
// function, and a copy with wide instructions must never reach code that runs everywhere.
#pragma once

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "decant/backends/cpu/kernels/kernels.h"
#include "decant/backends/cpu/system/range.h"

#define DECANT_INLINE_LAMBDA __attribute__((always_inline))
#define DECANT_UNROLL _Pragma("GCC unroll 32")

namespace decant::cpu::DECANT_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;

inline constexpr int64_t kLanes = hn::MaxLanes(Floats());
inline constexpr int kRegisters = HWY_ARCH_ARM || kLanes == 16 ? 32 : 16;
// The tile's sums take three quarters of the registers, which leaves room for its operands.
inline constexpr int kTileVectors = kRegisters * 3 / 4 / kTileRows;
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes;
inline constexpr int64_t kLineFloats = std::min<int64_t>(16, kPanelWidth);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE IntegerVector splat_integer(int32_t value) { return hn::Set(Integers(), value); }
HWY_INLINE IntegerVector bits_of(Vector value) { return hn::BitCast(Integers(), value); }
HWY_INLINE Vector from_bits(IntegerVector bits) { return hn::BitCast(Floats(), bits); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE float sum_of_lanes(Vector value) { return hn::GetLane(hn::SumOfLanes(Floats(), value)); }

// Returns its argument, but the compiler no longer knows where that came from, which keeps an
// inner loop's addressing as it is written.
template <typename T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// sum += a * b, with all three in registers and the sum staying in its own. When registers are as
// full as a tile makes them, GCC otherwise shuffles the sums around, and spills some.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// The same for a number in memory, which AVX-512 needs no register for.
HWY_INLINE void add_product(Vector& sum, const float& a, Vector b) {
#if HWY_TARGET == HWY_AVX3
  asm("vfmadd231ps %1%{1to16%}, %2, %0" : "+v"(sum.raw) : "m"(a), "v"(b.raw));
#else
  add_product(sum, splat(a), b);
#endif
}

// Loads at most `count` numbers. Other lanes are zero.
HWY_INLINE Vector load(const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return load(from);
  if constexpr (kLanes > 4) return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
  const float lanes[kLanes] = {from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0};
  return load(lanes);
}

// Loads at most `count` numbers. Other lanes come from `filler`.
HWY_INLINE Vector load_or(Vector filler, const float* from, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return load(from);
  return hn::IfThenElse(hn::FirstN(Floats(), count), load(from, count), filler);
}

// Stores at most `count` numbers.
HWY_INLINE void store(Vector value, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return store(value, to);
  if constexpr (kLanes > 4)
    return hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
  float lanes[kLanes];
  store(value, lanes);
  to[0] = lanes[0];
  if (count > 1) to[1] = lanes[1];
  if (count > 2) to[2] = lanes[2];
}

// Loads at most `count` bytes, signed or not. Other lanes are zero.
template <typename Byte>
HWY_INLINE IntegerVector load_bytes_as_integers(const Byte* from, int64_t count) {
  Byte lanes[kLanes] = {};
  if (HWY_UNLIKELY(count < kLanes)) from = static_cast<Byte*>(std::memcpy(lanes, from, count));
  return hn::PromoteTo(Integers(), hn::LoadU(hn::Rebind<Byte, Floats>(), from));
}

template <typename Byte>
HWY_INLINE Vector load_bytes(const Byte* from, int64_t count) {
  return hn::ConvertTo(Floats(), load_bytes_as_integers(from, count));
}

// Stores the lowest byte of at most `count` lanes.
HWY_INLINE void store_bytes(IntegerVector value, uint8_t* to, int64_t count) {
  const hn::Rebind<uint8_t, Floats> tag;
#if HWY_TARGET == HWY_AVX3
  if (count < kLanes) return _mm512_mask_cvtepi32_storeu_epi8(to, (1 << count) - 1, value.raw);
  const hn::Vec<decltype(tag)> bytes{_mm512_maskz_cvtepi32_epi8(0xFFFF, value.raw)};
#else
  const auto bytes = hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<Floats>(), value));
#endif
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(bytes, tag, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, tag, lanes);
  std::memcpy(to, lanes, count);
}

// These two keep a NaN in `value`. On x86, min and max return their second operand for a NaN.
HWY_INLINE Vector at_least(Vector value, Vector bound) {
  if constexpr (HWY_ARCH_X86) return hn::Max(bound, value);
  return hn::IfThenElse(value < bound, bound, value);
}

HWY_INLINE Vector at_most(Vector value, Vector bound) {
  if constexpr (HWY_ARCH_X86) return hn::Min(bound, value);
  return hn::IfThenElse(value > bound, bound, value);
}

// These two give NaN if either operand is NaN.
HWY_INLINE Vector maximum(Vector a, Vector b) { return hn::IfThenElse(b == b, at_least(a, b), b); }
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(b == b, at_most(a, b), b); }

// Calls `function` with `value`, which lies in [1, kMost], as a compile-time constant.
template <int kMost, typename Function>
HWY_INLINE void with_constant(int64_t value, const Function& function) {
  if constexpr (kMost > 1) {
    if (value < kMost) return with_constant<kMost - 1>(value, function);
  }
  function(std::integral_constant<int, kMost>());
}

// Calls `visit(at, count)` for each vector of a row. For all but the last, `count` is a constant.
template <typename Visitor>
HWY_INLINE void for_each_vector(int64_t columns, const Visitor& visit) {
  int64_t at = 0;
  _Pragma("GCC unroll 2") for (; at + kLanes <= columns; at += kLanes) { visit(at, kLanes); }
  if (at < columns) visit(at, columns - at);
}

// The part of an activation that costs too little to deserve a pass of its own.
struct Bounds {
  explicit Bounds(const Unary& activation)
      : low(activation.kind == UnaryKind::clamp ? activation.alpha : -kInfinity),
        high(activation.kind == UnaryKind::clamp ? activation.beta : kInfinity),
        suffice(activation.kind <= UnaryKind::clamp && !activation.has_affine_part()) {}

  Vector apply(Vector value) const { return at_most(at_least(value, splat(low)), splat(high)); }

  float low;
  float high;
  bool suffice;
};

// Maps `count` groups of `kTileRows` vectors, one from each row. The groups follow each other down
// the rows, or across them.
using TileMap = void (*)(const Unary& function, ConstRows in, Rows out, int64_t count, bool across);
TileMap tile_map(UnaryKind kind);

void multiply(const Product& product);
void multiply_bytes(const ByteProduct& product);
void multiply_bytes_by_dot_products(const ByteProduct& product);
void multiply_compressed(const Product& product, const CompressedPanel& panel);
void multiply_transposed(const Product& product);
bool winograd(const WinogradBlock& block);
void depthwise(const DepthwiseBlock& block);
void narrow(ConstRows in, Rows out, Extent extent);
void pair_as_bf16(const float* panel, int64_t rows, float* out);
void pair_as_codes(const float* panel, int64_t rows, float offset, int64_t bits, uint8_t* out);
void join_as_bytes(const float* panel, int64_t rows, float offset, float* out);
void expand(const CompressedPanel& panel, int64_t first_row, int64_t rows, float* out);
void from_bytes(ConstBytes in, bool is_signed, Rows out, Extent extent);
void to_bytes(ConstRows in, Bytes out, Extent extent);
void sum_bytes(ConstBytes in, Extent extent, int32_t* sums);
void sum_byte_columns(ConstBytes in, Extent extent, float* sums);
void scale_bytes(const ByteScaling& scaling, const Quantization& quantization, ConstBytes in,
                 Bytes out, Extent extent);
void interleave(const uint8_t* const* rows, int64_t count, uint8_t* out);
void look_up(const uint8_t* table, const uint8_t* in, uint8_t* out, int64_t count);
void blend(ConstRows in, const int64_t* sources, const float* weights, int64_t taps, Rows out,
           Extent extent);
void unary(const Unary& function, ConstRows in, Rows out, Extent extent);
void binary(Binary operation, const Operand& left, const Operand& right, Rows out, Extent extent);
void copy(ConstRows in, Rows out, Extent extent);
void copy_bytes(ConstBytes in, Bytes out, Extent extent);
void transpose(ConstRows in, Rows out, Extent extent);
void normalize(const Normalization& normalization, ConstRows in, Rows out, Extent extent);
void hide(ConstBytes keep, Rows scores, Extent extent);
void softmax(ConstRows in, Rows out, Extent extent);
void log_softmax(ConstRows in, Rows out, Extent extent);
void reduce_rows(Reduction reduction, ConstRows in, Extent extent, float scale, float* out);
void reduce_box(Reduction reduction, const Box<float>& box, float scale, float* out);
void largest_bytes(const Box<uint8_t>& box, uint8_t* out);

}  // namespace decant::cpu::DECANT_ISA
