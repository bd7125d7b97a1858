// Transcendental functions. The polynomials are minimax fits, with the error stated beside each.
#pragma once

#include <numbers>

#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {

// Several vectors that go through each operation together. A polynomial is one long chain of
// dependent instructions, and a core looks too short a way ahead to overlap such chains itself.
struct Bundle {
  static constexpr int kSize = kTileRows;
  static constexpr int64_t kFloats = kSize * kLanes;

  Bundle() = default;
  HWY_INLINE Bundle(Vector value) { std::fill_n(parts, kSize, value); }
  HWY_INLINE Bundle(float value) : Bundle(splat(value)) {}

  Vector parts[kSize];
};

template <typename Function, typename... Bundles>
HWY_INLINE Bundle each(Function function, const Bundles&... operands) {
  Bundle result;
  DECANT_UNROLL
  for (int i = 0; i < Bundle::kSize; ++i) {
    result.parts[i] = function(operands.parts[i]...);
  }
  return result;
}

HWY_INLINE Bundle operator+(const Bundle& a, const Bundle& b) {
  return each([](Vector x, Vector y) { return x + y; }, a, b);
}
HWY_INLINE Bundle operator-(const Bundle& a, const Bundle& b) {
  return each([](Vector x, Vector y) { return x - y; }, a, b);
}
HWY_INLINE Bundle operator*(const Bundle& a, const Bundle& b) {
  return each([](Vector x, Vector y) { return x * y; }, a, b);
}
HWY_INLINE Bundle operator/(const Bundle& a, const Bundle& b) {
  return each([](Vector x, Vector y) { return x / y; }, a, b);
}
HWY_INLINE Bundle multiply_add(const Bundle& a, const Bundle& b, const Bundle& c) {
  return each([](Vector x, Vector y, Vector z) { return hn::MulAdd(x, y, z); }, a, b, c);
}
HWY_INLINE Bundle magnitude(const Bundle& a) {
  return each([](Vector x) { return hn::Abs(x); }, a);
}
HWY_INLINE Bundle with_sign_of(const Bundle& sign, const Bundle& size) {
  return each([](Vector s, Vector m) { return hn::CopySign(m, s); }, sign, size);
}
HWY_INLINE Bundle at_least(const Bundle& a, float bound) {
  return each([=](Vector x) { return at_least(x, splat(bound)); }, a);
}
HWY_INLINE Bundle clamped(const Bundle& a, float low, float high) {
  return each([=](Vector x) { return at_most(x, splat(high)); }, at_least(a, low));
}

HWY_INLINE Bundle without_nan(const Bundle& a) {
  return each([](Vector x) { return hn::IfThenElseZero(x == x, x); }, a);
}

// a < bound ? below : otherwise
HWY_INLINE Bundle if_below(const Bundle& a, float bound, const Bundle& below,
                           const Bundle& otherwise) {
  return each([=](Vector x, Vector y, Vector z) { return hn::IfThenElse(x < splat(bound), y, z); },
              a, below, otherwise);
}

// The coefficients start with the constant term.
template <typename... Higher>
HWY_INLINE Bundle polynomial(const Bundle& x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return multiply_add(polynomial(x, higher...), x, constant);
  }
}

// Adding this rounds a float to an integer n, and leaves n's biased exponent in the low bits.
inline constexpr float kRounder = 0x1.8p23f + 127;

// 2^n from n + kRounder: zero for n = -127 and infinity for n = 128.
HWY_INLINE Bundle power_of_two(const Bundle& rounded) {
  return each([](Vector x) { return from_bits(hn::ShiftLeft<23>(bits_of(x))); }, rounded);
}

