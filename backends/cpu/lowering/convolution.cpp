#include "decant/backends/cpu/compute/convolution.h"

#include <algorithm>

#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/strided.h"
#include "decant/passes/patterns.h"

namespace decant::cpu {
namespace {

std::span<const float> part_of(const std::vector<float>& numbers, int64_t index, int64_t size) {
  return numbers.empty() ? std::span(numbers) : std::span(numbers).subspan(index * size, size);
}

std::vector<PackedWeights> pack_groups(Lowering& lowering, const Constant& weights,
                                       const Layer& layer, const Tail& tail, bool taps_inside,
                                       const WeightOptions& options) {
  std::vector<PackedWeights> groups;
  groups.reserve(layer.groups);
  for (int64_t group = 0; group < layer.groups; ++group) {
    WeightMatrix matrix = layer.filter_matrix(weights, group);
    if (taps_inside) matrix.taps = 1;
    matrix.scale = part_of(tail.scale, group, layer.filters);
    matrix.bias = part_of(tail.bias, group, layer.filters);
    groups.push_back(lowering.weights().pack({matrix}, options));
  }
  return groups;
}

// Joins narrow groups into wide ones, with zeros between filters and channels that do not meet.
std::vector<PackedWeights> pack_joined(Lowering& lowering, const Constant& weights,
                                       const Layer& layer, const Tail& tail) {
  const int64_t joined = layer.groups_per_panel(lowering.kernels());
  const int64_t filters = layer.groups * layer.filters;
  const int64_t depth = layer.channels * layer.taps();
  const Tensor narrow = weights.load();
  const Tensor wide = Tensor::zeros(ElementType::f32, {filters, joined, depth});
  for (int64_t filter = 0; filter < filters; ++filter) {
    copy_elements(narrow, filter * depth, wide,
                  (filter * joined + filter / layer.filters % joined) * depth, depth);
  }
  const Layer wide_layer{layer.groups / joined, layer.filters * joined, layer.channels * joined,
                         layer.kernel, layer.window};
  return pack_groups(lowering, wide, wide_layer, tail, true, {});
}

MatrixView pixels_of(Planner& planner, const View& images) {
  return images ? planner.matrix(images, channels_last(images.rank())) : MatrixView();
}

// The pixels with pairs of bf16 numbers for channels.
MatrixView narrowed(Planner& planner, const MatrixView& pixels) {
  const int64_t channels = pixels.view.dims[1];
  const int64_t count = pixels.view.size() / channels;
  const View pairs = planner.allocate({count, channels / 2}, row_major(2));
  planner.emit(
      {"narrowing"},
      [=, stride = pixels.stride](const Machine& machine, const float* input, float* output) {
        machine.pool.for_ranges(count, channels, [&](Range part) {
          machine.kernels.narrow({input + part.begin * stride, stride},
                                 {output + part.begin * channels / 2, channels / 2},
                                 {part.size(), channels});
        });
      },
      pixels.view, pairs);
  return {pairs, channels / 2};
}

struct DenseConvolution {
  Views operator()(Planner& planner, const Views& inputs) const {
    View data = inputs[0];
    View gate = is_gated ? inputs[1] : View();
    if (gate && !(gate.rank() == data.rank() && gate.dims[0] == data.dims[0] &&
                  gate.dims[1] == data.dims[1])) {
      data = plan_chain(planner, {{Binary::multiply}}, {data, std::exchange(gate, {})});
    }
    layer.check_input(data.dims);
    const std::vector<WindowAxis> axes = layer.window.axes(data.dims, layer.kernel);
    const Ints dims = layer.output_dims(data.dims[0], axes);
    const View addend = inputs.size() > (is_gated ? 2 : 1) ? inputs.back() : View();
    return {plan_with_tail(planner, dims, addend, activation, [&](const View& added, Unary last) {
      View result = planner.allocate_images(dims);
      if (result.size() > 0) {
        emit(planner, {Geometry(dims[0], axes), groups, last, taps_inside, winograd_groups}, data,
             gate, added, result);
      }
      return result;
    })};
  }

