#include "decant/backends/cpu/lowering/quantized.h"

#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/lowering/weight_store.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/quantization.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/recipes.h"

namespace decant::cpu {
namespace {

using enum ElementType;

bool is_product(const Node& node) { return node.is(ops::MatMul) || node.is(ops::Convolution); }

bool is_whole(std::optional<double> number) { return number && *number == std::rint(*number); }

// Whether broadcasting `number` against `other` leaves that one's shape.
bool is_single(const Value* number, const Value* other) {
  const Shape& shape = number->shape();
  if (!shape.is_static() || element_count(shape.to_ints()) != 1) return false;
  return shape.rank() <= (other->shape().has_rank() ? other->rank() : 0);
}

// The conversion that makes a wide value of bytes.
const Node* widening_of(const Value* value) {
  const Node* conversion = made_by(value, ops::Convert);
  if (!conversion || bit_width(value->element()) < 32) return nullptr;
  const ElementType type = conversion->input(0)->element();
  return type == u8 || type == i8 ? conversion : nullptr;
}

// Bytes in a wider type, less zero points of any shape.
std::optional<Dequantized> centered_bytes(const Value* value) {
  const Node* centering = made_by(value, ops::Subtract);
  const Node* widening = widening_of(centering ? centering->input(0) : value);
  if (!widening) return std::nullopt;
  Dequantized found{widening->input(0), widening};
  if (!centering) return found;
  found.zero_point = centering->input(1);
  if (const Node* narrow = widening_of(found.zero_point)) found.zero_point = narrow->input(0);
  if (found.zero_point->element() == found.bytes->element()) return found;
  const std::optional<double> number = found.zero_point->scalar();
  const double lowest = is_signed(found.bytes->element()) ? -128 : 0;
  if (is_whole(number) && *number >= lowest && *number <= lowest + 255) return found;
  return std::nullopt;
}

// What `like` makes of its own bytes, for others.
Value* dequantize(Builder& builder, Value* bytes, const Dequantized& like) {
  Value* floats = builder.convert(bytes, f32);
  if (like.zero_point) floats = builder.subtract(floats, builder.convert(like.zero_point, f32));
  return like.step ? builder.multiply(floats, like.step) : floats;
}

bool will_be_constant(const Value* value) {
  if (value->constant()) return true;
  const Node& node = *value->producer();
  const bool folds = node.is(ops::Convert) || node.is(ops::Transpose) || node.op().traits.reshapes;
  return folds && std::ranges::all_of(node.inputs(), will_be_constant);
}

// Whether the weight store will keep these weights as integers, which makes the sums exact.
bool has_integer_kernel(const Node& product, const Dequantized& weights) {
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
  const Node& product = *sums->producer();
  if (!is_product(product) || sums->uses().size() != 1) return nullptr;
  const std::optional<Dequantized> data = Dequantized::of(product.input(0));
  const std::optional<Dequantized> weights = centered_bytes(product.input(1));
  if (!data || data->step || !weights || !has_integer_kernel(product, *weights)) return nullptr;

  Value* floats = builder.op(
      product.op(),
      {dequantize(builder, data->bytes, *data), dequantize(builder, weights->bytes, *weights)},
      product.attrs());
  return bias ? builder.add(floats, builder.convert(bias, f32)) : floats;
}

// The level on which each channel's 0 lies, if all lie on one.
std::optional<Tensor> zero_levels(const Tensor& low, const Tensor& step, double steps) {
  constexpr float kRoundingError = 1e-3f;
  Tensor levels = compute(ops::Divide, {low, step});
  for (float& level : levels.elements<float>()) {
    const float nearest = std::rint(-level);
    const bool is_on_a_level = std::abs(level + nearest) < kRoundingError;
    if (!is_on_a_level || nearest < 0 || nearest > steps) return std::nullopt;
    level = nearest;
  }
  return levels;
}

Value* spell_out_fake_quantize(Builder& builder, const Node& node, bool through_bytes) {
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
  const Tensor output_step = step_between(limits[2], limits[3]);

  Value* level =
      builder.divide(builder.subtract(node.input(0), limits[0]), builder.constant(input_step));
  level = builder.op(ops::Round, {level});
  const auto clamp = [&](Value* x, double low) {
    return builder.op(ops::Clamp, {x}, {{attr::min, low}, {attr::max, low + steps}});
  };
  const std::optional<Tensor> zero = zero_levels(limits[2]->constant()->load(), output_step, steps);
  if (!through_bytes || steps > 255 || !zero) {
    return builder.add(builder.multiply(clamp(level, 0), builder.constant(output_step)), limits[2]);
  }
  // The 255 levels of symmetric weights start at 1, so that their zero is that of signed bytes.
  const float first = steps == 254 ? 1 : 0;
  Value* bytes = builder.convert(clamp(builder.add(level, builder.scalar(first, f32)), first), u8);
  Value* zero_point = builder.constant(compute(ops::Add, {*zero, Tensor::of<float>({}, {first})}));
  return dequantize(builder, bytes,
                    {.zero_point = zero_point, .step = builder.constant(output_step)});
}

// Convert(Clamp(Round(levels) + zero point))
struct Quantized {
  static std::optional<Quantized> of(const Value* bytes) {
    const Node* conversion = made_by(bytes, ops::Convert);
    const Node* clamp = made_by(conversion ? conversion->input(0) : nullptr, ops::Clamp);
    if (!clamp || clamp->output()->element() != f32) return std::nullopt;
    Quantized found{clamp->input(0), 0, (*clamp)[attr::min], (*clamp)[attr::max]};
    if (const WithConstant sum = split_constant(made_by(found.rounded, ops::Add))) {
      if (!is_whole(sum.constant->scalar()) || !is_single(sum.constant, sum.variable)) return {};
      found.rounded = sum.variable;
      found.zero_point = *sum.constant->scalar();
    }
    const double lowest = is_signed(bytes->element()) ? -128 : 0;
    const bool fits = is_whole(found.low) && is_whole(found.high) && found.low >= lowest &&
                      found.high <= lowest + 255;
    return fits && made_by(found.rounded, ops::Round) ? std::optional(found) : std::nullopt;
  }

