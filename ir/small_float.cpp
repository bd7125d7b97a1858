#include "decant/ir/small_float.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace decant {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

// The quantiles of a normal distribution that QLoRA defines, scaled to [-1, 1].
constexpr std::array<float, 16> nf4_levels = {
    -1.0F,        -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
    -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
    0.44070983F,  0.562617F,   0.72295684F,  1.0F};

/// A sign bit, an exponent and a mantissa, with subnormals.
struct Format {
  int mantissa_bits;
  int bias;
  uint8_t sign;      ///< The sign bit.
  uint8_t largest;   ///< The code of the largest finite value.
  uint8_t overflow;  ///< What anything larger becomes.
  uint8_t nan;
};

Format format_of(ElementType type) {
  switch (type) {
    case ElementType::f4e2m1:
      return {1, 1, 0x08, 0x07, 0x07, 0x08};
    case ElementType::f8e4m3:
      return {3, 7, 0x80, 0x7E, 0x7F, 0x7F};
    case ElementType::f8e4m3fnuz:
      return {3, 8, 0x80, 0x7F, 0x80, 0x80};
    case ElementType::f8e5m2:
      return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
    default:
      return {2, 16, 0x80, 0x7F, 0x80, 0x80};
  }
}

/// These types spend the code of negative zero on NaN.
bool has_one_zero(ElementType type) {
  return type == ElementType::f8e4m3fnuz || type == ElementType::f8e5m2fnuz;
}

uint8_t encode_nf4(double value) {
  const auto distance = [&](float level) { return std::abs(level - value); };
  return std::ranges::min_element(nf4_levels, {}, distance) - nf4_levels.begin();
}

uint8_t encode_power_of_two(double value) {
  if (!(value >= 0) || std::isinf(value)) return 0xFF;
  if (value == 0) return 0;
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::clamp(exponent + 126 + (fraction >= 0.75 ? 1 : 0), 0, 0xFF);
}

}  // namespace

double decode_small_float(ElementType type, uint8_t code) {
  if (type == ElementType::nf4) return nf4_levels[code & 0xF];
  if (type == ElementType::f8e8m0) return code == 0xFF ? nan : std::ldexp(1.0, code - 127);
  const Format format = format_of(type);
  if (has_one_zero(type) && code == format.nan) return nan;

  const int magnitude_code = code & (format.sign - 1);
  const int exponent = magnitude_code >> format.mantissa_bits;
  const int unit = 1 << format.mantissa_bits;
  const int mantissa = magnitude_code % unit + (exponent > 0 ? unit : 0);
  double magnitude =
      std::ldexp(mantissa, std::max(exponent, 1) - format.bias - format.mantissa_bits);
  if (magnitude_code > format.largest) {
    magnitude = type == ElementType::f8e5m2 && magnitude_code == format.overflow ? infinity : nan;
  }
  return (code & format.sign) != 0 ? -magnitude : magnitude;
}

uint8_t encode_small_float(ElementType type, double value) {
  if (type == ElementType::nf4) return encode_nf4(value);
  if (type == ElementType::f8e8m0) return encode_power_of_two(value);
  const Format format = format_of(type);
  if (std::isnan(value)) return format.nan;

  // Codes count the representable magnitudes, so a mantissa that rounds up carries by itself.
  const double magnitude = std::min(std::abs(value), 1e9);
  const int smallest_exponent = 1 - format.bias;
  const int exponent = std::max(std::ilogb(magnitude), smallest_exponent);
  const double mantissa = std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent));
  int code = ((exponent - smallest_exponent) << format.mantissa_bits) + static_cast<int>(mantissa);
  if (code > format.largest) code = format.overflow;
  if (code == 0 && has_one_zero(type)) return 0;
  return code | (std::signbit(value) ? format.sign : 0);
}

}  // namespace decant
