#include "decant/passes/half_kernels.h"

#include <Eigen/Core>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "decant/passes/half_kernels.cpp"
// These loops wait for memory, so one vector width per architecture is enough.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL)
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace decant::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Magnitudes order as their bits do, and integer loops vectorize without licence to reorder.
Magnitudes measure_run(const float* numbers, size_t count, float threshold) {
  constexpr int32_t infinity = 0x7F800000;
  const auto threshold_bits = std::bit_cast<int32_t>(threshold);
  int32_t largest = 0;
  int32_t non_zero = 0;
  int32_t tiny = 0;
  for (size_t i = 0; i < count; ++i) {
    int32_t bits = 0;
    hwy::CopyBytes<sizeof(bits)>(numbers + i, &bits);
    bits &= 0x7FFFFFFF;
    bits &= -static_cast<int32_t>(bits < infinity);
    largest = bits > largest ? bits : largest;
    non_zero += static_cast<int32_t>(bits != 0);
    tiny += static_cast<int32_t>(bits < threshold_bits);
  }
  const int64_t zeros = static_cast<int64_t>(count) - non_zero;
  return {std::bit_cast<float>(largest), non_zero, tiny - zeros};
}

/// Converts whole vectors, and tells how many elements that was. Highway's emulation truncates,
/// so only targets with an instruction for it take part.
size_t round_vectors([[maybe_unused]] const float* numbers, [[maybe_unused]] size_t count,
                     [[maybe_unused]] uint16_t* halves) {
  size_t done = 0;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> narrow;
  const hn::Rebind<uint16_t, decltype(floats)> words;
  for (; done + Lanes(floats) <= count; done += Lanes(floats)) {
    StoreU(BitCast(words, DemoteTo(narrow, LoadU(floats, numbers + done))), words, halves + done);
  }
#endif
  return done;
}

}  // namespace decant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace decant {

HWY_EXPORT(measure_run);
HWY_EXPORT(round_vectors);

Magnitudes measure(std::span<const float> numbers, float threshold) {
  return HWY_DYNAMIC_DISPATCH(measure_run)(numbers.data(), numbers.size(), threshold);
}

void round_to_half(std::span<const float> numbers, uint16_t* halves) {
  size_t done = HWY_DYNAMIC_DISPATCH(round_vectors)(numbers.data(), numbers.size(), halves);
  for (; done < numbers.size(); ++done) {
    halves[done] = Eigen::numext::bit_cast<uint16_t>(Eigen::half(numbers[done]));
  }
}

}  // namespace decant
#endif
