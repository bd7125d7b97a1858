#include "decant/ir/composites/quantization.h"

#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"

namespace decant {

bool is_single(Expr parameter) {
  return parameter.shape().is_static() && element_count(parameter.shape().to_ints()) == 1;
}

Expr spread(Expr parameter, int64_t axis, int64_t rank) {
  if (!parameter) return parameter;
  if (is_single(parameter)) return as_scalar(parameter);
  return parameter.rank() == 1 ? along_axis(parameter, axis, rank) : parameter;
}

Expr less_zero_point(Expr stored, Expr zero_point, ElementType type) {
  return zero_point ? cast(stored, type) - cast(zero_point, type) : cast(stored, type);
}

Quantization Quantization::along(int64_t axis, int64_t rank) const {
  return {spread(scale, axis, rank), spread(zero_point, axis, rank)};
}

Expr Quantization::dequantize(Expr stored) const {
  return less_zero_point(stored, zero_point, scale.type()) * scale;
}

Expr Quantization::quantize(Expr real, ElementType type) const {
  Expr steps = widened(scale->scalar() == 1 ? real : real / scale);
  if (is_integer(type)) steps = build(ops::Round, {steps});
  if (zero_point) steps = steps + cast(zero_point, steps.type());
  return saturating_cast(steps, type);
}

}  // namespace decant
