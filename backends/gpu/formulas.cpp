#include "decant/backends/gpu/formulas.h"

#include <fmt/args.h>

#include <algorithm>
#include <cfloat>
#include <map>

#include "decant/backends/gpu/shader.h"
#include "decant/ir/ops/elementwise.h"

namespace decant::gpu {
namespace {

using enum ElementType;

/// By the op's name. {0}, {1} and {2} are the operands.
using Table = std::map<std::string_view, std::string_view>;

const Table for_numbers{
    {"Abs", "abs({0})"},
    {"Add", "{0} + {1}"},
    {"Equal", "u32({0} == {1})"},
    {"Greater", "u32({0} > {1})"},
    {"GreaterEqual", "u32({0} >= {1})"},
    {"Less", "u32({0} < {1})"},
    {"LessEqual", "u32({0} <= {1})"},
    {"Multiply", "{0} * {1}"},
    {"Negative", "-{0}"},
    {"NotEqual", "u32(!({0} == {1}))"},
    {"SquaredDifference", "({0} - {1}) * ({0} - {1})"},
    {"Subtract", "{0} - {1}"},
};

// Trigonometry is missing because WGSL promises its accuracy only near zero.
const std::map<ElementType, Table> for_one_type{
    {f32,
     {{"Ceiling", "ceil({0})"},
      {"Divide", "{0} / {1}"},
      {"Erf", "erf({0})"},
      {"Exp", "exp({0})"},
      {"Floor", "floor({0})"},
      {"HSigmoid", "smaller(larger({0} + 3.0, 0.0), 6.0) / 6.0"},
      {"HSwish", "{0} * smaller(larger({0} + 3.0, 0.0), 6.0) / 6.0"},
      {"IsNaN", "u32(is_nan({0}))"},
      {"Log", "logarithm({0})"},
      {"Maximum", "larger({0}, {1})"},
      {"Minimum", "smaller({0}, {1})"},
      {"PRelu", "select({0}, {0} * {1}, {0} < 0.0)"},
      {"Relu", "larger({0}, 0.0)"},
      {"Sigmoid", "sigmoid({0})"},
      {"SoftSign", "{0} / (1.0 + abs({0}))"},
      {"Sqrt", "sqrt({0})"},
      {"Swish", "{0} * sigmoid({0})"},
      {"Tanh", "bounded_tanh({0})"}}},
    {i32, {{"Maximum", "max({0}, {1})"}, {"Minimum", "min({0}, {1})"}}},
    {i64, {{"Equal", "u32(all({0} == {1}))"}, {"NotEqual", "u32(any({0} != {1}))"}}},
    {boolean,
     {{"Equal", "u32({0} == {1})"},
      {"LogicalAnd", "{0} & {1}"},
      {"LogicalNot", "1u - {0}"},
      {"LogicalOr", "{0} | {1}"},
      {"LogicalXor", "{0} ^ {1}"},
      {"Select", "select({2}, {1}, {0} != 0u)"}}},
};

/// From one type to another.
const std::map<std::pair<ElementType, ElementType>, std::string_view> conversions{
    {{boolean, f32}, "f32({0})"},
    {{boolean, i32}, "i32({0})"},
    {{boolean, i64}, "vec2<u32>({0}, 0u)"},
    {{f32, boolean}, "u32(!({0} == 0.0))"},
    {{i32, boolean}, "u32({0} != 0)"},
    {{i32, f32}, "f32({0})"},
    {{i32, i64}, "vec2<u32>(bitcast<u32>({0}), bitcast<u32>({0} >> 31u))"},
    {{i64, boolean}, "u32(({0}.x | {0}.y) != 0u)"},
    {{i64, f32}, "wide_to_real({0})"},
    {{i64, i32}, "bitcast<i32>({0}.x)"},
};

template <class Map>
std::string lookup(const Map& table, const typename Map::key_type& key) {
  const auto found = table.find(key);
  return found == table.end() ? "" : std::string(found->second);
}

std::string clamped(const Node& node) {
  std::string pattern = "{0}";
  const double low = node[attr::min];
  const double high = node[attr::max];
  if (low > FLT_MAX || high < -FLT_MAX) return "";
  if (low >= -FLT_MAX) pattern = concat("larger({}, {})", pattern, literal(low));
  if (high <= FLT_MAX) pattern = concat("smaller({}, {})", pattern, literal(high));
  return pattern;
}

std::string pattern_of(const Node& node) {
  const ElementType type = node.input(0)->element();
  if (node.is(ops::Convert)) return lookup(conversions, {type, node.output()->element()});
  if (type == f32 && node.is(ops::Clamp)) return clamped(node);
  if (type == f32 && node.is(ops::Gelu)) {
    return node[attr::approximation_mode] == GeluMode::erf
               ? "0.5 * {0} * (1.0 + erf({0} * 0.70710678))"
               : "{0} * sigmoid(1.59576912 * ({0} + 0.044715 * {0} * {0} * {0}))";
  }
  if (type == f32 && node.is(ops::Power) && node.input(1)->scalar() == 3) return "{0} * {0} * {0}";
  const std::string own = lookup(for_one_type.at(type), node.op().name);
  return own.empty() && (type == f32 || type == i32) ? lookup(for_numbers, node.op().name) : own;
}

}  // namespace

bool has_formula(const Node& node) {
  const auto is_held_value = [](const Value* value) { return is_held(value->element()); };
  return node.op().traits.elementwise && std::ranges::all_of(node.inputs(), is_held_value) &&
         is_held_value(node.output()) && !pattern_of(node).empty();
}

std::string formula(const Node& node, const Strings& operands) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const std::string& operand : operands) {
    arguments.push_back(operand);
  }
  return fmt::vformat(pattern_of(node), arguments);
}

