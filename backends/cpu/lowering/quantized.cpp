#include "decant/backends/cpu/lowering/quantized.h"

#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/lowering/weight_store.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/quantization.h"
#include "decant/passes/patterns.h"
#include "decant/passes/rewrite.h"

namespace decant::cpu {
namespace {

using enum ElementType;

// Bytes in a wider type, less their zero point.
struct CenteredBytes {
  static std::optional<CenteredBytes> of(const Value* value) {
    const Node* centering = made_by(value, ops::Subtract);
    Value* bytes = widened_bytes(centering ? centering->input(0) : value);
    if (!bytes) return std::nullopt;
    if (!centering) return CenteredBytes{bytes, nullptr};
    Value* zero_point = centering->input(1);
    const std::optional<double> number = zero_point->scalar();
    const bool is_byte =
        number && *number == std::rint(*number) && *number >= -128 && *number <= 255;
    if (!is_byte && !widened_bytes(zero_point)) return std::nullopt;
    return CenteredBytes{bytes, zero_point};
  }

  static Value* widened_bytes(const Value* value) {
    const Node* conversion = made_by(value, ops::Convert);
    if (!conversion || bit_width(value->element()) < 32) return nullptr;
    const ElementType type = conversion->input(0)->element();
    return type == u8 || type == i8 ? conversion->input(0) : nullptr;
  }

  Value* as_floats(Builder& builder) const {
    Value* floats = builder.convert(bytes, f32);
    if (!zero_point) return floats;
    Value* narrow = widened_bytes(zero_point);
    return builder.subtract(floats, builder.convert(narrow ? narrow : zero_point, f32));
  }

  Value* bytes;
  Value* zero_point;
};

bool will_be_constant(const Value* value) {
  if (value->constant()) return true;
  const Node& node = *value->producer();
  const bool folds = node.is(ops::Convert) || node.is(ops::Transpose) || node.op().traits.reshapes;
  return folds && std::ranges::all_of(node.inputs(), will_be_constant);
}

// Whether the weight store will keep these weights as integers, which makes the sums exact.
bool has_integer_kernel(const Node& product, const CenteredBytes& weights) {
  const Shape& shape = weights.bytes->shape();
  if (!will_be_constant(weights.bytes) || !shape.is_static() || shape.rank() < 2) return false;
  const Ints dims = shape.to_ints();
  const bool is_matmul = product.is(ops::MatMul);
  if (is_matmul && (dims.size() != 2 || product[attr::transpose_b])) return false;
  const int64_t columns = is_matmul ? dims[1] : dims[0];
  if (columns == 0 || element_count(dims) / columns > kMostIntegerDepth) return false;
  if (!product.input(0)->shape().has_rank()) return false;
  if (!weights.zero_point || weights.zero_point->scalar()) return true;
  Ints by_column(is_matmul ? 1 : dims.size(), 1);
  by_column[0] = columns;
  return will_be_constant(weights.zero_point) && weights.zero_point->shape() == Shape(by_column);
}

// Convert<f32>([Convert<i32>] ([Add bias] (product of centered bytes))) becomes a product of
// floats.
Value* restate_integer_product(Builder& builder, Node& conversion) {
  if (conversion.output()->element() != f32) return nullptr;
  const Value* sums = conversion.input(0);
  if (sums->element() == i32 && made_only_by(sums, ops::Convert)) sums = sums->producer()->input(0);
  if (sums->element() != i32 && sums->element() != f64) return nullptr;
  Value* bias = nullptr;
  if (const Node* add = made_only_by(sums, ops::Add);
      add && sums == conversion.input(0) && will_be_constant(add->input(1))) {
    sums = add->input(0);
    bias = add->input(1);
  }
  const Node* product = made_only_by(sums, ops::MatMul);
  if (!product) product = made_only_by(sums, ops::Convolution);
  if (!product) return nullptr;
  const std::optional<CenteredBytes> data = CenteredBytes::of(product->input(0));
  const std::optional<CenteredBytes> weights = CenteredBytes::of(product->input(1));
  if (!data || !weights || !has_integer_kernel(*product, *weights)) return nullptr;

  Value* floats = builder.op(product->op(), {data->as_floats(builder), weights->as_floats(builder)},
                             product->attrs());
  return bias ? builder.add(floats, builder.convert(bias, f32)) : floats;
}

Value* spell_out_fake_quantize(Builder& builder, Node& node) {
  const auto limits = std::span(node.inputs()).subspan(1);
  if (node.output()->element() != f32 || !std::ranges::all_of(limits, &Value::constant))
    return nullptr;
  const auto steps = static_cast<double>(node[attr::levels] - 1);
  const auto step_between = [&](const Value* low, const Value* high) {
    const Tensor range = compute(ops::Subtract, {convert(high->constant()->load(), f64),
                                                 convert(low->constant()->load(), f64)});
    return convert(compute(ops::Divide, {range, Tensor::of({}, Reals{steps})}), f32);
  };
  const Tensor input_step = step_between(limits[0], limits[1]);
  const auto is_regular = [](float step) { return step > 0 && std::isnormal(step); };
  if (!std::ranges::all_of(input_step.elements<float>(), is_regular)) return nullptr;

  Value* level =
      builder.divide(builder.subtract(node.input(0), limits[0]), builder.constant(input_step));
  level = builder.op(ops::Clamp, {builder.op(ops::Round, {level})},
                     {{attr::min, 0}, {attr::max, steps}});
  return builder.add(builder.multiply(level, builder.constant(step_between(limits[2], limits[3]))),
                     limits[2]);
}

}  // namespace

void rewrite_quantized(Graph& graph) {
  const auto is_candidate = [](const Node& node) {
    const bool is_product = node.is(ops::MatMul) || node.is(ops::Convolution);
    return node.is(ops::FakeQuantize) || (is_product && node.output()->element() != f32);
  };
  change_bodies(graph, rewrite_quantized);
  if (std::ranges::none_of(graph.nodes(), is_candidate)) return;
  rewrite(graph,
          {{ops::Convert, restate_integer_product}, {ops::FakeQuantize, spell_out_fake_quantize}});
}

float quantization_step(const Value* value) {
  const Node& node = *value->producer();
  const bool keeps_values = node.op().traits.reshapes || node.is(ops::Transpose);
  if (keeps_values) return quantization_step(node.input(0));
  if (CenteredBytes::of(value)) return 1;
  const WithConstant scaled = split_constant(made_by(value, ops::Multiply));
  if (!scaled || !scaled.constant->scalar() || !CenteredBytes::of(scaled.variable)) return 0;
  const auto step = static_cast<float>(*scaled.constant->scalar());
  return std::isnormal(step) && std::isnormal(step * 512) ? step : 0;
}

}  // namespace decant::cpu