  static void emit(Planner& planner, const Convolution& convolution, const View& data,
                   const View& gate, const View& addend, const View& result) {
    MatrixView in = pixels_of(planner, data);
    if (convolution.reads_pairs()) in = narrowed(planner, in);
    const MatrixView factors = pixels_of(planner, gate);
    const MatrixView added = pixels_of(planner, addend);
    const bool winograd =
        !convolution.winograd_groups.empty() &&
        prefers_winograd(planner.machine().kernels, convolution.geometry, convolution.channels(),
                         convolution.filters(),
                         convolution.groups.size() / convolution.winograd_groups.size());
    const auto convolve = winograd ? convolve_by_winograd : convolve_directly;
    const char* name = winograd                              ? "winograd"
                       : convolution.geometry.is_pointwise() ? "pointwise"
                                                             : "convolution";
    planner.emit(
        {name, convolution.size().flops(),
         convolution.groups[0].bytes() * convolution.groups.size(), convolution.groups[0].form()},
        [=, strides = std::array{in.stride, pixels_of(planner, result).stride, added.stride,
                                 factors.stride}](const Machine& machine, const float* input,
                                                  float* output, const float* summand,
                                                  const float* scales) {
          convolve(machine, convolution,
                   {{input, strides[0]},
                    {output, strides[1]},
                    {summand, strides[2]},
                    {scales, strides[3]}});
        },
        in.view, result, added.view, factors.view);
    if (!winograd) planner.allow_overwrite(added.view, result);
  }

  Layer layer;
  std::vector<PackedWeights> groups;
  Unary activation;
  bool is_gated = false;
  bool taps_inside = false;
  std::vector<PackedWeights> winograd_groups;
};

// A pointwise convolution beside a depthwise one.
struct Neighbour {
  Neighbour(Lowering& lowering, const Layer& layer, const Tail& tail, WeightOptions options)
      : layer(layer),
        weights(pack_groups(lowering, *tail.nodes.front()->input(1)->constant(), layer, tail, false,
                            options)[0]),
        activation(tail.activation) {}

  Layer layer;
  PackedWeights weights;
  Unary activation;
};

// Its outputs are the images and, if it averages, their means.
struct DepthwiseConvolution {
  Views operator()(Planner& planner, const Views& inputs) const {
    const View& data = inputs[0];
    (expansion ? expansion->layer : layer).check_input(data.dims);
    const std::vector<WindowAxis> axes = layer.window.axes(data.dims, layer.kernel);
    const Ints dims = (projection ? projection->layer : layer).output_dims(data.dims[0], axes);
    const View means = averages ? planner.allocate({dims[0], dims[1]}, row_major(2)) : View();
    const View addend = inputs.size() > 1 ? inputs[1] : View();

    const auto produce = [&](const View& added, Unary last) {
      Depthwise depthwise{Geometry(dims[0], axes), weights, activation};
      if (expansion) depthwise.expansion = {&expansion->weights, expansion->activation};
      if (projection) depthwise.projection = {&projection->weights, last};
      View result = planner.allocate_images(dims);
      if (result.size() > 0) emit(planner, depthwise, data, added, result, means);
      return result;
    };
    const View result = plan_with_tail(planner, dims, addend,
                                       projection ? projection->activation : Unary(), produce);
    if (!averages) return {result};
    require(result.size() > 0 || means.size() == 0, "images of the shape {} have no mean", dims);
    Ints mean_dims = means.dims;
    mean_dims.resize(dims.size(), 1);
    return {result, planner.reshape(means, mean_dims)};
  }

