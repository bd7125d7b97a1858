// Arithmetic, comparisons, logic, activations and casts.

#include "decant/ir/ops/elementwise.h"

#include <cfloat>
#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/special.h"
#include "decant/ir/ops/text.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Expr fold_inputs(const OpDef& op, NodeReader& node) {
  Expr result = node.input(0);
  for (const Expr& next : node.inputs(1)) {
    result = binary(op, result, next);
  }
  return result;
}

ImportFunction variadic(const OpDef& op) {
  return [&op](NodeReader& node) { return fold_inputs(op, node); };
}

Expr mean_of_inputs(NodeReader& node) { return fold_inputs(ops::Add, node) / node.inputs().size(); }

Expr power(NodeReader& node) {
  const Expr base = node.input(0);
  const Expr exponent = node.input(1);
  ElementType common = base.type();
  if (exponent.type() != common && is_float(common)) common = common == f64 ? f64 : f32;
  if (is_integer(common) && is_float(exponent.type())) common = f64;
  return cast(binary(ops::Power, cast(base, common), cast(exponent, common)), base.type());
}

Expr remainder(NodeReader& node) {
  return binary(node.flag("fmod") ? ops::Mod : ops::FloorMod, node.input(0), node.input(1));
}

Expr bit_shift(NodeReader& node) {
  node.get<std::string>("direction");
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return binary(left ? ops::BitwiseLeftShift : ops::BitwiseRightShift, node.input(0),
                node.input(1));
}

Expr is_infinite(NodeReader& node) {
  return build(ops::IsInf, {widened(node.input(0))},
               {{attr::detect_negative, node.flag("detect_negative", true)},
                {attr::detect_positive, node.flag("detect_positive", true)}});
}

Expr clip_by_attributes(NodeReader& node) {
  return clip(node.input(0), node.real("min", -FLT_MAX), node.real("max", FLT_MAX));
}

Expr clip_by_inputs(NodeReader& node) {
  Expr x = node.input(0);
  const Expr low = node.optional_input(1);
  const Expr high = node.optional_input(2);
  if (is_float(x.type()) && low && high && low->scalar() && high->scalar()) {
    return clip(x, *low->scalar(), *high->scalar());
  }
  if (low) x = maximum(x, as_scalar(low));
  return high ? minimum(x, as_scalar(high)) : x;
}

Expr elu(Expr x, double alpha) { return build(ops::Elu, {x}, {{attr::alpha, alpha}}); }

Expr selu(NodeReader& node) {
  return elu(node.input(0), node.real("alpha", 1.6732632F)) * node.real("gamma", 1.050701F);
}

Expr celu(NodeReader& node) {
  const Expr x = node.input(0);
  const double alpha = node.real("alpha", 1);
  return where(x > 0, x, (exp(x / alpha) - 1) * alpha);
}

Expr thresholded_relu(NodeReader& node) {
  const Expr x = node.input(0);
  return where(x > node.real("alpha", 1), x, 0);
}

Expr shrink(NodeReader& node) {
  const ElementType type = node.input(0).type();
  const Expr x = cast(node.input(0), is_float(type) ? type : f64);
  const double threshold = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return cast(where(x < -threshold, x + bias, where(x > threshold, x - bias, 0)), type);
}

Expr binarize(NodeReader& node) {
  const Expr x = node.input(0);
  return cast(cast(x, x.type() == f32 ? f32 : f64) > node.real("threshold", 0), x.type());
}

Expr bit_cast(NodeReader& node) {
  return build(ops::BitCast, {node.input(0)}, {{attr::destination_type, node.element_type("to")}});
}

/// e8m0 holds the powers of two from 2^-127 to 2^127, and NaN.
Expr cast_to_exponent(Expr x, std::string_view rounding, bool saturate) {
  const double least = std::ldexp(1.0, -127);
  const double most = std::ldexp(1.0, 127);
  const Expr magnitude = abs(cast(x, f64));
  const Expr held = clip(magnitude, least, most);
  const Expr nearest = cast(cast(held, f8e8m0), f64);
  Expr power = where(nearest > held, nearest / 2, nearest);
  if (rounding == "up") power = where(held > power, power * 2, power);
  if (rounding == "nearest") power = where(held >= power * 1.5, power * 2, power);
  return cast(saturate ? power : where(equal(held, magnitude), power, NAN), f8e8m0);
}

Expr cast_as_specified(NodeReader& node, ElementType type) {
  const Expr x = node.input(0);
  const bool saturate = node.flag("saturate", true);
  const std::string_view rounding = node.choice("round_mode", {"up", "down", "nearest"});
  if (x.type() == type) return x;
  if (x.type() == string || type == string) {
    return build(ops::ConvertText, {x}, {{attr::destination_type, type}});
  }
  if (type == f8e8m0) return cast_to_exponent(x, rounding, saturate);
  if (!is_float8(type) || !saturate) return cast(x, type);

  const bool infinity_gives_nan = node.opset() < 24 && (type == f8e4m3fnuz || type == f8e5m2fnuz);
  if (!infinity_gives_nan || !is_float(x.type())) return saturating_cast(x, type);
  return saturating_cast(where(build(ops::IsInf, {widened(x)}), NAN, widened(x)), type);
}

}  // namespace

