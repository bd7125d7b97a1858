#include "decant/ir/composites/numeric.h"

#include <cfloat>
#include <cmath>

#include "decant/ir/error.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/small_float.h"

namespace decant {

ValueRange range_of(ElementType type) {
  const int bits = bit_width(type);
  if (is_integer(type)) {
    const double count = std::ldexp(1.0, bits);
    return is_signed(type) ? ValueRange{-count / 2, count / 2 - 1} : ValueRange{0, count - 1};
  }
  if (type == ElementType::f32) return {-FLT_MAX, FLT_MAX};
  if (type == ElementType::bf16) return {-0x1.FEp127, 0x1.FEp127};
  if (type == ElementType::f16) return {-0x1.FFCp15, 0x1.FFCp15};
  require(is_float(type) && bits <= 8, "expected a number of at most 32 bits, found {}", type);
  double highest = 0;
  for (int code = 0; code < 1 << bits; ++code) {
    const double value = decode_small_float(type, code);
    if (std::isfinite(value)) highest = std::max(highest, value);
  }
  return {-highest, highest};
}

Expr saturating_cast(Expr x, ElementType type) {
  const ValueRange range = range_of(type);
  const Expr real = is_float(x.type()) ? widened(x) : cast(x, ElementType::f32);
  return cast(clip(real, range.lowest, range.highest), type);
}

bool is_float8(ElementType type) { return is_float(type) && bit_width(type) == 8; }

Expr gelu(Expr x, bool approximate) {
  const GeluMode mode = approximate ? GeluMode::tanh : GeluMode::erf;
  return build(ops::Gelu, {x}, {{attr::approximation_mode, mode}});
}

Expr swish(Expr x, double alpha) {
  return alpha == 1 ? build(ops::Swish, {x}) : x * build(ops::Sigmoid, {x * alpha});
}

Expr hard_sigmoid(Expr x, double alpha, double beta) {
  if (alpha == 1.0F / 6 && beta == 0.5) return build(ops::HSigmoid, {x});
  return clip(x * alpha + beta, 0.0, 1.0);
}

Expr scaled(Expr x, double factor) { return factor == 1 ? x : x * factor; }

}  // namespace decant
