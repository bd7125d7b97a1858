// Elementwise ops, reductions and matrix products.

#include <algorithm>
#include <array>
#include <cmath>

#include "decant/backends/onnx/emitter.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/fourier.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/random.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/special.h"
#include "decant/ir/ops/text.h"
#include "decant/ir/strided.h"
#include "decant/passes/patterns.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Exporter with_settings(const OpDef& op, std::string_view name, Settings (*settings)(const Node&)) {
  const auto emit = [=](Emitter& to, const Node& node) {
    Names inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(to.name_of(input));
    }
    return to.op(name, inputs, settings(node));
  };
  return {&op, emit};
}

Settings axis_setting(const Node& node) { return {{"axis", node[attr::axis]}}; }

Exporter bitwise(const OpDef& op, std::string_view for_truths) {
  const auto emit = [&op, for_truths](Emitter& to, const Node& node) {
    return direct(op, node.output()->element() == boolean ? for_truths : op.name).emit(to, node);
  };
  return {&op, emit};
}

Settings shift_direction(const Node& node) {
  require(!is_signed(node.output()->element()), "ONNX shifts only unsigned integers");
  return {{"direction", node.is(ops::BitwiseLeftShift) ? "LEFT" : "RIGHT"}};
}

Name clamp(Emitter& to, const Node& node) {
  const ElementType type = node.output()->element();
  const auto limit = [&](double number, double inward) -> Name {
    if (is_float(type)) return std::isinf(number) ? "" : to.scalar(number, type);
    const ValueRange range =
        bit_width(type) <= 32 ? range_of(type) : ValueRange{is_signed(type) ? -0x1p63 : 0, 0x1p63};
    return inward < range.lowest || inward >= range.highest + 1 ? "" : to.scalar(inward, type);
  };
  const double low = node[attr::min];
  const double high = node[attr::max];
  return to.op("Clip", {to.name_of(node.input(0)), limit(low, std::ceil(low)),
                        limit(high, std::floor(high))});
}

Name convert_type(Emitter& to, const Node& node) {
  const Name x = to.name_of(node.input(0));
  const ElementType from = node.input(0)->element();
  const ElementType type = node.output()->element();
  // More runtimes dequantize 4-bit integers than cast them.
  if (from == u4 || from == i4) {
    return to.cast(to.op("DequantizeLinear", {x, to.scalar(1, f32)}), f32, type);
  }
  if (!is_float8(type)) return to.cast(x, from, type);
  return to.op("Cast", {x}, {{"to", type}, {"saturate", 0}});
}

Exporter reduction(const OpDef& op) {
  const auto emit = [&op](Emitter& to, const Node& node) {
    return to.op(op.name, {to.name_of(node.input(0)), to.as_vector(node.input(1))},
                 {{"keepdims", int64_t{node[attr::keep_dims]}}, {"noop_with_empty_axes", 1}});
  };
  return {&op, emit};
}

Name cumulative_sum(Emitter& to, const Node& node) {
  const Name axis = node.inputs().size() > 1 ? to.as_scalar(node.input(1), i64) : to.scalar(0, i64);
  return to.op(
      "CumSum", {to.name_of(node.input(0)), axis},
      {{"exclusive", int64_t{node[attr::exclusive]}}, {"reverse", int64_t{node[attr::reverse]}}});
}

Names top_k(Emitter& to, const Node& node) {
  const Name count = to.as_vector(node.input(1));
  const Setting axis{"axis", node[attr::axis]};
  const int64_t largest = node[attr::top_k_mode] == TopKMode::max ? 1 : 0;
  Names best = to.emit("TopK", {to.name_of(node.input(0)), count}, {axis, {"largest", largest}}, 2);
  if (node[attr::sort] == TopKSort::index) {
    const Names sorted = to.emit("TopK", {best[1], count}, {axis, {"largest", 0}}, 2);
    best = {to.op("GatherElements", {best[0], sorted[1]}, {axis}), sorted[0]};
  }
  return {best[0], to.cast(best[1], i64, node.output(1)->element())};
}