// A GPU may take shortcuts with NaN and infinity in its own min, max, log and tanh.
std::string_view formula_functions() {
  return R"(
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return from_bits(0x7f800000u); }
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }
fn larger(a: f32, b: f32) -> f32 { return select(b, a, is_nan(a) || a > b); }
fn smaller(a: f32, b: f32) -> f32 { return select(b, a, is_nan(a) || a < b); }
fn sigmoid(x: f32) -> f32 { return 1.0 / (1.0 + exp(smaller(-x, 88.0))); }
fn logarithm(x: f32) -> f32 {
  if (x < 0.0 || is_nan(x)) { return from_bits(0x7fc00000u); }
  if (x == 0.0) { return -infinity(); }
  return select(log(x), x, x == infinity());
}
fn bounded_tanh(x: f32) -> f32 {
  let square = x * x;
  let series = x * (1.0 + square * (-0.33333333 + square * (0.13333333 - square * 0.05396825)));
  return select(2.0 * sigmoid(2.0 * x) - 1.0, series, square < 0.04);
}
// Beyond its series, formula 7.1.26 of Abramowitz and Stegun.
fn erf(x: f32) -> f32 {
  let square = x * x;
  let series = 1.12837917 * x * (1.0 + square * (-0.33333333 + square * (0.1 - square * 0.02380952)));
  let t = 1.0 / (1.0 + 0.3275911 * abs(x));
  let fit = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return select(sign(x) * (1.0 - fit * exp(-square)), series, square < 0.04);
}
fn fits_in_a_word(x: vec2<u32>) -> bool { return bitcast<i32>(x.y) == (bitcast<i32>(x.x) >> 31u); }
fn wide_to_real(x: vec2<u32>) -> f32 {
  if (fits_in_a_word(x)) { return f32(bitcast<i32>(x.x)); }
  return f32(bitcast<i32>(x.y)) * 4294967296.0 + f32(x.x);
}
)";
}

}  // namespace decant::gpu