  static void emit(Planner& planner, const Depthwise& depthwise, const View& data,
                   const View& addend, const View& result, const View& means) {
    constexpr std::string_view kNames[2][2] = {{"depthwise", "depthwise+project"},
                                               {"expand+depthwise", "expand+depthwise+project"}};
    const MatrixView in = pixels_of(planner, data);
    const MatrixView added = pixels_of(planner, addend);
    planner.emit(
        {kNames[depthwise.expansion.weights != nullptr][depthwise.projection.weights != nullptr],
         depthwise.flops()},
        [depthwise,
         strides = std::array{in.stride, pixels_of(planner, result).stride, added.stride}](
            const Machine& machine, const float* input, float* output, const float* summand,
            float* averages) {
          convolve_depthwise(machine, depthwise,
                             {{input, strides[0]}, {output, strides[1]}, {summand, strides[2]}},
                             averages);
        },
        in.view, result, added.view, means);
  }

  Layer layer;
  PackedWeights weights;
  Unary activation;
  std::optional<Neighbour> expansion;
  std::optional<Neighbour> projection;
  bool averages = false;
};

// The node that averages each channel of the images, as squeeze-and-excitation begins by doing.
const Node* mean_of(const Lowering& lowering, const Value* images) {
  for (const auto [node, input] : images->uses()) {
    const bool is_mean = node->is(ops::ReduceMean) && input == 0 && (*node)[attr::keep_dims];
    if (is_mean && !lowering.is_taken(*node) && sorted_axes(node) == iota(2, images->rank()))
      return node;
  }
  return nullptr;
}

Tail whole_tail(const Lowering& lowering, const Node& node) {
  return Tail(node, 1).take_affine(lowering).take_addend(lowering).take_activation(lowering);
}

// `before` is the expansion's tail, if there is one.
void add_depthwise(Lowering& lowering, const Node& node, const Layer& layer, const Tail* before,
                   std::optional<Neighbour> expansion) {
  const Tail tail = Tail(node, 1).take_affine(lowering).take_activation(lowering);
  const PackedWeights weights = lowering.weights().pack({{.constant = *node.input(1)->constant(),
                                                          .depth = layer.taps(),
                                                          .columns = layer.groups,
                                                          .by_columns = true,
                                                          .scale = tail.scale,
                                                          .bias = tail.bias}});
  DepthwiseConvolution plan{layer, weights, tail.activation, std::move(expansion)};
  Fusion fusion{before ? before->nodes : std::vector<const Node*>(), {}, {tail.result}};
  fusion.nodes.insert(fusion.nodes.end(), tail.nodes.begin(), tail.nodes.end());
  fusion.inputs = {fusion.nodes.front()->input(0)};

  const Node* next = lowering.sole_user(tail.result);
  const std::optional<Layer> next_layer = Layer::of_convolution(next);
  if (next_layer && next_layer->is_pointwise() && !bytes_multiplied_by(*next)) {
    const Tail after = whole_tail(lowering, *next);
    plan.projection.emplace(lowering, *next_layer, after, lowering.weight_options(tail.result));
    fusion.nodes.insert(fusion.nodes.end(), after.nodes.begin(), after.nodes.end());
    fusion.outputs = {after.result};
    if (after.addend) fusion.inputs.push_back(after.addend);
  } else if (const Node* mean = mean_of(lowering, tail.result)) {
    plan.averages = true;
    fusion.nodes.push_back(mean);
    fusion.outputs.push_back(mean->output());
  }
  const bool early = plan.averages;
  fusion.plan = std::move(plan);
  lowering.add(std::move(fusion), early);
}

// The order of the weights is fixed before any shape is, so an unknown size is taken to be typical.
bool suits_winograd(const Kernels& kernels, const Layer& layer, const Shape& output, bool bf16) {
  constexpr int64_t kTypicalSize = 32;
  std::vector<WindowAxis> axes;
  for (size_t axis = 0; axis < layer.kernel.size(); ++axis) {
    const Dim& size = output.dims()[axis + 2];
    const int64_t count = size.is_static() ? size.value() : kTypicalSize;
    axes.push_back({count, count, layer.kernel[axis], layer.window.strides[axis],
                    layer.window.dilations[axis]});
  }
  const int64_t batch = output[0].is_static() ? output[0].value() : 1;
  return prefers_winograd(kernels, Geometry(batch, axes), layer.channels, layer.filters,
                          layer.groups_per_panel(kernels),
                          bf16 ? Arithmetic::bf16 : Arithmetic::f32);
}

// Whether a pointwise convolution widens the channels for a depthwise one, and became a part of it.
bool fuse_expansion(Lowering& lowering, const Node& node, const Layer& layer) {
  WeightOptions options = lowering.weight_options(node.input(0));
  if (!layer.is_pointwise() || layer.filters < 2 * layer.channels || options.exact) return false;
  const Tail tail = Tail(node, 1).take_affine(lowering).take_activation(lowering);
  const Node* next = lowering.sole_user(tail.result);
  const std::optional<Layer> next_layer = Layer::of_convolution(next);
  if (!next_layer || !next_layer->is_depthwise()) return false;
  options.may_compress = false;
  add_depthwise(lowering, *next, *next_layer, &tail, Neighbour(lowering, layer, tail, options));
  return true;
}

// `inputs` are the data and, optionally, a gate to multiply it by.
Fusion dense_fusion(Lowering& lowering, const Node& node, const Layer& layer,
                    const Values& inputs) {
  const Tail tail = whole_tail(lowering, node);
  const Constant& weights = *node.input(1)->constant();
  const WeightOptions options = lowering.weight_options(node.input(0));
  // Winograd's method works in f32 alone, and rounds.
  const bool taps_inside = !options.exact && suits_winograd(lowering.kernels(), layer,
                                                            node.output()->shape(), options.bf16);
  DenseConvolution dense{layer,
                         pack_groups(lowering, weights, layer, tail, taps_inside,
                                     taps_inside ? WeightOptions() : options),
                         tail.activation, inputs.size() > 1, taps_inside};
  if (taps_inside) {
    const bool joins = layer.groups_per_panel(lowering.kernels()) > 1;
    dense.winograd_groups = joins ? pack_joined(lowering, weights, layer, tail) : dense.groups;
  }
  return tail.fusion(inputs, std::move(dense));
}

// Whether the value has one number per image and channel, as in squeeze-and-excitation.
bool is_gate(const Value* value, const Layer& layer) {
  const Shape& shape = value->shape();
  if (!shape.has_rank() || shape.rank() != std::ssize(layer.kernel) + 2) return false;
  return std::all_of(shape.dims().begin() + 2, shape.dims().end(),
                     [](const Dim& size) { return size == 1; });
}

bool fuse_gated_convolution(Lowering& lowering, const Node& multiply) {
  const Node* node = lowering.sole_user(multiply.output());
  const std::optional<Layer> layer = Layer::of_convolution(node);
  if (!layer || !layer->is_pointwise()) return false;
  Values inputs = multiply.inputs();
  if (is_gate(inputs[0], *layer)) std::swap(inputs[0], inputs[1]);
  if (!is_gate(inputs[1], *layer)) return false;
  Fusion fusion = dense_fusion(lowering, *node, *layer, inputs);
  fusion.nodes.push_back(&multiply);
  lowering.add(std::move(fusion));
  return true;
}

// A pointwise convolution gives each input pixel's contribution through every tap, and a second
// step sums those for each output pixel.
struct Deconvolution {
  Views operator()(Planner& planner, const Views& inputs) const {
    const View& data = inputs[0];
    layer.check_input(data.dims);
    const std::vector<WindowAxis> axes =
        layer.window.transposed_axes(data.dims, layer.kernel, requested_output);
    const Ints dims = layer.output_dims(data.dims[0], axes);
    const View addend = inputs.size() > 1 ? inputs[1] : View();
    return {plan_with_tail(planner, dims, addend, activation, [&](const View& added, Unary last) {
      View result = planner.allocate(dims, channels_last(data.rank()));
      if (result.size() > 0) emit(planner, Geometry(dims[0], axes), data, added, last, result);
      return result;
    })};
  }