Name layer_norm(Emitter& to, const Node& node) {
  const Value* x = node.input(0);
  const int64_t axis = sorted_axes(&node).value().front();
  const Ints sizes =
      Shape(Dims(x->shape().dims().begin() + axis, x->shape().dims().end())).to_ints();
  const Tensor one = convert(Tensor::of({}, Reals{1}), x->element());
  return to.op("LayerNormalization", {to.name_of(x), to.constant(broadcast_to(one, sizes))},
               {{"axis", axis}, {"epsilon", node[attr::epsilon]}});
}

Name matrix_product(Emitter& to, const Node& node) {
  const std::array flags{node[attr::transpose_a], node[attr::transpose_b]};
  Names operands{to.name_of(node.input(0)), to.name_of(node.input(1))};
  if (!flags[0] && !flags[1]) return to.op("MatMul", operands);
  const auto is_matrix = [](const Value* x) { return x->shape().has_rank() && x->rank() == 2; };
  if (std::ranges::all_of(node.inputs(), is_matrix) && is_float(node.output()->element())) {
    return to.op("Gemm", operands, {{"transA", int64_t{flags[0]}}, {"transB", int64_t{flags[1]}}});
  }
  for (size_t side = 0; side < 2; ++side) {
    if (!flags[side] || node.input(side)->rank() < 2) continue;
    Ints order = iota(0, node.input(side)->rank());
    std::iter_swap(order.end() - 2, order.end() - 1);
    operands[side] = to.transpose(operands[side], order);
  }
  return to.op("MatMul", operands);
}

/// ONNX transforms one axis at a time.
Name fourier(Emitter& to, const Node& node) {
  const bool is_real = node.is(ops::RDFT);
  Name x = to.name_of(node.input(0));
  if (is_real) x = to.op("Unsqueeze", {x, to.ints({-1})});
  const Ints axes = normalize_axes(constant_input(node, 1, "axes"), node.output()->rank() - 1);
  const Ints sizes =
      node.inputs().size() > 2 ? constant_input(node, 2, "sizes") : Ints(axes.size(), -1);
  for (size_t i = axes.size(); i-- > 0;) {
    const int64_t halves = is_real && i + 1 == axes.size() ? 1 : 0;
    x = to.op("DFT", {x, sizes[i] < 0 ? "" : to.scalar(sizes[i], i64), to.scalar(axes[i], i64)},
              {{"inverse", int64_t{node.is(ops::IDFT)}}, {"onesided", halves}});
  }
  return x;
}

Name random_uniform(Emitter& to, const Node& node) {
  const ElementType type = node.output()->element();
  Settings settings{{"dtype", type}};
  const int64_t seed = node[attr::global_seed] ^ (node[attr::op_seed] << 1);
  if (seed != 0) settings.push_back({"seed", static_cast<double>(seed)});
  const Name model = to.op("ConstantOfShape", {to.as_vector(node.input(0))});
  const Name low = to.as_scalar(node.input(1), type);
  const Name span = to.op("Sub", {to.as_scalar(node.input(2), type), low});
  return to.op("Add", {to.op("Mul", {to.op("RandomUniformLike", {model}, settings), span}), low});
}

Names unique(Emitter& to, const Node& node) {
  Settings settings{{"sorted", int64_t{node[attr::sorted]}}};
  if (node.inputs().size() > 1) settings.push_back({"axis", constant_input(node, 1, "axis").at(0)});
  Names outputs = to.emit("Unique", {to.name_of(node.input(0))}, settings, 4);
  for (size_t i = 1; i < outputs.size(); ++i) {
    outputs[i] = to.cast(outputs[i], i64, node.output(i)->element());
  }
  return outputs;
}

}  // namespace