// 2^x for x <= 128, within 2e-7. Results below the normal range may become zero.
HWY_INLINE Bundle exp2(const Bundle& x) {
  const auto near_one = [](const Bundle& fraction) DECANT_INLINE_LAMBDA {
    return polynomial(fraction, 1.0f, 0.693147004f, 0.240222424f, 0.0555073358f, 0.00967151299f,
                      0.00132647273f);
  };
#if HWY_TARGET == HWY_AVX3
  // These instructions need no bounds: they take the fraction of an infinity to be 0.
  constexpr __mmask16 kAll = 0xFFFF;
  const Bundle fraction =
      each([](Vector v) { return Vector{_mm512_maskz_reduce_ps(kAll, v.raw, 0)}; }, x);
  return each([](Vector v, Vector n) { return Vector{_mm512_maskz_scalef_ps(kAll, v.raw, n.raw)}; },
              near_one(fraction), x - fraction);
#else
  const Bundle bounded = at_least(x, -127.0f);
  const Bundle rounded = bounded + kRounder;
  return power_of_two(rounded) * near_one(bounded - (rounded - kRounder));
#endif
}

// 1 + e^(scale * x), the denominator of the logistic function.
HWY_INLINE Bundle one_plus_exp(const Bundle& x, float scale) {
  const Bundle exponent = x * (scale * std::numbers::log2e_v<float>);
  return exp2(each([](Vector v) { return at_most(v, splat(128.0f)); }, exponent)) + 1.0f;
}

// e^x - 1 for |x| <= ln(2) / 2, within 2e-9.
HWY_INLINE Bundle small_expm1(const Bundle& x) {
  return x * polynomial(x, 1.0f, 0.49999994f, 0.166664317f, 0.0416680016f, 0.00837416202f,
                        0.00138436467f);
}

// e^x to the last bit or two over the whole range, subnormal results included.
HWY_INLINE Bundle exponential(const Bundle& unbounded) {
  constexpr float kLn2High = 0x1.62e4p-1f;  // short, so that its multiples are exact
  constexpr float kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  const Bundle x = clamped(unbounded, -105.0f, 89.0f);
  const Bundle n = multiply_add(x, std::numbers::log2e_v<float>, kRounder) - kRounder;
  const Bundle rest = multiply_add(n, -kLn2Low, multiply_add(n, -kLn2High, x));
  // 2^n itself may lie outside the normal range, but its two halves do not.
  const Bundle half = multiply_add(n, 0.5f, kRounder);
  const Bundle other_half = n - (half - kRounder) + kRounder;
  return (small_expm1(rest) + 1.0f) * power_of_two(half) * power_of_two(other_half);
}

// The chance that a standard normal variable exceeds x >= 0, within 1e-7.
HWY_INLINE Bundle normal_tail(const Bundle& x) {
  return exp2(polynomial(x, -1.0f, -1.15111017f, -0.459153861f, -0.0526869074f, 0.00736480905f,
                         -0.000380153593f, -8.27407857e-05f, 1.74505822e-05f, -1.02103968e-06f));
}

// x times the normal distribution's function of x.
HWY_INLINE Bundle gelu(const Bundle& x) {
  constexpr float kTailless = 14;  // the tail is 0 from here on
  const Bundle size = each([](Vector v) { return hn::Abs(at_most(v, splat(kTailless))); }, x);
  return each(
      [](Vector v, Vector s, Vector tail) { return hn::NegMulAdd(s, tail, at_least(v, splat(0))); },
      x, size, normal_tail(size));
}

// What the tanh form of GELU divides by, since (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_INLINE Bundle gelu_denominator(const Bundle& x) {
  constexpr float kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return one_plus_exp(x * multiply_add(x * x, 0.044715f, 1.0f), -2 * kSqrtTwoOverPi);
}

HWY_INLINE Bundle error_function(const Bundle& x) {
  const Bundle far =
      multiply_add(normal_tail(magnitude(x) * std::numbers::sqrt2_v<float>), -2.0f, 1.0f);
  const Bundle near = x * polynomial(x * x, 1.12837911f, -0.376119673f, 0.112740658f, -0.026369581f,
                                     0.00416707667f);
  return if_below(magnitude(x), 0.75f, near, with_sign_of(x, far));
}

HWY_INLINE Bundle hyperbolic_tangent(const Bundle& x) {
  const Bundle far = 1.0f - 2.0f / one_plus_exp(magnitude(x), 2.0f);
  const Bundle near =
      x * polynomial(x * x, 1.0f, -0.333329588f, 0.133209422f, -0.0526841395f, 0.0164587516f);
  return if_below(magnitude(x), 0.55f, near, with_sign_of(x, far));
}