  void emit(Planner& planner, const Geometry& geometry, const View& data, const View& addend,
            Unary last, const View& result) const {
    const int64_t pixels = geometry.input_pixels();
    const int64_t group_width = groups[0].columns;
    const View contributions = planner.allocate({pixels, layer.groups * group_width}, row_major(2));
    const Geometry pointwise(1, {{pixels, pixels, 1, 1, 1, 0, 0}});
    DenseConvolution::emit(planner, {pointwise, groups}, data, {}, {}, contributions);

    const MatrixView added = pixels_of(planner, addend);
    planner.emit(
        {"deconvolution sum", static_cast<double>(contributions.size())},
        [=, this, stride = added.stride](const Machine& machine, const float* terms,
                                         const float* summand, float* output) {
          for (int64_t group = 0; group < layer.groups; ++group) {
            const int64_t first = group * layer.filters;
            sum_contributions(machine, geometry, layer.filters,
                              {terms + group * group_width, layer.groups * group_width},
                              epilogue_from({bias.data(), {summand, stride}, last}, 0, first),
                              {output + first, layer.groups * layer.filters});
          }
        },
        contributions, added.view, result);
  }

  Layer layer;
  Ints requested_output;
  std::vector<PackedWeights> groups;
  std::vector<float> bias;
  Unary activation;
};

// Each group's weights get a row per channel and a column per tap and filter, in that order.
std::vector<PackedWeights> pack_transposed(Lowering& lowering, const Constant& weights,
                                           const Layer& layer, const Tail& tail) {
  const Ints dims{layer.groups * layer.channels, layer.filters, layer.taps()};
  const Constant reordered = transposed(weights.load().reshaped(dims), {0, 2, 1});
  const int64_t columns = layer.taps() * layer.filters;
  std::vector<PackedWeights> groups;
  for (int64_t group = 0; group < layer.groups; ++group) {
    std::vector<float> scale;
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      std::ranges::copy(part_of(tail.scale, group, layer.filters), std::back_inserter(scale));
    }
    groups.push_back(lowering.weights().pack({{.constant = reordered,
                                               .first = group * layer.channels * columns,
                                               .depth = layer.channels,
                                               .columns = columns,
                                               .scale = scale}}));
  }
  return groups;
}

}  // namespace

