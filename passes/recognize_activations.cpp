#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"

// Exporters order and bracket these formulas in many ways, so the rules compare what an
// expression computes rather than how it is written.

namespace decant {
namespace {

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> as_cubic(const Value* value, const Value* x, int depth = 6) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = value->scalar()) return Cubic{*number};
  const Node& node = *value->producer();
  if (depth == 0 || node.inputs().size() != 2 || !node.op().traits.elementwise) return std::nullopt;
  std::optional<Cubic> a = as_cubic(node.input(0), x, depth - 1);
  const std::optional<Cubic> b = a ? as_cubic(node.input(1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (node.is(ops::Multiply)) return times(*a, *b);
  if (node.is(ops::Divide) && node.input(1)->scalar()) return times(*a, {1 / (*b)[0]});
  if (node.is(ops::Power) && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
  if (!node.is(ops::Add)) return std::nullopt;
  std::ranges::transform(*a, *b, a->begin(), std::plus{});
  return a;
}

bool computes(const Value* value, const Value* x, const Cubic& expected) {
  const std::optional<Cubic> found = as_cubic(value, x);
  return found &&
         std::ranges::equal(*found, expected, [](double a, double b) { return is_about(a, b); });
}

/// A node's result as `factor * a * b`.
struct ProductOfTwo {
  Value* a = nullptr;
  Value* b = nullptr;
  double factor = 1;
};

ProductOfTwo as_product(const Node& root) {
  const Node* product = &root;
  double factor = 1;
  if (const auto [rest, constant] = split_constant(&root); rest) {
    const std::optional<double> number = constant->scalar();
    const Scaled scaled = strip_scale(rest);
    product = made_only_by(scaled.base, ops::Multiply);
    if (!number || !product) return {};
    factor = root.is(ops::Divide) ? scaled.factor / *number : scaled.factor * *number;
  }
  if (!product->is(ops::Multiply)) return {};
  const Scaled a = strip_scale(product->input(0));
  const Scaled b = strip_scale(product->input(1));
  return {a.base, b.base, factor * a.factor * b.factor};
}

std::optional<GeluMode> gelu_mode_of(const Value* gate, const Value* x) {
  const auto [curve, one] = split_constant(made_only_by(gate, ops::Add));
  if (!is_about(one, 1)) return std::nullopt;
  if (const Node* erf = made_only_by(curve, ops::Erf)) {
    if (computes(erf->input(0), x, {0, 1 / std::numbers::sqrt2})) return GeluMode::erf;
  }
  if (const Node* tanh = made_only_by(curve, ops::Tanh)) {
    const double slope = std::sqrt(2 / std::numbers::pi);
    if (computes(tanh->input(0), x, {0, slope, 0, slope * 0.044715})) return GeluMode::tanh;
  }
  return std::nullopt;
}

/// Whether `gate` is `height` times the hard sigmoid of x.
bool is_hard_sigmoid(const Value* gate, const Value* x, double height) {
  const Node* clamp = made_only_by(gate, ops::Clamp);
  return clamp && (*clamp)[attr::min] == 0 && is_about((*clamp)[attr::max], height) &&
         computes(clamp->input(0), x, {height / 2, height / 6});
}

/// The one op that computes `factor * x * gate`, if there is one.
Value* build_gated(Builder& builder, Value* x, const Value* gate, double factor) {
  if (const std::optional<GeluMode> mode = gelu_mode_of(gate, x); mode && is_about(factor, 0.5)) {
    return builder.op(ops::Gelu, {x}, {{attr::approximation_mode, *mode}});
  }
  if (is_hard_sigmoid(gate, x, 1 / factor)) return builder.op(ops::HSwish, {x});
  const Node& curve = *gate->producer();
  if (factor != 1 || curve.inputs() != Values{x}) return nullptr;
  if (curve.is(ops::Sigmoid)) return builder.op(ops::Swish, {x});
  return curve.is(ops::HSigmoid) ? builder.op(ops::HSwish, {x}) : nullptr;
}

/// A one-element constant of a higher rank would have added axes.
bool keeps_rank(const Node& root, const Value* x) {
  return is_float(x->element()) && x->shape().has_rank() && root.output()->shape().has_rank() &&
         root.output()->rank() == x->rank();
}

Value* recognize_gated(Builder& builder, Node& root) {
  const auto [a, b, factor] = as_product(root);
  if (!a) return nullptr;
  for (const auto& [x, gate] : {std::pair(a, b), std::pair(b, a)}) {
    if (!keeps_rank(root, x)) continue;
    if (Value* fused = build_gated(builder, x, gate, factor)) return fused;
  }
  return nullptr;
}

/// What `value` is the mean of, over `axes`, which it sets if they are not known yet.
Value* averaged(const Value* value, std::optional<Ints>& axes) {
  const Node* mean = made_by(value, ops::ReduceMean);
  const std::optional<Ints> own = sorted_axes(mean);
  if (!own || !(*mean)[attr::keep_dims] || (axes && own != axes)) return nullptr;
  axes = own;
  return mean->input(0);
}

/// centered / sqrt(mean(centered^2) + epsilon), where centered = x - mean(x)
Value* recognize_layer_norm(Builder& builder, Node& root) {
  const Value* centered = root.input(0);
  const Node* subtract = made_by(centered, ops::Subtract);
  const Node* sqrt = made_only_by(root.input(1), ops::Sqrt);
  if (!subtract || !sqrt) return nullptr;
  Value* x = subtract->input(0);
  const auto [variance, epsilon] = split_constant(made_only_by(sqrt->input(0), ops::Add));
  if (!variance || !(epsilon->scalar() > 0) || !keeps_rank(root, x)) return nullptr;

  std::optional<Ints> axes;
  if (averaged(subtract->input(1), axes) != x || axes->empty()) return nullptr;
  if (other_input(made_by(averaged(variance, axes), ops::Multiply), centered) != centered) {
    return nullptr;
  }
  return builder.op(ops::MVN, {x, builder.ints(*axes)}, {{attr::epsilon, *epsilon->scalar()}});
}

}  // namespace

std::vector<Rule> activation_rules() {
  return {
      {ops::Multiply, recognize_gated},
      {ops::Divide, recognize_gated},
      {ops::Divide, recognize_layer_norm},
  };
}

}  // namespace decant
