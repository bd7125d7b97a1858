#include <algorithm>
#include <cmath>

#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/recipes.h"

namespace decant {
namespace {

/// The weights are changed in memory, which suits the few channels of an image.
constexpr int64_t most_channels = 4;
constexpr int64_t most_weights = 4 << 20;

/// The convolution's channel c is `source[:, order[c]] * scale[c] + shift[c]`.
struct Preprocessed {
  Value* source;
  Ints order;
  Reals scale;
  Reals shift;
};

bool take_in_reordering(Preprocessed& input) {
  const Node* gather = made_only_by(input.source, ops::Gather);
  if (!gather || (*gather)[attr::batch_dims] != 0 || gather->input(2)->scalar() != 1) return false;
  const std::optional<Ints> picked = gather->input(1)->ints();
  if (!picked || gather->input(0)->shape() != input.source->shape() ||
      !std::ranges::is_permutation(*picked, iota(0, std::ssize(input.order)))) {
    return false;
  }
  for (int64_t& channel : input.order) {
    channel = (*picked)[channel];
  }
  input.source = gather->input(0);
  return true;
}

bool take_in_arithmetic(Preprocessed& input) {
  const Node& node = *input.source->producer();
  const bool scales = node.is(ops::Multiply) || node.is(ops::Divide);
  if (!scales && !node.is(ops::Add) && !node.is(ops::Subtract)) return false;
  const auto [x, operand] = split_constant(&node);
  if (!x || input.source->uses().size() > 1 || x->shape() != input.source->shape()) return false;
  const std::optional<Reals> numbers = per_channel(operand, x->rank(), 1, std::ssize(input.order));
  if (!numbers) return false;
  for (size_t c = 0; c < input.order.size(); ++c) {
    const double number = (*numbers)[input.order[c]];
    if (node.is(ops::Multiply)) input.scale[c] *= number;
    if (node.is(ops::Divide)) input.scale[c] /= number;
    if (!scales) input.shift[c] += input.scale[c] * (node.is(ops::Add) ? number : -number);
  }
  input.source = x;
  return true;
}

bool is_padded(const Node& node) {
  const Window window(node.attrs(), node.output()->rank() - 2);
  const Ints none(window.strides.size());
  if (window.auto_pad == AutoPad::valid) return false;
  return window.is_same() || window.pads_begin != none || window.pads_end != none;
}

Value* fold_into_convolution(Builder& builder, Node& node) {
  const Constant* stored = node.input(1)->constant();
  if (!stored || stored->type() != ElementType::f32 || !node.input(0)->shape().has_rank()) {
    return nullptr;
  }
  if (dequantization_of(*stored)) return nullptr;  // A device multiplies those as integers.
  const int64_t channels = stored->dims()[1];
  if (channels > most_channels || stored->size() > most_weights || stored->size() == 0 ||
      node.input(0)->shape()[1] != channels) {
    return nullptr;
  }
  const Preprocessed plain{node.input(0), iota(0, channels), Reals(channels, 1),
                           Reals(channels, 0)};
  Preprocessed input = plain;
  while (take_in_reordering(input) || take_in_arithmetic(input)) {
  }
  const auto is_ordinary = [](double scale) { return std::isnormal(static_cast<float>(scale)); };
  if (!std::ranges::all_of(input.scale, is_ordinary)) return nullptr;
  // The padding must stay zero after the mean is taken away, so the mean then stays outside.
  const bool shifts = input.shift != plain.shift;
  const bool keeps_shift = shifts && is_padded(node);
  if (input.order == plain.order && input.scale == plain.scale && (keeps_shift || !shifts)) {
    return nullptr;
  }

  const Tensor weights = stored->load();
  const Tensor folded(ElementType::f32, weights.dims());
  const int64_t taps = weights.size() / weights.dim(0) / channels;
  Reals bias(weights.dim(0));
  for (int64_t i = 0; i < weights.size(); ++i) {
    const int64_t c = i / taps % channels;
    const double weight = weights.data<float>()[i];
    folded.data<float>()[i + (input.order[c] - c) * taps] = weight * input.scale[c];
    bias[i / taps / channels] += weight * input.shift[c];
  }
  Value* x = input.source;
  if (keeps_shift) {
    Reals means(channels);
    for (int64_t c = 0; c < channels; ++c) {
      means[input.order[c]] = -input.shift[c] / input.scale[c];
    }
    x = builder.subtract(x, channel_constant(builder, means, x, 1));
  }
  Value* y = builder.op(ops::Convolution, {x, builder.constant(folded)}, node.attrs());
  return shifts && !keeps_shift ? builder.add(y, channel_constant(builder, bias, y, 1)) : y;
}

}  // namespace

std::vector<Rule> input_folding_rules() { return {{ops::Convolution, fold_into_convolution}}; }

}  // namespace decant
