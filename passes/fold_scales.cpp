#include <algorithm>
#include <cmath>
#include <utility>

#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/recipes.h"

namespace decant {
namespace {

/// x * scale + shift, with one pair of numbers per channel.
struct Affine {
  Reals scale;
  Reals shift;
};

/// A convolution or a matrix product with constant f32 weights, and perhaps a bias after it.
struct Layer {
  const Node* product;
  int64_t channel_axis;
  int64_t channels;
  /// How many consecutive weights belong to one output channel.
  int64_t run;
  std::optional<Reals> bias;
};

std::optional<Reals> per_channel(const Value* operand, const Layer& layer) {
  return per_channel(operand, layer.product->output()->rank(), layer.channel_axis, layer.channels);
}

std::optional<Layer> match_product(const Value* value) {
  const Node& node = *value->producer();
  const bool is_convolution = node.is(ops::Convolution) || node.is(ops::GroupConvolution);
  if (!is_convolution && !node.is(ops::MatMul) && !node.is(ops::ConvolutionBackpropData)) {
    return std::nullopt;
  }
  // Weights that another node shares would have to be stored twice.
  const Constant* weights = node.input(1)->constant();
  if (!weights || node.input(1)->uses().size() > 1 || value->uses().size() > 1) return std::nullopt;
  if (weights->type() != ElementType::f32 || weights->size() == 0) return std::nullopt;
  if (!value->shape().has_rank() || weights->rank() < 2) return std::nullopt;

  const int64_t axis = node.is(ops::MatMul) ? value->rank() - 1 : 1;
  const int64_t channels = value->shape()[axis].value();
  int64_t run = weights->size() / channels;
  if (node.is(ops::MatMul)) run = node[attr::transpose_b] ? weights->dims().back() : 1;
  if (node.is(ops::ConvolutionBackpropData)) run /= weights->dims().front();
  return Layer{&node, axis, channels, run};
}

std::optional<Layer> match_layer(const Value* value) {
  const auto [product, bias] = split_constant(made_only_by(value, ops::Add));
  std::optional<Layer> layer = match_product(product ? product : value);
  if (!layer || !product) return layer;
  layer->bias = per_channel(bias, *layer);
  return layer->bias ? layer : std::nullopt;
}

bool all_equal(const Reals& numbers, double number) {
  return std::ranges::count(numbers, number) == std::ssize(numbers);
}

Value* fold(Builder& builder, const Layer& layer, Affine affine) {
  const auto is_finite = [](double scale) { return std::isfinite(static_cast<float>(scale)); };
  if (!std::ranges::all_of(affine.scale, is_finite)) return nullptr;

  const Node& product = *layer.product;
  Value* result = product.output();
  if (!all_equal(affine.scale, 1)) {
    const std::optional<Constant> weights = scaled(
        *product.input(1)->constant(), {affine.scale.begin(), affine.scale.end()}, layer.run);
    if (!weights) return nullptr;
    const std::string own_name = std::exchange(builder.name, product.input(1)->producer()->name);
    Values inputs = product.inputs();
    inputs[1] = builder.constant(*weights);
    builder.name = product.name;
    result = builder.op(product.op(), inputs, product.attrs());
    builder.name = own_name;
  }
  for (int64_t c = 0; layer.bias && c < layer.channels; ++c) {
    affine.shift[c] += (*layer.bias)[c] * affine.scale[c];
  }
  if (all_equal(affine.shift, 0)) return result;
  return builder.add(result, channel_constant(builder, affine.shift, result, layer.channel_axis));
}

Value* fold_arithmetic(Builder& builder, Node& node) {
  const auto [x, operand] = split_constant(&node);
  const std::optional<Layer> layer = x ? match_layer(x) : std::nullopt;
  if (!layer || (node.is(ops::Add) && !layer->bias)) return nullptr;
  const std::optional<Reals> numbers = per_channel(operand, *layer);
  if (!numbers) return nullptr;

  Affine affine{Reals(layer->channels, 1), Reals(layer->channels, 0)};
  for (int64_t c = 0; c < layer->channels; ++c) {
    const double number = (*numbers)[c];
    if (node.is(ops::Multiply)) affine.scale[c] = number;
    if (node.is(ops::Divide)) affine.scale[c] = 1 / number;
    if (node.is(ops::Add)) affine.shift[c] = number;
    if (node.is(ops::Subtract)) affine.shift[c] = -number;
  }
  return fold(builder, *layer, affine);
}

Value* fold_batch_norm(Builder& builder, Node& node) {
  Value* x = node.input(0);
  if (x->element() != ElementType::f32 || !x->shape().has_rank()) return nullptr;
  std::vector<Reals> statistics;
  for (const Value* input : std::span(node.inputs()).subspan(1)) {
    if (!input->constant()) return nullptr;
    statistics.push_back(to_vector<double>(input->constant()->load()));
  }
  Affine affine{statistics[0], statistics[1]};
  const Reals& mean = statistics[2];
  const Reals& variance = statistics[3];
  for (size_t c = 0; c < mean.size(); ++c) {
    affine.scale[c] /= std::sqrt(variance[c] + node[attr::epsilon]);
    affine.shift[c] -= mean[c] * affine.scale[c];
  }
  if (const std::optional<Layer> layer = match_layer(x); layer && layer->channel_axis == 1) {
    if (Value* folded = fold(builder, *layer, affine)) return folded;
  }
  Value* stretched = builder.multiply(x, channel_constant(builder, affine.scale, x, 1));
  return builder.add(stretched, channel_constant(builder, affine.shift, x, 1));
}

}  // namespace

std::vector<Rule> scale_folding_rules() {
  return {
      {ops::BatchNormInference, fold_batch_norm},
      {ops::Multiply, fold_arithmetic},
      {ops::Divide, fold_arithmetic},
      {ops::Add, fold_arithmetic},
      {ops::Subtract, fold_arithmetic},
  };
}

}  // namespace decant
