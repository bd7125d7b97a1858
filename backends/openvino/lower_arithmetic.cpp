#include <algorithm>

#include "decant/backends/openvino/lowering.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::openvino {
namespace {

using enum ElementType;

/// OpenVINO applies a slope of rank 1 along the channels, where NumPy would take the last axis.
Expr align_slope(const Node&, const Exprs& inputs) {
  const Expr x = inputs[0];
  const Expr slope = inputs[1];
  if (slope.rank() != 1 || slope.shape()[0] == 1 || x.rank() <= 2) return {};
  return build(ops::PRelu, {x, along_axis(slope, x.rank() - 1, x.rank())});
}

/// OpenVINO's CPU device divides integers as f32, which is exact for sizes and for narrow types.
/// It also ignores the attribute that asks it to round down.
bool needs_exact_division(const Node& node) {
  const ValueType& type = node.output()->type();
  const auto is_size = [](const Dim& value) { return value.bounds().min != -Bounds::unbounded; };
  if (type.values && std::ranges::all_of(*type.values, is_size)) return false;
  return type.element == i32 || type.element == i64;
}

/// Refines an f32 estimate with exact remainders. It uses no comparison and no Abs, which
/// would draw the ops around them into f32 too.
Expr exact_quotient(Expr a, Expr b, bool rounds_down) {
  const auto estimate = [&](Expr dividend) {
    return cast(cast(dividend, f32) / cast(b, f32), a.type());
  };
  const auto sign = [](Expr x) { return build(ops::Sign, {x}); };
  Expr quotient = estimate(a);
  for (int known_bits = 22; known_bits < bit_width(a.type()); known_bits += 22) {
    quotient = quotient + estimate(a - quotient * b);
  }
  Expr rest = a - quotient * b;
  const Expr falls_short = sign(sign(rest * sign(rest) - b * sign(b)) + 1);
  quotient = quotient + falls_short * sign(rest) * sign(b);
  rest = a - quotient * b;
  const Expr overshoots = maximum(sign(rest) * sign(rounds_down ? b : a) * -1, 0);
  return quotient + overshoots * sign(rest) * sign(b);
}

Expr divide(const Node& node, const Exprs& inputs) {
  if (!needs_exact_division(node)) return {};
  return exact_quotient(inputs[0], inputs[1], node[attr::rounds_down]);
}

Expr remainder(const Node& node, const Exprs& inputs) {
  if (!needs_exact_division(node)) return {};
  return inputs[0] - exact_quotient(inputs[0], inputs[1], node.is(ops::FloorMod)) * inputs[1];
}

}  // namespace

std::vector<Rule> arithmetic_lowering_rules() {
  return {
      widening_rule(has_element_type),    lowering(ops::PRelu, align_slope),
      lowering(ops::Divide, divide),      lowering(ops::Mod, remainder),
      lowering(ops::FloorMod, remainder),
  };
}

}  // namespace decant::openvino
