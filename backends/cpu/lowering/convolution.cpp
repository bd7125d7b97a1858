#include "decant/backends/cpu/compute/convolution.h"

#include <algorithm>
#include <numeric>

#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strided.h"

namespace decant::cpu {
namespace {

// The sizes of a convolution, or of a transposed one, whose weights are constant.
struct Layer {
  static std::optional<Layer> of(const Node& node, const OpDef& plain, const OpDef& grouped) {
    if ((!node.is(plain) && !node.is(grouped)) || !is_f32(node.output())) return std::nullopt;
    const Constant* weights = node.input(1)->constant();
    const Shape& shape = node.output()->shape();
    if (!weights || weights->size() == 0 || !shape.has_rank() || !shape[1].is_static()) {
      return std::nullopt;
    }
    Ints dims = weights->dims();
    if (node.is(plain)) dims.insert(dims.begin(), 1);
    return Layer{dims[0], dims[1], dims[2], Ints(dims.begin() + 3, dims.end()),
                 Window(node.attrs(), std::ssize(dims) - 3)};
  }

  static std::optional<Layer> of_convolution(const Node* node) {
    return node ? of(*node, ops::Convolution, ops::GroupConvolution) : std::nullopt;
  }

  int64_t taps() const { return element_count(kernel); }
  bool is_depthwise() const { return filters == 1 && channels == 1 && kernel.size() <= 2; }
  bool is_pointwise() const {
    const auto is_zero = [](int64_t pad) { return pad == 0; };
    return groups == 1 && taps() == 1 && element_count(window.strides) == 1 &&
           std::ranges::all_of(window.pads_begin, is_zero) &&
           std::ranges::all_of(window.pads_end, is_zero);
  }

  int64_t groups_per_panel(const Kernels& kernels) const {
    return std::gcd(groups, std::max<int64_t>(1, kernels.panel_width / filters));
  }

  void check_input(const Ints& dims) const {
    require(dims.size() == kernel.size() + 2 && dims[1] == groups * channels,
            "expected data of rank {} with {} channels, found the shape {}", kernel.size() + 2,
            groups * channels, dims);
  }

  Ints output_dims(int64_t batch, const std::vector<WindowAxis>& axes) const {
    Ints dims{batch, groups * filters};
    for (const WindowAxis& axis : axes) {
      dims.push_back(axis.output);
    }
    return dims;
  }