Exporters arithmetic_exporters() {
  using N = const Node&;
  Exporters exporters{
      direct(ops::Negative, "Neg"),
      direct(ops::Ceiling, "Ceil"),
      direct(ops::SoftPlus, "Softplus"),
      direct(ops::SoftSign, "Softsign"),
      direct(ops::HSwish, "HardSwish"),
      direct(ops::Subtract, "Sub"),
      direct(ops::Multiply, "Mul"),
      direct(ops::Divide, "Div"),
      direct(ops::Power, "Pow"),
      direct(ops::Maximum, "Max"),
      direct(ops::Minimum, "Min"),
      direct(ops::FloorMod, "Mod"),
      direct(ops::LessEqual, "LessOrEqual"),
      direct(ops::GreaterEqual, "GreaterOrEqual"),
      direct(ops::LogicalNot, "Not"),
      direct(ops::LogicalAnd, "And"),
      direct(ops::LogicalOr, "Or"),
      direct(ops::LogicalXor, "Xor"),
      direct(ops::Select, "Where"),
      direct(ops::Determinant, "Det"),
      bitwise(ops::BitwiseNot, "Not"),
      bitwise(ops::BitwiseAnd, "And"),
      bitwise(ops::BitwiseOr, "Or"),
      bitwise(ops::BitwiseXor, "Xor"),
      with_settings(ops::BitwiseLeftShift, "BitShift", shift_direction),
      with_settings(ops::BitwiseRightShift, "BitShift", shift_direction),
      with_settings(ops::Mod, "Mod", [](N) -> Settings { return {{"fmod", 1}}; }),
      with_settings(ops::HSigmoid, "HardSigmoid",
                    [](N) -> Settings { return {{"alpha", 1. / 6}}; }),
      with_settings(ops::Elu, "Elu", [](N n) -> Settings { return {{"alpha", n[attr::alpha]}}; }),
      with_settings(ops::Gelu, "Gelu",
                    [](N n) -> Settings {
                      return {{"approximate",
                               n[attr::approximation_mode] == GeluMode::erf ? "none" : "tanh"}};
                    }),
      with_settings(ops::IsInf, "IsInf",
                    [](N n) -> Settings {
                      return {{"detect_negative", int64_t{n[attr::detect_negative]}},
                              {"detect_positive", int64_t{n[attr::detect_positive]}}};
                    }),
      with_settings(ops::BatchNormInference, "BatchNormalization",
                    [](N n) -> Settings { return {{"epsilon", n[attr::epsilon]}}; }),
      with_settings(ops::Softmax, "Softmax", axis_setting),
      with_settings(ops::LogSoftmax, "LogSoftmax", axis_setting),
      {&ops::Clamp, clamp},
      {&ops::Convert, convert_type},
      {&ops::ConvertText, convert_type},
      {&ops::CumSum, cumulative_sum},
      {&ops::TopK, top_k},
      {&ops::MVN, layer_norm},
      {&ops::MatMul, matrix_product},
      {&ops::DFT, fourier},
      {&ops::IDFT, fourier},
      {&ops::RDFT, fourier},
      {&ops::RandomUniform, random_uniform},
      {&ops::Unique, unique},
  };
  for (const OpDef* op :
       {&ops::Abs,     &ops::Sign,  &ops::Relu,  &ops::Floor, &ops::Round,   &ops::Exp,
        &ops::Log,     &ops::Sqrt,  &ops::Erf,   &ops::Sin,   &ops::Cos,     &ops::Tan,
        &ops::Asin,    &ops::Acos,  &ops::Atan,  &ops::Sinh,  &ops::Cosh,    &ops::Tanh,
        &ops::Asinh,   &ops::Acosh, &ops::Atanh, &ops::Mish,  &ops::IsNaN,   &ops::Add,
        &ops::Sigmoid, &ops::PRelu, &ops::Equal, &ops::Less,  &ops::Greater, &ops::StringConcat}) {
    exporters.push_back(direct(*op));
  }
  for (const OpDef* op : {&ops::ReduceSum, &ops::ReduceMean, &ops::ReduceProd, &ops::ReduceMax,
                          &ops::ReduceMin, &ops::ReduceL1, &ops::ReduceL2}) {
    exporters.push_back(reduction(*op));
  }
  return exporters;
}

}  // namespace decant::onnx
