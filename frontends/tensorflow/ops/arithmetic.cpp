// Elementwise ops, reductions, products and Fourier transforms.

#include <cmath>
#include <numbers>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/ir/composites/einsum.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/fourier.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/random.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/special.h"
#include "decant/ir/ops/text.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;

ImportFunction unary(Expr (*function)(Expr)) {
  return [function](Operation& op) { return function(op.input(0)); };
}

ImportFunction binary(Expr (*function)(Expr, Expr)) {
  return [function](Operation& op) { return function(op.input(0), op.input(1)); };
}

Expr add(Expr a, Expr b) { return a.type() == string ? build(ops::StringConcat, {a, b}) : a + b; }

Expr add_all(Operation& op) {
  Expr total = op.input(0);
  for (const Expr& term : std::span(op.inputs).subspan(1)) {
    total = total + term;
  }
  return total;
}

Expr join_strings(Operation& op) {
  const Expr separator =
      op.region.constant(Tensor::of({}, Strings{op.get<std::string>("separator", "")}));
  Expr joined = op.input(0);
  for (const Expr& part : std::span(op.inputs).subspan(1)) {
    joined = add(add(joined, separator), part);
  }
  return joined;
}

Expr divide_down(Expr a, Expr b) {
  return is_float(a.type()) ? floor(a / b)
                            : build(ops::Divide, {a, b}, {{attr::rounds_down, true}});
}

/// Takes away a negation that is there already, which leaves GELU in the form that passes know.
Expr negated(Expr x) {
  const Node& node = *x->producer();
  if (node.is(ops::Negative)) return {x.region(), node.input(0)};
  for (size_t side = 0; side < 2 && node.is(ops::Multiply); ++side) {
    const Expr factor(x.region(), node.input(side));
    if (factor->producer()->is(ops::Negative)) {
      return negated(factor) * Expr(x.region(), node.input(1 - side));
    }
  }
  return -x;
}

// These two keep their digits near 0.
Expr log1p(Expr x) { return where(abs(x) < 0.5, build(ops::Atanh, {x / (x + 2)}) * 2, log(x + 1)); }
Expr expm1(Expr x) { return build(ops::Tanh, {x * 0.5}) * (exp(x) + 1); }

Expr atan2(Expr y, Expr x) {
  const Expr angle = where(equal(y, 0), y, build(ops::Atan, {y / abs(x)}));
  const Expr mirrored = where(y < 0, -std::numbers::pi - angle, std::numbers::pi - angle);
  return where(x < 0, mirrored, angle);
}

Expr selu(Expr x) {
  return build(ops::Elu, {x}, {{attr::alpha, 1.6732632423543772}}) * 1.0507009873554805;
}

/// The first revision's condition may be a vector over the first axis.
Expr select_rows(Operation& op) {
  const Expr condition = op.input(0);
  const bool picks_rows = condition.rank() == 1 && op.input(1).rank() > 1;
  return where(picks_rows ? along_axis(condition, 0, op.input(1).rank()) : condition, op.input(1),
               op.input(2));
}

Expr convert_type(Operation& op) {
  require(!op.flag("Truncate"), "truncating floats is not supported");
  return cast(op.input(0), op.type("DstT"));
}

/// The range moves so that zero is one of the steps.
Expr fake_quantize(Operation& op) {
  const bool has_attributes = op.inputs.size() == 1;
  const Expr low = has_attributes ? op.region.scalar(op.real("min", -6), f32) : op.input(1);
  const Expr high = has_attributes ? op.region.scalar(op.real("max", 6), f32) : op.input(2);
  const int64_t bits = op.integer("num_bits", 8);
  require(bits >= 2 && bits <= 16, "'num_bits' is {}, and must be from 2 to 16", bits);
  const double steps = (1 << bits) - (op.flag("narrow_range") ? 2 : 1);
  const Expr scale = (high - low) / steps;
  const Expr zero = clip(floor(0.5 - low / scale), 0.0, steps);
  const Expr first = -zero * scale;
  const Expr inside = clip(op.input(0), first, (steps - zero) * scale);
  return floor((inside - first) * (1 / scale) + 0.5) * scale + first;
}

ImportFunction reduction(const OpDef& kind) {
  return [&kind](Operation& op) {
    return reduce(kind, op.input(0), op.input(1), op.flag("keep_dims") ? Axes::keep : Axes::drop);
  };
}

