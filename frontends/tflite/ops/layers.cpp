// Operators with weights or fused parts, and others that TensorFlow has no one op for.

#include "decant/frontends/tflite/importers.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/recurrent.h"
#include "decant/ir/ops/special.h"

namespace decant::tflite {
namespace {

using enum ElementType;

template <class Options>
Attributes window_of(const Options& given) {
  Attributes window{{"padding", given.padding() == schema::Padding::SAME ? "SAME" : "VALID"},
                    {"strides", Ints{1, given.stride_h(), given.stride_w(), 1}}};
  if constexpr (requires { given.dilation_h(); }) {
    window.set({"dilations", Ints{1, given.dilation_h(), given.dilation_w(), 1}});
  }
  return window;
}

Attributes window_of(const schema::Conv3D& given) {
  return {{"padding", given.padding() == schema::Padding::SAME ? "SAME" : "VALID"},
          {"strides", Ints{1, given.stride_d(), given.stride_h(), given.stride_w(), 1}},
          {"dilations", Ints{1, given.dilation_d(), given.dilation_h(), given.dilation_w(), 1}}};
}

/// An op of TensorFlow with a window, then the bias that follows its operands, then the activation.
template <class Options>
Expr windowed(OperatorReader& node, std::string_view op, const Exprs& operands) {
  const auto& given = node.options<Options>();
  const Expr sums = node.as(op, operands, window_of(given));
  return activate(plus_optional(sums, node.optional_input(operands.size())), given.activation());
}

// These weights are [outputs, H, W, inputs].
Expr conv_2d(OperatorReader& node) {
  const Expr filter = transpose(node.input(1), {1, 2, 3, 0});
  return windowed<schema::Conv2D>(node, "Conv2D", {node.input(0), filter});
}

Expr transpose_conv(OperatorReader& node) {
  const Expr filter = transpose(node.input(1), {1, 2, 0, 3});
  return windowed<schema::TransposeConv>(node, "Conv2DBackpropInput",
                                         {node.input(0), filter, node.input(2)});
}

/// The weights are [1, H, W, outputs], and each input channel is a group.
Expr depthwise_conv_2d(OperatorReader& node) {
  const Expr x = with_rank(node.input(0), 4);
  fixed_size(x, 3, "the number of channels");
  return windowed<schema::DepthwiseConv2D>(node, "Conv2D",
                                           {x, transpose(node.input(1), {1, 2, 0, 3})});
}

ImportFunction conv_3d(std::string_view op, size_t operands) {
  return [=](OperatorReader& node) {
    Exprs first;
    while (first.size() < operands) {
      first.push_back(node.input(first.size()));
    }
    return windowed<schema::Conv3D>(node, op, first);
  };
}

Expr pooled(OperatorReader& node, std::string_view op, Expr x) {
  const auto& given = node.options<schema::Pool2D>();
  return node.as(op, {x},
                 window_of(given).set({"ksize", Ints{1, given.height(), given.width(), 1}}));
}

ImportFunction pool(std::string_view op) {
  return [op](OperatorReader& node) {
    return activate(pooled(node, op, node.input(0)), node.options<schema::Pool2D>().activation());
  };
}

Expr l2_pool(OperatorReader& node) {
  const Expr x = node.input(0);
  return activate(sqrt(pooled(node, "AvgPool", x * x)),
                  node.options<schema::Pool2D>().activation());
}

Expr fully_connected(OperatorReader& node) {
  const auto& given = node.options<schema::FullyConnected>();
  require(given.weights_format() == 0, "shuffled weights are not supported");
  const Expr weights = with_rank(node.input(1), 2);
  const Expr rows =
      given.keep_num_dims() ? node.input(0) : reshape(node.input(0), {-1, size_of(weights, 1)});
  return activate(plus_optional(matmul_transposed(rows, weights), node.optional_input(2)),
                  given.activation());
}

Expr concatenation(OperatorReader& node) {
  const auto& given = node.options<schema::Concatenation>();
  return activate(concatenate(node.inputs(), given.axis()), given.activation());
}

Expr l2_normalization(OperatorReader& node) {
  const Expr x = node.input(0);
  const Expr length = maximum(sqrt(sum(x * x, {-1}, Axes::keep)), 1e-6);
  return activate(x / length, node.options<schema::L2Norm>().activation());
}

Expr bit_cast(OperatorReader& node) {
  const ElementType type = type_of(node.declared_output());
  return build(ops::BitCast, {node.stored_inputs().at(0)}, {{attr::destination_type, type}});
}

/// The start moves as far as it must for the block to fit.
Expr update_slice(OperatorReader& node) {
  const Expr x = node.input(0);
  const Expr block = node.input(1);
  const Expr starts = maximum(minimum(cast(node.input(2), i64), shape_of(x) - shape_of(block)), 0);
  Exprs coordinates;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    coordinates.push_back(
        expand(positions(block, axis) + gather(starts, axis, 0), {shape_of(block)}));
  }
  return build(ops::ScatterNDUpdate, {x, stack(coordinates, -1), block});
}

// The inputs of an LSTM, with the gates of each four in the order input, forget, cell, output.
constexpr size_t input_weights = 1;
constexpr size_t hidden_weights = 5;
constexpr size_t biases = 12;

/// Every inference starts from zero states, as the Keras layer that it stems from does.
Expr sequence_lstm(OperatorReader& node) {
  const auto& given = node.options<schema::UnidirectionalSequenceLSTM>();
  constexpr size_t extras[] = {9, 10, 11, 16, 17, 20, 21, 22, 23};
  const auto is_given = [&](size_t index) { return node.declared(index) != nullptr; };
  require(is_given(input_weights) && std::ranges::none_of(extras, is_given) &&
              given.activation() == schema::Activation::TANH && !given.has_diagonal_weights(),
          "only the plain LSTM is supported: no peepholes, coupled gates, projection or LayerNorm");
  const auto gates = [&](size_t first) {
    return unsqueeze(concatenate({node.input(first + 1), node.input(first), node.input(first + 2),
                                  node.input(first + 3)},
                                 0),
                     {0});
  };
  const Exprs weights{gates(input_weights), gates(hidden_weights), gates(biases)};
  const int64_t size = fixed_size(weights[1], 2, "the hidden size");
  const Ints batch_first = given.time_major() ? Ints{1, 0, 2} : Ints{0, 1, 2};
  const Expr x = transpose(with_rank(node.input(0), 3), batch_first);
  const auto run = [&](Expr steps, Expr hidden, Expr cell) {
    const Expr lengths = expand(size_of(steps, 1), {size_of(steps, 0)});
    return build_all(ops::LSTMSequence,
                     {steps, hidden, cell, lengths, weights[0], weights[1], weights[2]},
                     {{attr::hidden_size, size}, {attr::direction, Direction::forward}});
  };
  const Expr zeros = filled(node.region(), 0, x.type(), {size_of(x, 0), 1, size});

  // A cell grows by at most 1 in a step, so that a short sequence never reaches the limit.
  const double limit = given.cell_clip();
  if (limit <= 0 || x.shape()[1].bounds().max <= limit) {
    return transpose(squeeze(run(x, zeros, zeros)[0], {1}), batch_first);
  }
  // From 9 on tanh is 1 in f32, so that it makes no difference to clip a cell after its step.
  require(limit >= 9, "a 'cell_clip' of {} is not supported", limit);
  const auto step = [&](Expr time, const Exprs& states) {
    const Exprs next = run(gather(x, unsqueeze(time, {0}), 1), states[0], states[1]);
    return Exprs{next[1], clip(next[2], -limit, limit), squeeze(next[1], {1})};
  };
  const Expr by_time = repeat(node.region(), size_of(x, 1), {zeros, zeros}, step)[2];
  return given.time_major() ? by_time : transpose(by_time, {1, 0, 2});
}

}  // namespace

