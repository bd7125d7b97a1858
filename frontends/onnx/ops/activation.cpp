#include "decant/frontends/onnx/ops/activation.h"

#include <algorithm>
#include <cfloat>
#include <optional>
#include <utility>

#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strings.h"

namespace decant::onnx {
namespace {

struct Kind {
  std::string_view name;
  Expr (*function)(Expr x, double alpha, double beta);
  /// The defaults of the parameters that it has.
  std::optional<float> alpha;
  std::optional<float> beta;
};

constexpr Kind kinds[] = {
    {"relu", [](Expr x, double, double) { return build(ops::Relu, {x}); }},
    {"tanh", [](Expr x, double, double) { return build(ops::Tanh, {x}); }},
    {"sigmoid", [](Expr x, double, double) { return build(ops::Sigmoid, {x}); }},
    {"softplus", [](Expr x, double, double) { return build(ops::SoftPlus, {x}); }},
    {"softsign", [](Expr x, double, double) { return build(ops::SoftSign, {x}); }},
    {"elu", [](Expr x, double a, double) { return build(ops::Elu, {x}, {{attr::alpha, a}}); }, 1},
    {"leakyrelu", [](Expr x, double a, double) { return binary(ops::PRelu, x, a); }, 0.01F},
    {"thresholdedrelu", [](Expr x, double a, double) { return where(x > a, x, 0); }, 1},
    {"affine", [](Expr x, double a, double b) { return x * a + b; }, 1, 0},
    {"scaledtanh", [](Expr x, double a, double b) { return build(ops::Tanh, {x * b}) * a; }, 1, 1},
    {"hardsigmoid", hard_sigmoid, 0.2F, 0.5F},
    {"clip", [](Expr x, double a, double b) { return clip(x, a, b); }, -FLT_MAX, FLT_MAX},
};

double take(std::span<const double>& given, std::optional<float> fallback) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  return std::exchange(given, given.subspan(1)).front();
}

}  // namespace

Activation::Activation(std::string_view name, std::span<const double>& alphas,
                       std::span<const double>& betas) {
  const Kind* kind = std::ranges::find(kinds, lower_case(name), &Kind::name);
  require(kind != std::end(kinds), "the activation '{}' is not supported", name);
  function_ = kind->function;
  alpha_ = take(alphas, kind->alpha);
  beta_ = take(betas, kind->beta);
}

}  // namespace decant::onnx