ImportFunction index_of(TopKMode mode) {
  return [mode](Operation& op) {
    const int64_t axis = op.constant_int(1);
    const Exprs best =
        build_all(ops::TopK, {op.input(0), 1},
                  {{attr::axis, axis}, {attr::top_k_mode, mode}, {attr::stable, true}});
    return cast(squeeze(best[1], {axis}), op.type("output_type", i64));
  };
}

Exprs top_k(Operation& op) {
  op.ignore("sorted");
  const Exprs best = build_all(ops::TopK, {op.input(0), as_scalar(op.input(1))},
                               {{attr::axis, -1}, {attr::stable, true}});
  return {best[0], cast(best[1], op.type("index_type", i32))};
}

Expr cumulative_sum(Operation& op) {
  return build(ops::CumSum, {op.input(0), op.input(1)},
               {{attr::exclusive, op.flag("exclusive")}, {attr::reverse, op.flag("reverse")}});
}

ImportFunction product(std::string_view transposes_a, std::string_view transposes_b) {
  return [=](Operation& op) {
    const Expr y = build(
        ops::MatMul, {op.input(0), op.input(1)},
        {{attr::transpose_a, op.flag(transposes_a)}, {attr::transpose_b, op.flag(transposes_b)}});
    require(op.type("Tout", y.type()) == y.type(), "a product in another type is not supported");
    return y;
  };
}

Expr random_uniform(Operation& op) {
  const ElementType type = op.type("dtype");
  return build(ops::RandomUniform,
               {op.input(0), op.region.scalar(0, type), op.region.scalar(1, type)},
               {{attr::output_type, type},
                {attr::global_seed, op.integer("seed", 0)},
                {attr::op_seed, op.integer("seed2", 0)}});
}

/// Over the last `count` axes.
ImportFunction transform(const OpDef& kind, int64_t count) {
  return [&kind, count](Operation& op) {
    return build(kind, {op.input(0), iota(-count, 0), op.optional_input(1)});
  };
}

Importer on_complex(std::string_view ops, ImportFunction import) {
  return {ops, std::move(import), {}, Complex::understood};
}

}  // namespace