Importers layer_importers() {
  using Node = OperatorReader&;
  return {
      {"AVERAGE_POOL_2D", pool("AvgPool")},
      {"BITCAST", bit_cast},
      {"CAST", [](Node node) { return node.stored_inputs(); }},
      {"CONCATENATION", concatenation},
      {"CONV_2D", conv_2d},
      {"CONV_3D", conv_3d("Conv3D", 2)},
      {"CONV_3D_TRANSPOSE", conv_3d("Conv3DBackpropInputV2", 3)},
      {"DEPTHWISE_CONV_2D", depthwise_conv_2d},
      {"DYNAMIC_UPDATE_SLICE", update_slice},
      {"EMBEDDING_LOOKUP", [](Node node) { return gather(node.input(1), node.input(0), 0); }},
      {"FULLY_CONNECTED", fully_connected},
      {"GELU",
       [](Node node) { return gelu(node.input(0), node.options<schema::Gelu>().approximate()); }},
      {"HARD_SWISH", [](Node node) { return build(ops::HSwish, {node.input(0)}); }},
      {"L2_NORMALIZATION", l2_normalization},
      {"L2_POOL_2D", l2_pool},
      {"MAX_POOL_2D", pool("MaxPool")},
      {"PRELU", [](Node node) { return build(ops::PRelu, {node.input(0), node.input(1)}); }},
      {"RELU_0_TO_1", [](Node node) { return clip(node.input(0), 0.0, 1.0); }},
      {"RELU_N1_TO_1", [](Node node) { return clip(node.input(0), -1.0, 1.0); }},
      {"SOFTMAX",
       [](Node node) {
         return softmax(scaled(node.input(0), node.options<schema::Softmax>().beta()), -1);
       }},
      {"TRANSPOSE_CONV", transpose_conv},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
  };
}

}  // namespace decant::tflite