// log((1 + s) / (1 - s)) by its series, for |s| <= 1/3, within 1e-8.
HWY_INLINE Bundle log_of_ratio(const Bundle& s) {
  return s * polynomial(s * s, 2.0f, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11, 2.0f / 13);
}

HWY_INLINE Bundle logarithm(const Bundle& x) {
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  const Bundle normal = if_below(x, kLeastNormal, x * 0x1p24f, x);
  // x = mantissa * 2^exponent, with the mantissa within [0.75, 1.5).
  const auto exponent_of = [](Vector v) {
    return hn::ShiftRight<23>(bits_of(v) - bits_of(splat(0.75f)));
  };
  const Bundle mantissa = each(
      [&](Vector v) { return from_bits(bits_of(v) - hn::ShiftLeft<23>(exponent_of(v))); }, normal);
  const Bundle exponent =
      each([&](Vector v) { return hn::ConvertTo(Floats(), exponent_of(v)); }, normal) -
      if_below(x, kLeastNormal, 24.0f, 0.0f);
  const Bundle result = multiply_add(exponent, std::numbers::ln2_v<float>,
                                     log_of_ratio((mantissa - 1.0f) / (mantissa + 1.0f)));
  const Bundle not_positive =
      if_below(x, 0.0f, std::numeric_limits<float>::quiet_NaN(), -kInfinity);
  return if_below(x, std::numeric_limits<float>::denorm_min(), not_positive,
                  if_below(x, kInfinity, result, x));
}

// log(1 + e^x)
HWY_INLINE Bundle soft_plus(const Bundle& x) {
  const Bundle small = exponential(magnitude(x) * -1.0f);
  return at_least(x, 0.0f) + log_of_ratio(small / (small + 2.0f));
}

// tanh(log(1 + e^x)), which is a rational function of e^x.
HWY_INLINE Bundle mish_factor(const Bundle& x) {
  const Bundle power = exponential(clamped(x, -kInfinity, 20.0f));
  const Bundle product = power * (power + 2.0f);
  return product / (product + 2.0f);
}

// The sine or the cosine, to the last bit or two.
template <bool kCosine>
HWY_INLINE Bundle sinusoid(const Bundle& x) {
  // The parts of pi are so short that their multiples are exact up to this limit.
  constexpr float kLimit = 8192;
  constexpr float kPi[] = {0x1.92p1f, 0x1.fb4p-11f, 0x1.444p-23f, 0x1.68c234p-38f};
  constexpr float kToInteger = 0x1.8p23f;
  constexpr float kPhase = kCosine ? 0.5f : 0;
  const Bundle turns = multiply_add(x, std::numbers::inv_pi_v<float>, kPhase) + kToInteger;
  const Bundle nearest_zero = turns - kToInteger - kPhase;
  Bundle rest = x;
  for (const float part : kPi) {
    rest = multiply_add(nearest_zero, -part, rest);
  }
  const Bundle near = rest * polynomial(rest * rest, 1.0f, -0.166666666f, 0.00833333095f,
                                        -0.00019840848f, 2.75243676e-06f, -2.38711939e-08f);
  return each(
      [](Vector angle, Vector sine, Vector count) {
        const Vector result = hn::Xor(sine, from_bits(hn::ShiftLeft<31>(bits_of(count))));
        if (HWY_LIKELY(hn::AllTrue(Floats(), hn::Abs(angle) < splat(kLimit)))) return result;
        float lanes[kLanes];
        store(angle, lanes);
        for (float& lane : lanes) {
          lane = kCosine ? __builtin_cosf(lane) : __builtin_sinf(lane);
        }
        return load(lanes);
      },
      x, near, turns);
}

// Rises from 0 at -3 to 1 at 3.
HWY_INLINE Bundle ramp(const Bundle& x) { return clamped(x + 3.0f, 0, 6) * (1.0f / 6); }

// e^x - 1 for x <= 0.
HWY_INLINE Bundle negative_expm1(const Bundle& x) {
  return if_below(x, -0.34f, exponential(x) - 1.0f, small_expm1(x));
}

}  // namespace decant::cpu::DECANT_ISA
