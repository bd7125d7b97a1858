#include <algorithm>
#include <cmath>
#include <functional>

#include "decant/ir/ops/elementwise_kit.h"

namespace decant::ops {
namespace {

using namespace elementwise;

template <class T, class Function>
void zip_as(const Evaluation& run, Function function) {
  using Result = decltype(function(T{}, T{}));
  const Tensor a = operand(run, 0, element_type_of<T>());
  const Tensor b = operand(run, 1, element_type_of<T>());
  const Tensor c(element_type_of<Result>(), a.dims());
  std::transform(a.data<T>(), a.data<T>() + a.size(), b.data<T>(), c.data<Result>(), function);
  run.store(c);
}

template <Domain domain, class Function>
void zip_elements(const Evaluation& run) {
  with_wide_type<domain>(run.inputs[0].type(), [&]<class T>(T) { zip_as<T>(run, Function{}); });
}

/// How an op acts on the symbolic elements of shape tensors.
using Rule = Dim (*)(const Dims& operands);

template <Domain domain, Rule rule>
ValueTypes infer_arithmetic(const Inference& in) {
  ValueType output = infer_broadcast(in, domain);
  if constexpr (rule != nullptr) follow_values(in, output, rule);
  return {output};
}

const OpDef& define_binary(std::string_view name, int opset, OpDef rest) {
  rest.name = name;
  rest.opset = opset;
  rest.inputs = {2};
  rest.backend_attrs.emplace_back(attr::auto_broadcast, AutoBroadcast::numpy);
  rest.traits.elementwise = true;
  return define(std::move(rest));
}

const OpDef commutative = {.traits = {.commutative = true}};

template <Domain domain = Domain::numbers, Rule rule = nullptr, class Function>
const OpDef& binary(std::string_view name, int opset, Function, OpDef rest = {}) {
  rest.infer = infer_arithmetic<domain, rule>;
  rest.evaluate = zip_elements<domain, Function>;
  return define_binary(name, opset, std::move(rest));
}

/// Signed overflow is undefined in C++, so integers are combined as unsigned.
template <class Operation>
struct Wrapping {
  template <class T>
  T operator()(T a, T b) const {
    using Safe = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    return static_cast<T>(Operation{}(static_cast<Safe>(a), static_cast<Safe>(b)));
  }
};

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    require(b != 0, "integer division by zero");
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b;
  }
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && (rest < T{0}) != (b < T{0}) ? rest + b : rest;
}

template <class T>
T quotient(T a, T b, bool rounds_down) {
  if constexpr (std::is_floating_point_v<T>) {
    return a / b;
  } else {
    const T rest = truncated_remainder(a, b);
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Wrapping<std::minus<>>{}(T{0}, a);
    const bool rounded_up = rest != 0 && (rest < T{0}) != (b < T{0});
    return a / b - (rounds_down && rounded_up ? 1 : 0);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if (exponent < T{0} && base != 1 && base != static_cast<T>(-1)) return 0;
    uint64_t result = 1;
    auto square = static_cast<uint64_t>(base);
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result *= square;
      square *= square;
    }
    return static_cast<T>(result);
  }
}

template <class T>
T squared_difference(T a, T b) {
  const T difference = Wrapping<std::minus<>>{}(a, b);
  return Wrapping<std::multiplies<>>{}(difference, difference);
}

template <class T>
T shift_left(T x, T count) {
  const auto places = static_cast<uint64_t>(count);
  return places < 64 ? static_cast<T>(static_cast<uint64_t>(x) << places) : 0;
}

template <class T>
T shift_right(T x, T count) {
  const auto places = static_cast<uint64_t>(count);
  return places < 64 ? x >> places : x >> 63 >> 1;
}

void evaluate_divide(const Evaluation& run) {
  const bool rounds_down = run.attrs[attr::rounds_down];
  with_wide_type<Domain::numbers>(run.inputs[0].type(), [&]<class T>(T) {
    zip_as<T>(run, [&](T a, T b) { return quotient(a, b, rounds_down); });
  });
}

/// Where neither operand is negative, all ways of rounding a quotient agree.
bool divides_plainly(const Dims& x) {
  return x[0].bounds().min >= 0 && x[1].bounds().min >= 0 && x[1] != 0;
}

Dim truth(std::optional<bool> known) { return known ? Dim(*known ? 1 : 0) : Dim::unknown({0, 1}); }

Dim sum_rule(const Dims& x) { return x[0] + x[1]; }
Dim difference_rule(const Dims& x) { return x[0] - x[1]; }
Dim product_rule(const Dims& x) { return x[0] * x[1]; }
Dim max_rule(const Dims& x) { return max(x[0], x[1]); }
Dim min_rule(const Dims& x) { return min(x[0], x[1]); }
Dim less_rule(const Dims& x) { return truth(is_less(x[0], x[1])); }
Dim greater_rule(const Dims& x) { return truth(is_less(x[1], x[0])); }
Dim at_most_rule(const Dims& x) { return 1 - greater_rule(x); }
Dim at_least_rule(const Dims& x) { return 1 - less_rule(x); }

Dim quotient_rule(const Dims& x) {
  return divides_plainly(x) ? floor_div(x[0], x[1]) : Dim::any_integer();
}

Dim remainder_rule(const Dims& x) {
  return divides_plainly(x) ? x[0] - floor_div(x[0], x[1]) * x[1] : Dim::any_integer();
}

Dim equal_rule(const Dims& x) {
  if (x[0] == x[1]) return 1;
  return may_equal(x[0], x[1]) ? truth(std::nullopt) : 0;
}

Dim not_equal_rule(const Dims& x) { return 1 - equal_rule(x); }