  Value* rounded;
  double zero_point;
  double low;
  double high;
};

// The dot product instructions want their left side unsigned.
Value* make_unsigned(Builder& builder, Node& widening) {
  if (widening.input(0)->element() != i8 || widening.output()->element() != f32) return nullptr;
  const std::optional<Quantized> given = Quantized::of(widening.input(0));
  if (!given) return nullptr;
  Value* levels = builder.add(given->rounded, builder.scalar(given->zero_point + 128, f32));
  levels = builder.op(ops::Clamp, {levels},
                      {{attr::min, given->low + 128}, {attr::max, given->high + 128}});
  return dequantize(builder, builder.convert(levels, u8), {.zero_point = builder.scalar(128, f32)});
}

Value* merge_zero_points(Builder& builder, Node& subtraction) {
  if (subtraction.output()->element() != f32) return nullptr;
  const std::optional<Dequantized> inner = Dequantized::of(subtraction.input(0));
  const Value* outer = subtraction.input(1);
  if (!inner || inner->step || !inner->zero_point || !inner->constant_zero_point()) return nullptr;
  if (!is_whole(outer->scalar()) || !is_single(outer, subtraction.input(0))) return nullptr;
  const double sum = *inner->constant_zero_point() + *outer->scalar();
  return dequantize(builder, inner->bytes, {.zero_point = builder.scalar(sum, f32)});
}

// Such a window has no largest byte. Wider pads, or gaps between the taps, could make one.
bool may_pool_only_padding(const Node& pool) {
  const Ints& kernel = pool[attr::kernel];
  const Window window(pool.attrs(), std::ssize(kernel));
  const auto is_narrower = std::less<>();
  return element_count(window.dilations) != 1 || pool[attr::rounding_type] == Rounding::ceil ||
         !std::ranges::equal(window.pads_begin, kernel, is_narrower) ||
         !std::ranges::equal(window.pads_end, kernel, is_narrower);
}

// Moving elements, or picking the largest, takes a quarter of the time on bytes.
Values move_bytes(Builder& builder, Node& node) {
  const bool picks = node.is(ops::MaxPool) && node.output(1)->uses().empty();
  const bool pads_zeros = node.is(ops::Pad) && node[attr::pad_mode] == PadMode::constant &&
                          (node.inputs().size() < 4 || node.input(3)->scalar() == 0);
  if (!picks && !pads_zeros && !node.is(ops::Transpose) && !node.op().traits.reshapes) return {};
  std::optional<Dequantized> data = Dequantized::of(node.input(0));
  if (!data || node.input(0)->element() != f32 || data->bytes->element() != u8) return {};
  if (!data->constant_zero_point() || !(data->constant_step() > 0)) return {};
  if (picks && may_pool_only_padding(node)) return {};
  Values inputs = node.inputs();
  inputs[0] = data->bytes;
  if (pads_zeros) {
    inputs.resize(3);
    inputs.push_back(builder.scalar(*data->constant_zero_point(), u8));
  }
  Values outputs(node.outputs().size());
  outputs[0] = dequantize(builder, builder.op(node.op(), inputs, node.attrs()),
                          {.zero_point = builder.scalar(*data->constant_zero_point(), f32),
                           .step = builder.scalar(*data->constant_step(), f32)});
  return outputs;
}

// So does joining parts that are all quantized alike.
Value* join_bytes(Builder& builder, Node& concatenation) {
  const std::optional<Dequantized> first = Dequantized::of(concatenation.input(0));
  if (!first || concatenation.output()->element() != f32) return nullptr;
  const std::optional<double> zero_point = first->constant_zero_point();
  const std::optional<double> step = first->constant_step();
  if (!zero_point || !step) return nullptr;
  Values parts;
  for (const Value* input : concatenation.inputs()) {
    const std::optional<Dequantized> part = Dequantized::of(input);
    if (!part || part->bytes->element() != u8) return nullptr;
    if (part->constant_zero_point() != zero_point || part->constant_step() != step) return nullptr;
    parts.push_back(part->bytes);
  }
  return dequantize(
      builder, builder.op(ops::Concat, parts, concatenation.attrs()),
      {.zero_point = builder.scalar(*zero_point, f32), .step = builder.scalar(*step, f32)});
}

// Quantizing what was dequantized in the same way gives the bytes back.
Value* skip_round_trip(Builder&, Node& conversion) {
  if (conversion.output()->element() != u8) return nullptr;
  const std::optional<Quantized> again = Quantized::of(conversion.output());
  if (!again || again->low != 0 || again->high != 255) return nullptr;
  const auto [floats, step] =
      split_constant(made_by(again->rounded->producer()->input(0), ops::Divide));
  const std::optional<Dequantized> before = floats ? Dequantized::of(floats) : std::nullopt;
  if (!before || before->bytes->element() != u8 || !is_single(step, floats)) return nullptr;
  const auto size = static_cast<float>(*step->scalar());
  const bool same = before->constant_step() == size && std::isnormal(size * 512) &&
                    before->constant_zero_point() == again->zero_point;
  return same ? before->bytes : nullptr;
}

// product(x, w) * (step [* constant]) becomes product(x * step, w) [* constant].
Value* hoist_step(Builder& builder, Node& scaling) {
  for (Value* sums : scaling.inputs()) {
    const Node& product = *sums->producer();
    if (!is_product(product) || sums->uses().size() != 1 || sums->element() != f32) continue;
    const std::optional<Dequantized> data = Dequantized::of(product.input(0));
    Value* factor = other_input(&scaling, sums);
    const WithConstant parts = split_constant(made_by(factor, ops::Multiply));
    Value* step = parts ? parts.variable : factor;
    if (!data || data->step || !product.input(1)->constant() || step->constant()) continue;
    if (!is_single(step, sums) || !is_single(step, product.input(0))) continue;
    builder.name = product.name;
    Value* result =
        builder.op(product.op(), {builder.multiply(product.input(0), step), product.input(1)},
                   product.attrs());
    return parts ? builder.multiply(result, parts.constant) : result;
  }
  return nullptr;
}

}  // namespace

std::optional<Dequantized> Dequantized::of(const Value* value) {
  const auto centered = [](const Value* candidate) -> std::optional<Dequantized> {
    const std::optional<Dequantized> found = centered_bytes(candidate);
    if (found && found->zero_point && !is_single(found->zero_point, found->bytes)) return {};
    return found;
  };
  const Node* scaling = made_by(value, ops::Multiply);
  if (!scaling) return centered(value);
  for (const size_t side : {0, 1}) {
    std::optional<Dequantized> found = centered(scaling->input(side));
    if (!found || !is_single(scaling->input(1 - side), found->bytes)) continue;
    found->step = scaling->input(1 - side);
    return found;
  }
  return std::nullopt;
}

void spell_out_quantization(Graph& graph) {
  change_bodies(graph, spell_out_quantization);
  const auto is_candidate = [](const Node& node) {
    return node.is(ops::FakeQuantize) || (is_product(node) && node.output()->element() != f32);
  };
  if (std::ranges::none_of(graph.nodes(), is_candidate)) return;
  // A byte cannot hold a NaN, so bytes appear only where products gain from them.
  const bool through_bytes = std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return is_product(node) && made_by(node.input(0), ops::FakeQuantize);
  });
  const auto spell_out = [=](Builder& builder, Node& node) {
    Value* spelled = spell_out_fake_quantize(builder, node, through_bytes);
    return spelled ? Values{spelled} : Values();
  };
  rewrite(graph, {{ops::Convert, restate_integer_product}, {&ops::FakeQuantize, spell_out}});
}

void streamline_quantization(Graph& graph) {
  change_bodies(graph, streamline_quantization);
  const auto multiplies_integers = [](const Node& node) {
    const bool multiplies = is_product(node) || node.is(ops::GroupConvolution);
    const Constant* weights = multiplies ? node.input(1)->constant() : nullptr;
    return weights && dequantization_of(*weights);
  };
  if (std::ranges::none_of(graph.nodes(), multiplies_integers)) return;
  rewrite(graph, {{ops::Convert, make_unsigned},
                  {ops::Subtract, merge_zero_points},
                  {ops::Multiply, hoist_step}});
  rewrite(graph,
          {{nullptr, move_bytes}, {ops::Concat, join_bytes}, {ops::Convert, skip_round_trip}});
  merge_duplicates(graph);
}

}  // namespace decant::cpu