bool fuse_convolution(Lowering& lowering, const Node& node) {
  if (node.is(ops::Multiply)) return fuse_gated_convolution(lowering, node);
  const std::optional<Layer> layer = Layer::of_convolution(&node);
  if (!layer) return false;
  if (layer->is_depthwise()) {
    add_depthwise(lowering, node, *layer, nullptr, std::nullopt);
  } else if (!fuse_expansion(lowering, node, *layer)) {
    lowering.add(dense_fusion(lowering, node, *layer, {node.input(0)}));
  }
  return true;
}

bool fuse_deconvolution(Lowering& lowering, const Node& node) {
  std::optional<Layer> layer =
      Layer::of(node, ops::ConvolutionBackpropData, ops::GroupConvolutionBackpropData);
  if (!layer) return false;
  const std::optional<Ints> requested = node.inputs().size() > 2 ? node.input(2)->ints() : Ints();
  if (!requested) return false;
  std::swap(layer->filters, layer->channels);  // these weights list the channels first

  Tail tail = whole_tail(lowering, node);
  tail.bias.resize(layer->groups * layer->filters);
  lowering.add(
      tail.fusion({node.input(0)},
                  Deconvolution{*layer, *requested,
                                pack_transposed(lowering, *node.input(1)->constant(), *layer, tail),
                                tail.bias, tail.activation}));
  return true;
}

}  // namespace decant::cpu
