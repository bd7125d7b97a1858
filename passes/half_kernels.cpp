#include "decant/passes/half_kernels.h"

#include <Eigen/Core>
#include <algorithm>
#include <bit>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// These do without Highway: loading its library takes a quarter of a small model's conversion.

namespace decant {
namespace {

/// Magnitudes order as their bits do, and integer loops vectorize without licence to reorder.
[[gnu::always_inline]] inline Magnitudes measure_plainly(std::span<const float> numbers,
                                                         float threshold) {
  constexpr int32_t infinity = 0x7F800000;
  const auto threshold_bits = std::bit_cast<int32_t>(threshold);
  int32_t largest = 0;
  int32_t non_zero = 0;
  int32_t below_threshold = 0;
  for (const float number : numbers) {
    int32_t bits = std::bit_cast<int32_t>(number) & INT32_MAX;
    bits &= -static_cast<int32_t>(bits < infinity);
    largest = std::max(largest, bits);
    non_zero += static_cast<int32_t>(bits != 0);
    below_threshold += static_cast<int32_t>(bits < threshold_bits);
  }
  const int64_t zeros = std::ssize(numbers) - non_zero;
  return {std::bit_cast<float>(largest), non_zero, below_threshold - zeros};
}

/// On AArch64, Eigen's conversion is one instruction.
void round_plainly(std::span<const float> numbers, uint16_t* halves) {
  std::ranges::transform(numbers, halves, [](float number) {
    return Eigen::numext::bit_cast<uint16_t>(Eigen::half(number));
  });
}

#ifdef __x86_64__
[[gnu::target("avx2")]] Magnitudes measure_with_avx2(std::span<const float> numbers,
                                                     float threshold) {
  return measure_plainly(numbers, threshold);
}

/// Every processor with AVX2 has F16C.
[[gnu::target("avx2,f16c")]] void round_with_avx2(std::span<const float> numbers,
                                                  uint16_t* halves) {
  constexpr size_t lanes = 8;
  for (; numbers.size() >= lanes; numbers = numbers.subspan(lanes), halves += lanes) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves),
                     _mm256_cvtps_ph(_mm256_loadu_ps(numbers.data()), _MM_FROUND_TO_NEAREST_INT));
  }
  round_plainly(numbers, halves);
}
#endif

}  // namespace

Magnitudes measure(std::span<const float> numbers, float threshold) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return measure_with_avx2(numbers, threshold);
#endif
  return measure_plainly(numbers, threshold);
}

void round_to_half(std::span<const float> numbers, uint16_t* halves) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return round_with_avx2(numbers, halves);
#endif
  round_plainly(numbers, halves);
}

}  // namespace decant
