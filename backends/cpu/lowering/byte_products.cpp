// Convolutions and matrix products of dequantized bytes with 8-bit weights.
#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/backends/cpu/lowering/quantized.h"
#include "decant/backends/cpu/lowering/stages.h"
#include "decant/ir/ops/matmul.h"

namespace decant::cpu {
namespace {

bool has_groups_of_one(const std::optional<Layer>& layer) {
  return layer && layer->groups > 1 && layer->is_depthwise();
}

// A zero point or a step: a number, or else the index of the operation's input that holds it.
struct Parameter {
  Parameter(Value* value, std::optional<double> constant, Values& inputs)
      : number(static_cast<float>(constant.value_or(0))) {
    if (constant) return;
    input = inputs.size();
    inputs.push_back(value);
  }

  View view(const Views& inputs) const { return input == 0 ? View() : inputs[input]; }

  float number;
  size_t input = 0;
};

// Its inputs are the bytes, the parameters that are not constant, and the addend.
struct ByteLayer {
  Views operator()(Planner& planner, const Views& inputs) const {
    View data = swap_last_axes(inputs[0], transposes_data);
    const bool is_signed = data.type == ElementType::i8;
    if (is_signed) data = plan_chain(planner, {{.unary = {.shift = 128}}}, {data}, ElementType::u8);

    Ints dims = data.dims;
    std::vector<WindowAxis> axes;
    if (convolution) {
      convolution->check_input(data.dims);
      if (has_groups_of_one(convolution)) data = planner.dense(data, channels_last(data.rank()));
      axes = convolution->window.axes(data.dims, convolution->kernel);
      dims = convolution->output_dims(data.dims[0], axes);
    } else {
      require(dims.back() == weights.depth, "the inner sizes {} and {} differ", dims.back(),
              weights.depth);
      dims.back() = weights.filters;
      const int64_t rows = data.size() / weights.depth;
      axes = {{rows, rows, 1, 1, 1, 0, 0}};
    }
    const Geometry geometry(convolution ? dims[0] : 1, axes);
    const auto produce = [&](const View& addend, Unary last) {
      const Ints order = convolution ? channels_last(data.rank())
                                     : with_innermost(data.order(), {data.rank() - 1});
      View result = quantization  ? planner.allocate(dims, order, ElementType::u8)
                    : convolution ? planner.allocate_images(dims)
                                  : planner.allocate(dims, order);
      if (result.size() == 0) return result;
      emit(planner, geometry, inputs, last,
           {planner.matrix(data, order), planner.matrix(addend, order),
            planner.matrix(result, order)});
      return result;
    };
    const View addend = has_addend ? inputs.back() : View();
    if (!quantization) return {plan_with_tail(planner, dims, addend, activation, produce)};
    require(!addend || addend.dims == dims, "the shapes {} and {} differ", dims, addend.dims);
    return {produce(addend, {})};
  }

  struct Matrices {
    MatrixView data;
    MatrixView addend;
    MatrixView result;
  };

  void emit(Planner& planner, const Geometry& geometry, const Views& inputs, Unary last,
            const Matrices& matrices) const {
    const auto& [data, addend, result] = matrices;
    const bool is_depthwise = has_groups_of_one(convolution);
    const auto convolve = is_depthwise ? convolve_bytes_depthwise : convolve_bytes;
    const ProductSize size{1, geometry.output_pixels(), weights.filters,
                           is_depthwise ? geometry.taps() : weights.depth};
    const auto run = [=, this, strides = std::array{data.stride, addend.stride, result.stride},
                      is_signed = inputs[0].type == ElementType::i8](
                         const Machine& machine, const uint8_t* input, const uint8_t* given_zero,
                         const float* given_step, Pointer added, Pointer output) {
      const uint8_t zero = given_zero ? *given_zero : static_cast<int>(zero_point.number);
      ByteImages images{{input, strides[0]},
                        is_signed ? zero ^ 0x80 : zero,
                        given_step ? *given_step : step.number};
      if (quantization) {
        images.quantization = quantization.get();
        images.byte_addend = {added, strides[1]};
        images.byte_output = {output, strides[2]};
      } else {
        images.addend = {added, strides[1]};
        images.output = {output, strides[2]};
        images.activation = last;
      }
      convolve(machine, geometry, weights, images);
    };
    const std::string_view name = is_depthwise  ? "depthwise"
                                  : convolution ? "convolution"
                                                : "matmul";
    planner.emit(
        {name, size.flops(), static_cast<double>(weights.depth * weights.filters), "integer"}, run,
        data.view, zero_point.view(inputs), step.view(inputs), addend.view, result.view);
    planner.allow_overwrite(addend.view, result.view);
  }

