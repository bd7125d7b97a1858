#include <algorithm>
#include <cmath>
#include <numbers>

#include "decant/ir/ops/elementwise_kit.h"

namespace decant::ops {
namespace {

using namespace elementwise;

template <Domain domain, class Function>
void map_elements(const Evaluation& run, Function function) {
  with_wide_type<domain>(run.inputs[0].type(), [&]<class T>(T) {
    using Result = decltype(function(T{}));
    const Tensor x = operand(run, 0, element_type_of<T>());
    const Tensor y(element_type_of<Result>(), x.dims());
    std::transform(x.data<T>(), x.data<T>() + x.size(), y.data<Result>(), function);
    run.store(y);
  });
}

template <Domain domain>
ValueTypes infer_same(const Inference& in) {
  return {infer_broadcast(in, domain)};
}

ValueTypes infer_test(const Inference& in) {
  return {{ElementType::boolean, infer_broadcast(in, Domain::reals).shape}};
}

const OpDef& define_unary(std::string_view name, int opset, OpDef rest) {
  rest.name = name;
  rest.opset = opset;
  rest.traits.elementwise = true;
  if (!rest.infer) rest.infer = infer_same<Domain::numbers>;
  return define(std::move(rest));
}

/// An op without attributes, from a function of one element.
template <Domain domain = Domain::reals, class Function>
const OpDef& unary(std::string_view name, int opset, Function, OpDef rest = {}) {
  if (!rest.infer) rest.infer = infer_same<domain>;
  rest.evaluate = [](const Evaluation& run) { map_elements<domain>(run, Function{}); };
  return define_unary(name, opset, std::move(rest));
}

/// An op that leaves integers as they are.
template <class Function>
const OpDef& rounding(std::string_view name, Function) {
  return unary<Domain::numbers>(name, 1, []<class T>(T x) -> T {
    if constexpr (std::is_integral_v<T>) return x;
    return static_cast<T>(Function{}(static_cast<double>(x)));
  });
}

/// By Newton's method on erfc, which keeps its precision near 1.
double inverse_erf(double y) {
  const double tail = 1 - std::abs(y);
  if (!(tail > 0)) return tail == 0 ? y * INFINITY : NAN;
  double x = std::sqrt(-std::log1p(-y * y));
  for (int step = 0; step < 8; ++step) {
    const double excess = tail < 0.5 ? std::erfc(x) - tail : std::abs(y) - std::erf(x);
    x += excess * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi);
  }
  return std::copysign(x, y);
}

template <class T>
T negate(T x) {
  if constexpr (std::is_integral_v<T>) return static_cast<T>(0 - static_cast<uint64_t>(x));
  return -x;
}

template <class T>
T absolute(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x > 0 ? x : negate(x);
}

template <class T>
T sign(T x) {
  if (x > 0) return 1;
  return x < T{0} ? static_cast<T>(-1) : x;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double hard_sigmoid(double x) { return std::clamp(x + 3, 0.0, 6.0) / 6; }

void evaluate_gelu(const Evaluation& run) {
  const bool exact = run.attrs[attr::approximation_mode] == GeluMode::erf;
  map_elements<Domain::reals>(run, [&](double x) {
    if (exact) return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  });
}

void evaluate_round(const Evaluation& run) {
  if (!is_float(run.inputs[0].type())) return run.store(run.inputs[0]);
  const bool to_even = run.attrs[attr::round_mode] == RoundMode::half_to_even;
  map_elements<Domain::reals>(
      run, [&](double x) { return to_even ? std::nearbyint(x) : std::round(x); });
}

void evaluate_elu(const Evaluation& run) {
  const double alpha = run.attrs[attr::alpha];
  map_elements<Domain::reals>(run, [&](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

void evaluate_clamp(const Evaluation& run) {
  const bool whole = !is_float(run.inputs[0].type());
  const double low = whole ? std::ceil(run.attrs[attr::min]) : run.attrs[attr::min];
  const double high = whole ? std::floor(run.attrs[attr::max]) : run.attrs[attr::max];
  map_elements<Domain::numbers>(run, [&]<class T>(T x) {
    if (static_cast<double>(x) < low) x = static_cast<T>(low);
    return static_cast<double>(x) > high ? static_cast<T>(high) : x;
  });
}

void evaluate_is_inf(const Evaluation& run) {
  const bool negative = run.attrs[attr::detect_negative];
  const bool positive = run.attrs[attr::detect_positive];
  map_elements<Domain::reals>(
      run, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

void evaluate_bitwise_not(const Evaluation& run) {
  const int64_t bits = run.inputs[0].type() == ElementType::boolean ? 1 : -1;
  map_elements<Domain::integers>(run, [&]<class T>(T x) { return x ^ static_cast<T>(bits); });
}

ValueTypes infer_negative(const Inference& in) {
  ValueType output = infer_broadcast(in, Domain::numbers);
  follow_values(in, output, [](const Dims& x) { return x[0] * -1; });
  return {output};
}

ValueTypes infer_not(const Inference& in) {
  ValueType output = infer_broadcast(in, Domain::booleans);
  follow_values(in, output, [](const Dims& x) { return 1 - x[0]; });
  return {output};
}

ValueTypes infer_convert(const Inference& in) {
  ValueType output{in.attrs[attr::destination_type], infer_broadcast(in, Domain::numbers).shape};
  require(!is_object(output.element), "numbers cannot be converted to {}", output.element);
  if (output.element != ElementType::boolean) {
    follow_values(in, output, [](const Dims& x) { return x[0]; });
  }
  return {output};
}

}  // namespace

const OpDef& Abs = unary<Domain::numbers>("Abs", 1, [](auto x) { return absolute(x); });
const OpDef& Sign = unary<Domain::numbers>("Sign", 1, [](auto x) { return sign(x); });
const OpDef& Negative = unary<Domain::numbers>("Negative", 1, [](auto x) { return negate(x); },
                                               {.infer = infer_negative});
const OpDef& Relu = unary<Domain::numbers>(
    "Relu", 1, []<class T>(T x) { return std::max(x, T{0}); }, {.ir_name = "ReLU"});
const OpDef& Floor = rounding("Floor", [](double x) { return std::floor(x); });
const OpDef& Ceiling = rounding("Ceiling", [](double x) { return std::ceil(x); });

const OpDef& Exp = unary("Exp", 1, [](double x) { return std::exp(x); });
const OpDef& Log = unary("Log", 1, [](double x) { return std::log(x); });
const OpDef& Sqrt = unary("Sqrt", 1, [](double x) { return std::sqrt(x); });
const OpDef& Erf = unary("Erf", 1, [](double x) { return std::erf(x); });
const OpDef& ErfInv = unary("ErfInv", 17, [](double x) { return inverse_erf(x); });
const OpDef& Sin = unary("Sin", 1, [](double x) { return std::sin(x); });
const OpDef& Cos = unary("Cos", 1, [](double x) { return std::cos(x); });
const OpDef& Tan = unary("Tan", 1, [](double x) { return std::tan(x); });
const OpDef& Asin = unary("Asin", 1, [](double x) { return std::asin(x); });
const OpDef& Acos = unary("Acos", 1, [](double x) { return std::acos(x); });
const OpDef& Atan = unary("Atan", 1, [](double x) { return std::atan(x); });
const OpDef& Sinh = unary("Sinh", 1, [](double x) { return std::sinh(x); });
const OpDef& Cosh = unary("Cosh", 1, [](double x) { return std::cosh(x); });
const OpDef& Tanh = unary("Tanh", 1, [](double x) { return std::tanh(x); });
const OpDef& Asinh = unary("Asinh", 4, [](double x) { return std::asinh(x); });
const OpDef& Acosh = unary("Acosh", 4, [](double x) { return std::acosh(x); });
const OpDef& Atanh = unary("Atanh", 4, [](double x) { return std::atanh(x); });

const OpDef& Sigmoid = unary("Sigmoid", 1, [](double x) { return sigmoid(x); });
const OpDef& Swish = unary("Swish", 4, [](double x) { return x * sigmoid(x); });
const OpDef& HSigmoid = unary("HSigmoid", 5, [](double x) { return hard_sigmoid(x); });
const OpDef& HSwish = unary("HSwish", 4, [](double x) { return x * hard_sigmoid(x); });
const OpDef& SoftPlus = unary("SoftPlus", 4, [](double x) { return softplus(x); });
const OpDef& SoftSign = unary("SoftSign", 9, [](double x) { return x / (1 + std::abs(x)); });
const OpDef& Mish = unary("Mish", 4, [](double x) { return x * std::tanh(softplus(x)); });

const OpDef& IsNaN =
    unary("IsNaN", 10, [](double x) { return std::isnan(x); }, {.infer = infer_test});
const OpDef& IsFinite =
    unary("IsFinite", 10, [](double x) { return std::isfinite(x); }, {.infer = infer_test});
const OpDef& LogicalNot = unary<Domain::booleans>("LogicalNot", 1, [](int64_t x) { return x == 0; },
                                                  {.infer = infer_not});

const OpDef& Gelu = define_unary("Gelu", 7,
                                 {
                                     .backend_attrs = {{attr::approximation_mode, GeluMode::erf}},
                                     .evaluate = evaluate_gelu,
                                 });

const OpDef& Round =
    define_unary("Round", 5,
                 {
                     .backend_attrs = {{attr::round_mode, RoundMode::half_to_even}},
                     .evaluate = evaluate_round,
                 });

const OpDef& Elu = define_unary("Elu", 1,
                                {
                                    .backend_attrs = {{attr::alpha, 1}},
                                    .evaluate = evaluate_elu,
                                });

const OpDef& Clamp = define_unary("Clamp", 1,
                                  {
                                      .backend_attrs = {attr::min, attr::max},
                                      .evaluate = evaluate_clamp,
                                  });

const OpDef& IsInf = define_unary(
    "IsInf", 10,
    {
        .backend_attrs = {{attr::detect_negative, true}, {attr::detect_positive, true}},
        .infer = infer_test,
        .evaluate = evaluate_is_inf,
    });

const OpDef& BitwiseNot = define_unary("BitwiseNot", 13,
                                       {
                                           .infer = infer_same<Domain::integers>,
                                           .evaluate = evaluate_bitwise_not,
                                       });

const OpDef& Convert =
    define_unary("Convert", 1,
                 {
                     .backend_attrs = {attr::destination_type},
                     .infer = infer_convert,
                     .evaluate = [](const Evaluation& run) { run.store(run.inputs[0]); },
                 });

}  // namespace decant::ops