template <Rule rule, class Compare>
const OpDef& comparison(std::string_view name, Compare, OpDef rest = {}) {
  rest.infer = [](const Inference& in) -> ValueTypes {
    if (in.common_element() != ElementType::string) infer_broadcast(in, Domain::numbers);
    ValueType output{ElementType::boolean, broadcast(in.shape(0), in.shape(1))};
    follow_values(in, output, rule);
    return {output};
  };
  rest.evaluate = [](const Evaluation& run) {
    if (run.inputs[0].type() == ElementType::string) return zip_as<std::string>(run, Compare{});
    zip_elements<Domain::numbers, Compare>(run);
  };
  return define_binary(name, 1, std::move(rest));
}

Dim select_rule(const Dims& x) {
  if (x[0].is_static()) return x[0] != 0 ? x[1] : x[2];
  return x[1] == x[2] ? x[1] : Dim::unknown({min(x[1], x[2]).bounds().min, Bounds::unbounded});
}

ValueTypes infer_select(const Inference& in) {
  require(in[0].element == ElementType::boolean, "the condition must be boolean");
  ValueType output{in.common_element(1),
                   broadcast(in.shape(0), broadcast(in.shape(1), in.shape(2)))};
  follow_values(in, output, select_rule);
  return {output};
}

void evaluate_select(const Evaluation& run) {
  const Tensor& output = run.outputs[0];
  const Tensor condition = operand(run, 0, ElementType::boolean);
  const Tensor if_true = operand(run, 1, output.type());
  const Tensor if_false = operand(run, 2, output.type());
  const uint8_t* truths = condition.data<uint8_t>();
  for (int64_t start = 0, end = 0; start < output.size(); start = end) {
    const auto differs = [&](uint8_t truth) { return truth != truths[start]; };
    end = std::find_if(truths + start, truths + output.size(), differs) - truths;
    copy_elements(truths[start] != 0 ? if_true : if_false, start, output, start, end - start);
  }
}

}  // namespace

using enum Domain;

const OpDef& Add = binary<numbers, sum_rule>("Add", 1, Wrapping<std::plus<>>{}, commutative);
const OpDef& Subtract = binary<numbers, difference_rule>("Subtract", 1, Wrapping<std::minus<>>{});
const OpDef& Multiply =
    binary<numbers, product_rule>("Multiply", 1, Wrapping<std::multiplies<>>{}, commutative);
const OpDef& Power = binary("Power", 1, [](auto a, auto b) { return power(a, b); });
const OpDef& SquaredDifference = binary(
    "SquaredDifference", 1, [](auto a, auto b) { return squared_difference(a, b); }, commutative);
const OpDef& Mod = binary<numbers, remainder_rule>(
    "Mod", 1, [](auto a, auto b) { return truncated_remainder(a, b); });
const OpDef& FloorMod = binary<numbers, remainder_rule>(
    "FloorMod", 1, [](auto a, auto b) { return floored_remainder(a, b); });
const OpDef& Maximum = binary<numbers, max_rule>(
    "Maximum", 1, [](auto a, auto b) { return a < b || std::isnan(b) ? b : a; }, commutative);
const OpDef& Minimum = binary<numbers, min_rule>(
    "Minimum", 1, [](auto a, auto b) { return b < a || std::isnan(b) ? b : a; }, commutative);
const OpDef& PRelu = binary(
    "PRelu", 1,
    []<class T>(T x, T slope) { return x < T{0} ? Wrapping<std::multiplies<>>{}(x, slope) : x; },
    {.ir_name = "PReLU"});

const OpDef& Divide =
    define_binary("Divide", 1,
                  {
                      .backend_attrs = {AttrSpec(attr::rounds_down, false).spelled("m_pythondiv")},
                      .infer = infer_arithmetic<numbers, quotient_rule>,
                      .evaluate = evaluate_divide,
                  });

const OpDef& Equal = comparison<equal_rule>("Equal", std::equal_to{}, commutative);
const OpDef& NotEqual = comparison<not_equal_rule>("NotEqual", std::not_equal_to{}, commutative);
const OpDef& Less = comparison<less_rule>("Less", std::less{});
const OpDef& LessEqual = comparison<at_most_rule>("LessEqual", std::less_equal{});
const OpDef& Greater = comparison<greater_rule>("Greater", std::greater{});
const OpDef& GreaterEqual = comparison<at_least_rule>("GreaterEqual", std::greater_equal{});

const OpDef& LogicalAnd = binary<booleans, min_rule>("LogicalAnd", 1, std::bit_and{}, commutative);
const OpDef& LogicalOr = binary<booleans, max_rule>("LogicalOr", 1, std::bit_or{}, commutative);
const OpDef& LogicalXor = binary<booleans>("LogicalXor", 2, std::bit_xor{}, commutative);

const OpDef& BitwiseAnd = binary<integers>("BitwiseAnd", 13, std::bit_and{}, commutative);
const OpDef& BitwiseOr = binary<integers>("BitwiseOr", 13, std::bit_or{}, commutative);
const OpDef& BitwiseXor = binary<integers>("BitwiseXor", 13, std::bit_xor{}, commutative);
const OpDef& BitwiseLeftShift =
    binary<integers>("BitwiseLeftShift", 15, [](auto x, auto n) { return shift_left(x, n); });
const OpDef& BitwiseRightShift =
    binary<integers>("BitwiseRightShift", 15, [](auto x, auto n) { return shift_right(x, n); });

const OpDef& Select = define({
    .name = "Select",
    .opset = 1,
    .inputs = {3},
    .backend_attrs = {{attr::auto_broadcast, AutoBroadcast::numpy}},
    .traits = {.elementwise = true},
    .infer = infer_select,
    .evaluate = evaluate_select,
});

}  // namespace decant::ops