  std::optional<Layer> convolution;
  bool transposes_data;
  Parameter zero_point;
  Parameter step;
  ByteWeights weights;
  bool has_addend = false;
  Unary activation;
  std::shared_ptr<const Quantization> quantization;
};

std::optional<Layer> plain_or_depthwise(const Node& node) {
  const std::optional<Layer> layer = Layer::of_convolution(&node);
  return node.is(ops::Convolution) || has_groups_of_one(layer) ? layer : std::nullopt;
}

WeightMatrix weights_of(const Node& node) {
  const std::optional<Layer> layer = plain_or_depthwise(node);
  if (!layer) return weight_matrix(node);
  WeightMatrix matrix = layer->filter_matrix(*node.input(1)->constant());
  if (has_groups_of_one(layer)) {
    matrix.columns = layer->groups;
    matrix.taps = layer->kernel.back();  // which packs the window column by column
  }
  return matrix;
}

}  // namespace

std::optional<Dequantized> bytes_multiplied_by(const Node& node) {
  const std::optional<Layer> layer = plain_or_depthwise(node);
  if (!layer && !has_constant_weights(node)) return std::nullopt;
  const std::optional<Dequantized> data = Dequantized::of(node.input(0));
  const auto suits = has_groups_of_one(layer) ? holds_centered_bytes : holds_bytes;
  return data && suits(weights_of(node)) ? data : std::nullopt;
}

bool fuse_byte_product(Lowering& lowering, const Node& node) {
  const std::optional<Dequantized> data = bytes_multiplied_by(node);
  if (!data) return false;
  Fusion fusion{.inputs = {data->bytes}};
  ByteLayer layer{plain_or_depthwise(node),
                  node.is(ops::MatMul) && node[attr::transpose_a],
                  {data->zero_point, data->constant_zero_point(), fusion.inputs},
                  {data->step, data->constant_step(), fusion.inputs}};

  const int64_t axis = layer.convolution ? 1 : -1;
  const std::vector<Stage> stages = stages_after(lowering, node, axis);
  Tail first = stages.empty() ? Tail(node, axis) : stages.front().tail;
  Value* addend = nullptr;
  if (stages.empty()) {
    first.take_affine(lowering).take_addend(lowering).take_activation(lowering);
    fusion.nodes = first.nodes;
    fusion.outputs = {first.result};
    layer.activation = first.activation;
    addend = first.addend;
  } else {
    fusion.nodes = nodes_of(stages);
    fusion.outputs = {stages.back().tail.result};
    layer.quantization = quantization_of(stages, lowering.weights());
    addend = stages.back().addend;
    if (addend) lowering.keep(addend);
  }
  if (addend) fusion.inputs.push_back(addend);
  layer.has_addend = addend != nullptr;

  WeightMatrix matrix = weights_of(node);
  matrix.scale = first.scale;
  matrix.bias = first.bias;
  layer.weights =
      lowering.weights().pack_bytes(matrix, has_groups_of_one(layer.convolution) ? matrix.taps : 1);
  fusion.plan = std::move(layer);
  lowering.add(std::move(fusion));
  return true;
}

}  // namespace decant::cpu