Importers arithmetic_importers() {
  using Op = Operation&;
  return {
      {"Abs", direct(ops::Abs)},
      {"Acos", direct(ops::Acos)},
      {"Acosh", direct(ops::Acosh)},
      {"Add AddV2", binary(add)},
      {"AddN", add_all},
      {"All", reduction(ops::ReduceLogicalAnd)},
      {"Any", reduction(ops::ReduceLogicalOr)},
      {"ArgMax", index_of(TopKMode::max)},
      {"ArgMin", index_of(TopKMode::min)},
      {"Asin", direct(ops::Asin)},
      {"Asinh", direct(ops::Asinh)},
      {"Atan", direct(ops::Atan)},
      {"Atan2", binary(atan2)},
      {"Atanh", direct(ops::Atanh)},
      {"BatchMatMul BatchMatMulV2 BatchMatMulV3", product("adj_x", "adj_y")},
      {"BitwiseAnd", direct(ops::BitwiseAnd)},
      {"BitwiseOr", direct(ops::BitwiseOr)},
      {"BitwiseXor", direct(ops::BitwiseXor)},
      {"Cast", convert_type},
      {"Ceil", direct(ops::Ceiling)},
      {"ClipByValue", [](Op op) { return clip(op.input(0), op.input(1), op.input(2)); }},
      {"Cos", direct(ops::Cos)},
      {"Cosh", direct(ops::Cosh)},
      {"Cumsum", cumulative_sum},
      {"Div RealDiv", direct(ops::Divide)},
      {"DivNoNan", binary([](Expr a, Expr b) { return where(equal(b, 0), 0, a / b); })},
      {"Einsum", [](Op op) { return einsum(op.get<std::string>("equation"), op.inputs); }},
      {"Elu", direct(ops::Elu)},
      {"Equal", direct(ops::Equal)},
      {"Erf", direct(ops::Erf)},
      {"Erfc", unary([](Expr x) { return build(ops::Erf, {negated(x)}) + 1; })},
      {"Exp", direct(ops::Exp)},
      {"Expm1", unary(expm1)},
      {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
       fake_quantize},
      {"Floor", direct(ops::Floor)},
      {"FloorDiv", binary(divide_down)},
      {"FloorMod", direct(ops::FloorMod)},
      {"Greater", direct(ops::Greater)},
      {"GreaterEqual", direct(ops::GreaterEqual)},
      {"Inv Reciprocal", unary([](Expr x) { return 1 / x; })},
      {"Invert", direct(ops::BitwiseNot)},
      {"IsFinite", direct(ops::IsFinite)},
      {"IsInf", direct(ops::IsInf)},
      {"IsNan", direct(ops::IsNaN)},
      {"LeakyRelu", [](Op op) { return build(ops::PRelu, {op.input(0), op.real("alpha", 0.2F)}); }},
      {"LeftShift", direct(ops::BitwiseLeftShift)},
      {"Less", direct(ops::Less)},
      {"LessEqual", direct(ops::LessEqual)},
      {"Log", direct(ops::Log)},
      {"Log1p", unary(log1p)},
      {"LogSoftmax",
       [](Op op) { return build(ops::LogSoftmax, {op.input(0)}, {{attr::axis, -1}}); }},
      {"LogicalAnd", direct(ops::LogicalAnd)},
      {"LogicalNot", direct(ops::LogicalNot)},
      {"LogicalOr", direct(ops::LogicalOr)},
      {"MatMul", product("transpose_a", "transpose_b")},
      {"MatrixInverse",
       [](Op op) {
         return build(ops::Inverse, {op.input(0)}, {{attr::adjoint, op.flag("adjoint")}});
       }},
      {"Max", reduction(ops::ReduceMax)},
      {"Maximum", direct(ops::Maximum)},
      {"Mean", reduction(ops::ReduceMean)},
      {"Min", reduction(ops::ReduceMin)},
      {"Minimum", direct(ops::Minimum)},
      {"Mod TruncateMod", direct(ops::Mod)},
      {"Mul", direct(ops::Multiply)},
      {"MulNoNan", binary([](Expr a, Expr b) { return where(equal(b, 0), 0, a * b); })},
      {"Neg", direct(ops::Negative)},
      {"NotEqual", direct(ops::NotEqual)},
      {"Pow", direct(ops::Power)},
      {"Prod", reduction(ops::ReduceProd)},
      {"RandomUniform", random_uniform},
      {"Relu", direct(ops::Relu)},
      {"Relu6", unary([](Expr x) { return clip(x, 0.0, 6.0); })},
      {"RightShift", direct(ops::BitwiseRightShift)},
      {"Rint Round", direct(ops::Round)},
      {"Rsqrt", unary([](Expr x) { return 1 / sqrt(x); })},
      {"Select", select_rows},
      {"SelectV2", direct(ops::Select)},
      {"Selu", unary(selu)},
      {"Sigmoid", direct(ops::Sigmoid)},
      {"Sign", direct(ops::Sign)},
      {"Sin", direct(ops::Sin)},
      {"Sinh", direct(ops::Sinh)},
      {"Softmax", unary([](Expr x) { return softmax(x, -1); })},
      {"Softplus", direct(ops::SoftPlus)},
      {"Softsign", direct(ops::SoftSign)},
      {"Sqrt", direct(ops::Sqrt)},
      {"Square", unary([](Expr x) { return x * x; })},
      {"SquaredDifference", direct(ops::SquaredDifference)},
      {"StringJoin", join_strings},
      {"Sub", direct(ops::Subtract)},
      {"Sum", reduction(ops::ReduceSum)},
      {"Tan", direct(ops::Tan)},
      {"Tanh", direct(ops::Tanh)},
      {"TopKV2", top_k, "values indices"},
      {"Xlogy", binary([](Expr a, Expr b) { return where(equal(a, 0), 0, a * log(b)); })},

      on_complex("Complex",
                 binary([](Expr real, Expr imaginary) { return stack({real, imaginary}, -1); })),
      on_complex("ComplexAbs", unary([](Expr z) { return sqrt(sum(z * z, {-1})); })),
      on_complex("FFT", transform(ops::DFT, 1)),
      on_complex("IFFT", transform(ops::IDFT, 1)),
      on_complex("IRFFT", transform(ops::IRDFT, 1)),
      on_complex("Imag", unary([](Expr z) { return gather(z, 1, -1); })),
      on_complex("RFFT", transform(ops::RDFT, 1)),
      on_complex("RFFT2D", transform(ops::RDFT, 2)),
      on_complex("Real", unary([](Expr z) { return gather(z, 0, -1); })),
  };
}

}  // namespace decant::tensorflow