  int64_t groups;
  int64_t filters;   // per group
  int64_t channels;  // per group
  Ints kernel;
  Window window;
};

std::span<const float> part_of(const std::vector<float>& numbers, int64_t index, int64_t size) {
  return numbers.empty() ? std::span(numbers) : std::span(numbers).subspan(index * size, size);
}

std::vector<PackedWeights> pack_groups(Lowering& lowering, const Constant& weights,
                                       const Layer& layer, const Tail& tail, bool taps_inside,
                                       const WeightOptions& options) {
  const int64_t depth = layer.channels * layer.taps();
  std::vector<PackedWeights> groups;
  groups.reserve(layer.groups);
  for (int64_t group = 0; group < layer.groups; ++group) {
    groups.push_back(lowering.weights().pack({{.constant = weights,
                                               .first = group * layer.filters * depth,
                                               .depth = depth,
                                               .columns = layer.filters,
                                               .by_columns = true,
                                               .taps = taps_inside ? 1 : layer.taps(),
                                               .scale = part_of(tail.scale, group, layer.filters),
                                               .bias = part_of(tail.bias, group, layer.filters)}},
                                             options));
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
    const MatrixView in = pixels_of(planner, data);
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

struct DepthwiseConvolution {
  Views operator()(Planner& planner, const Views& inputs) const {
    const View& data = inputs[0];
    (expansion ? expansion->layer : layer).check_input(data.dims);
    const std::vector<WindowAxis> axes = layer.window.axes(data.dims, layer.kernel);
    const View result = planner.allocate_images(layer.output_dims(data.dims[0], axes));
    if (result.size() == 0) return {result};

    Depthwise depthwise{Geometry(data.dims[0], axes), weights, activation};
    if (expansion) {
      depthwise.expansion = expansion->groups.data();
      depthwise.expansion_activation = expansion->activation;
    }
    const MatrixView in = pixels_of(planner, data);
    planner.emit(
        {expansion ? "expand+depthwise" : "depthwise", depthwise.flops()},
        [depthwise, stride = in.stride, output_stride = pixels_of(planner, result).stride](
            const Machine& machine, const float* input, float* output) {
          convolve_depthwise(machine, depthwise, {input, stride}, {output, output_stride});
        },
        in.view, result);
    return {result};
  }

  Layer layer;
  PackedWeights weights;
  Unary activation;
  std::optional<DenseConvolution> expansion;
};

Fusion depthwise_fusion(Lowering& lowering, const Node& node, const Layer& layer,
                        std::optional<DenseConvolution> expansion) {
  const Tail tail = Tail(node, 1).take_affine(lowering).take_activation(lowering);
  const PackedWeights weights = lowering.weights().pack({{.constant = *node.input(1)->constant(),
                                                          .depth = layer.taps(),
                                                          .columns = layer.groups,
                                                          .by_columns = true,
                                                          .scale = tail.scale,
                                                          .bias = tail.bias}});
  return tail.fusion({node.input(0)},
                     DepthwiseConvolution{layer, weights, tail.activation, std::move(expansion)});
}

// The order of the weights is fixed before any shape is, so an unknown size is taken to be typical.
bool suits_winograd(const Kernels& kernels, const Layer& layer, const Shape& output) {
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
                          layer.groups_per_panel(kernels));
}

// `inputs` are the data and, optionally, a gate to multiply it by.
Fusion dense_fusion(Lowering& lowering, const Node& node, const Layer& layer,
                    const Values& inputs) {
  const Tail tail =
      Tail(node, 1).take_affine(lowering).take_addend(lowering).take_activation(lowering);
  const Node* next = lowering.sole_user(tail.result);
  const std::optional<Layer> next_layer = Layer::of_convolution(next);
  const Constant& weights = *node.input(1)->constant();
  const bool is_gated = inputs.size() > 1;
  const WeightOptions options = lowering.weight_options(node.input(0));
  // Winograd's method and the fused expansion work in f32 alone, and are the faster choice unless
  // the sums must be exact integers.
  const bool taps_inside = !options.counts_whole_numbers() &&
                           suits_winograd(lowering.kernels(), layer, node.output()->shape());
  const bool expands = layer.is_pointwise() && layer.filters >= 2 * layer.channels &&
                       !tail.addend && !is_gated && !options.counts_whole_numbers() && next_layer &&
                       next_layer->is_depthwise();
  DenseConvolution dense{layer,
                         pack_groups(lowering, weights, layer, tail, taps_inside,
                                     taps_inside || expands ? WeightOptions() : options),
                         tail.activation, is_gated, taps_inside};
  if (taps_inside) {
    const bool joins = layer.groups_per_panel(lowering.kernels()) > 1;
    dense.winograd_groups = joins ? pack_joined(lowering, weights, layer, tail) : dense.groups;
  }
  if (!expands) {
    return tail.fusion(inputs, std::move(dense));
  }
  Fusion fusion = depthwise_fusion(lowering, *next, *next_layer, std::move(dense));
  fusion.nodes.insert(fusion.nodes.begin(), tail.nodes.begin(), tail.nodes.end());
  fusion.inputs = inputs;
  return fusion;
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
            sum_contributions(
                machine, geometry, layer.filters,
                {terms + group * group_width, layer.groups * group_width},
                epilogue_from({nullptr, bias.data(), {summand, stride}, last}, 0, first),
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
  lowering.add(layer->is_depthwise() ? depthwise_fusion(lowering, node, *layer, std::nullopt)
                                     : dense_fusion(lowering, node, *layer, {node.input(0)}));
  return true;
}

bool fuse_deconvolution(Lowering& lowering, const Node& node) {
  std::optional<Layer> layer =
      Layer::of(node, ops::ConvolutionBackpropData, ops::GroupConvolutionBackpropData);
  if (!layer) return false;
  const std::optional<Ints> requested = node.inputs().size() > 2 ? node.input(2)->ints() : Ints();
  if (!requested) return false;
  std::swap(layer->filters, layer->channels);  // these weights list the channels first

  Tail tail = Tail(node, 1).take_affine(lowering).take_addend(lowering).take_activation(lowering);
  tail.bias.resize(layer->groups * layer->filters);
  lowering.add(
      tail.fusion({node.input(0)},
                  Deconvolution{*layer, *requested,
                                pack_transposed(lowering, *node.input(1)->constant(), *layer, tail),
                                tail.bias, tail.activation}));
  return true;
}

}  // namespace decant::cpu