Importers elementwise_importers() {
  using Node = NodeReader&;
  return {
      {"Abs", 6, direct(ops::Abs)},
      {"Acos", 7, direct(ops::Acos)},
      {"Acosh", 9, direct(ops::Acosh)},
      {"Asin", 7, direct(ops::Asin)},
      {"Asinh", 9, direct(ops::Asinh)},
      {"Atan", 7, direct(ops::Atan)},
      {"Atanh", 9, direct(ops::Atanh)},
      {"Ceil", 6, direct(ops::Ceiling)},
      {"Cos", 7, direct(ops::Cos)},
      {"Cosh", 9, direct(ops::Cosh)},
      {"Erf", 9, direct(ops::Erf)},
      {"Exp", 6, direct(ops::Exp)},
      {"Floor", 6, direct(ops::Floor)},
      {"Log", 6, direct(ops::Log)},
      {"Neg", 6, direct(ops::Negative)},
      {"Reciprocal", 6, [](Node node) { return 1 / node.input(0); }},
      {"Round", 11, direct(ops::Round)},
      {"Sign", 9, direct(ops::Sign)},
      {"Sin", 7, direct(ops::Sin)},
      {"Sinh", 9, direct(ops::Sinh)},
      {"Sqrt", 6, direct(ops::Sqrt)},
      {"Tan", 7, direct(ops::Tan)},
      {"Tanh", 6, direct(ops::Tanh)},

      {"Add", 7, direct(ops::Add, 2)},
      {"Sub", 7, direct(ops::Subtract, 2)},
      {"Mul", 7, direct(ops::Multiply, 2)},
      {"Div", 7, direct(ops::Divide, 2)},
      {"Mod", 10, remainder},
      {"Pow", 7, power},
      {"Max", 6, variadic(ops::Maximum)},
      {"Min", 6, variadic(ops::Minimum)},
      {"Sum", 6, variadic(ops::Add)},
      {"Mean", 6, mean_of_inputs},

      {"Equal", 7, direct(ops::Equal, 2)},
      {"Greater", 7, direct(ops::Greater, 2)},
      {"GreaterOrEqual", 12, direct(ops::GreaterEqual, 2)},
      {"Less", 7, direct(ops::Less, 2)},
      {"LessOrEqual", 12, direct(ops::LessEqual, 2)},
      {"IsInf", 10, is_infinite},
      {"IsNaN", 9, [](Node node) { return build(ops::IsNaN, {widened(node.input(0))}); }},
      {"And", 7, direct(ops::LogicalAnd, 2)},
      {"Or", 7, direct(ops::LogicalOr, 2)},
      {"Xor", 7, direct(ops::LogicalXor, 2)},
      {"Not", 1, direct(ops::LogicalNot)},
      {"Where", 9, direct(ops::Select, 3)},
      {"BitShift", 11, bit_shift},
      {"BitwiseAnd", 18, direct(ops::BitwiseAnd, 2)},
      {"BitwiseOr", 18, direct(ops::BitwiseOr, 2)},
      {"BitwiseXor", 18, direct(ops::BitwiseXor, 2)},
      {"BitwiseNot", 18, direct(ops::BitwiseNot)},

      {"Celu", 12, celu},
      {"Clip", 6, clip_by_attributes},
      {"Clip", 11, clip_by_inputs},
      {"Elu", 6, [](Node node) { return elu(node.input(0), node.real("alpha", 1)); }},
      {"Gelu", 20,
       [](Node node) {
         return gelu(node.input(0), node.choice("approximate", {"none", "tanh"}) == "tanh");
       }},
      {"HardSigmoid", 6,
       [](Node node) {
         return hard_sigmoid(node.input(0), node.real("alpha", 0.2F), node.real("beta", 0.5));
       }},
      {"HardSwish", 14, direct(ops::HSwish)},
      {"LeakyRelu", 6,
       [](Node node) { return binary(ops::PRelu, node.input(0), node.real("alpha", 0.01F)); }},
      {"Mish", 18, direct(ops::Mish)},
      {"PRelu", 7, direct(ops::PRelu, 2)},
      {"Relu", 6, direct(ops::Relu)},
      {"Selu", 6, selu},
      {"Shrink", 9, shrink},
      {"Sigmoid", 6, direct(ops::Sigmoid)},
      {"Softplus", 1, direct(ops::SoftPlus)},
      {"Softsign", 1, direct(ops::SoftSign)},
      {"Swish", 24, [](Node node) { return swish(node.input(0), node.real("alpha", 1)); }},
      {"ThresholdedRelu", 1, thresholded_relu},

      {"ai.onnx.ml.Binarizer", 1, binarize},

      {"BitCast", 26, bit_cast},
      {"Cast", 6, [](Node node) { return cast_as_specified(node, node.element_type("to")); }},
      {"CastLike", 15, [](Node node) { return cast_as_specified(node, node.input(1).type()); }},
  };
}

}  // namespace decant::onnx
