#include "decant/backends/cpu/compute/convolution.h"

#include <algorithm>
#include <bit>

#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strided.h"

namespace decant::cpu {
namespace {

// Joins narrow groups into wide ones, with zeros between filters and channels that do not meet.
std::vector<PackedWeights> pack_joined(Lowering& lowering, const Constant& weights,
                                       const Layer& layer, const Tail& tail) {
  const int64_t joined = layer.groups_per_tile(lowering.kernels());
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

// How many neighbouring outputs should be computed together, because one has too few filters.
int64_t run_length(const Kernels& kernels, const Layer& layer) {
  constexpr uint64_t kLongest = 8;
  const bool overlap =
      layer.window.dilations.back() == 1 && layer.kernel.back() > 2 * layer.window.strides.back();
  if (!overlap || layer.groups > 1 || layer.filters > kernels.lanes / 2) return 1;
  return static_cast<int64_t>(
      std::bit_floor(std::min<uint64_t>(2 * kernels.lanes / layer.filters, kLongest)));
}

// The filters once for each output of a run, each time shifted within a wider window.
PackedWeights pack_run(Lowering& lowering, const Constant& weights, Layer layer, Tail tail,
                       int64_t length) {
  const int64_t width = layer.kernel.back();
  const int64_t stride = layer.window.strides.back();
  const int64_t lines = weights.size() / width;
  const int64_t wider = width + (length - 1) * stride;
  const Tensor narrow = weights.load();
  const Tensor wide = Tensor::zeros(ElementType::f32, {length, lines, wider});
  for (int64_t line = 0; line < length * lines; ++line) {
    copy_elements(narrow, line % lines * width, wide, line * wider + line / lines * stride, width);
  }
  for (std::vector<float>* numbers : {&tail.scale, &tail.bias}) {
    const std::vector<float> once = *numbers;
    for (int64_t output = 1; output < length; ++output) {
      numbers->insert(numbers->end(), once.begin(), once.end());
    }
  }
  layer.filters *= length;
  layer.kernel.back() = wider;
  return pack_groups(lowering, wide, layer, tail, false, {})[0];
}

// The images in bf16, with no gaps between the pixels.
MatrixView narrowed(Planner& planner, const View& images) {
  const View floats = planner.dense(images, channels_last(images.rank()));
  const View pairs = planner.allocate({divide_up(images.size(), 2)}, row_major(1));
  planner.emit(
      {"narrowing"},
      [count = images.size()](const Machine& machine, const float* input, float* output) {
        machine.pool.for_ranges(divide_up(count, 2), 2, [&](Range part) {
          machine.kernels.narrow({input + 2 * part.begin}, {output + part.begin},
                                 {1, std::min(2 * part.end, count) - 2 * part.begin});
        });
      },
      floats, pairs);
  return {pairs, images.dims[1]};
}

struct Method {
  std::string_view name;
  decltype(&convolve_directly) convolve;
};

Method choose_method(const Kernels& kernels, const Convolution& convolution) {
  const Geometry& geometry = convolution.geometry;
  if (geometry.is_pointwise()) return {"pointwise", convolve_directly};
  if (convolution.run_weights) return {"convolution in runs", convolve_in_runs};
  if (prefers_single_taps(convolution)) return {"convolution by taps", convolve_by_taps};
  const bool by_winograd =
      !convolution.winograd_groups.empty() &&
      prefers_winograd(kernels, geometry, convolution.channels(), convolution.filters(),
                       convolution.groups.size() / convolution.winograd_groups.size());
  return by_winograd ? Method{"winograd", convolve_by_winograd}
                     : Method{"convolution", convolve_directly};
}

struct DenseConvolution {
  Views operator()(Planner& planner, const Views& inputs) const {
    View data = inputs[0];
    View gate = is_gated ? inputs[1] : View();
    if (gate && (gate.rank() != data.rank() || gate.dims[0] != data.dims[0] ||
                 gate.dims[1] != data.dims[1])) {
      data = plan_chain(planner, {{Binary::multiply}}, {data, std::exchange(gate, {})});
    }
    layer.check_input(data.dims);
    const std::vector<WindowAxis> axes = layer.window.axes(data.dims, layer.kernel);
    const Ints dims = layer.output_dims(data.dims[0], axes);
    const View addend = inputs.size() > (is_gated ? 2 : 1) ? inputs.back() : View();
    return {plan_with_tail(planner, dims, addend, activation, [&](const View& added, Unary last) {
      View result = planner.allocate_images(dims);
      if (result.size() > 0) {
        emit(planner,
             {Geometry(dims[0], axes), groups, last, taps_inside, winograd_groups,
              run_weights ? &*run_weights : nullptr},
             data, gate, added, result);
      }
      return result;
    })};
  }

  static void emit(Planner& planner, const Convolution& convolution, const View& data,
                   const View& gate, const View& addend, const View& result) {
    const MatrixView in =
        convolution.reads_bf16() ? narrowed(planner, data) : pixels_of(planner, data);
    const MatrixView factors = pixels_of(planner, gate);
    const MatrixView added = pixels_of(planner, addend);
    const Method method = choose_method(planner.machine().kernels, convolution);
    planner.emit(
        {method.name, convolution.size().flops(),
         convolution.groups[0].bytes() * convolution.groups.size(), convolution.groups[0].form()},
        [=, strides = std::array{in.stride, pixels_of(planner, result).stride, added.stride,
                                 factors.stride}](const Machine& machine, const float* input,
                                                  float* output, const float* summand,
                                                  const float* scales) {
          method.convolve(machine, convolution,
                          {{input, strides[0]},
                           {output, strides[1]},
                           {summand, strides[2]},
                           {scales, strides[3]}});
        },
        in.view, result, added.view, factors.view);
    if (method.convolve == convolve_directly) planner.allow_overwrite(added.view, result);
  }

  Layer layer;
  std::vector<PackedWeights> groups;
  Unary activation;
  bool is_gated = false;
  bool taps_inside = false;
  std::vector<PackedWeights> winograd_groups;
  std::optional<PackedWeights> run_weights;
};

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
                          layer.groups_per_tile(kernels),
                          bf16 ? Arithmetic::bf16 : Arithmetic::f32);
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
  // An activation that hides NaN would hide the need to compute again, too.
  const bool keeps_nan =
      tail.activation.kind != UnaryKind::quantize && tail.activation.kind != UnaryKind::truncate;
  const int64_t run = taps_inside || !keeps_nan ? 1 : run_length(lowering.kernels(), layer);
  DenseConvolution dense{layer,
                         pack_groups(lowering, weights, layer, tail, taps_inside,
                                     taps_inside || run > 1 ? WeightOptions() : options),
                         tail.activation, inputs.size() > 1, taps_inside};
  if (taps_inside) {
    const bool joins = layer.groups_per_tile(lowering.kernels()) > 1;
    dense.winograd_groups = joins ? pack_joined(lowering, weights, layer, tail) : dense.groups;
  }
  if (run > 1) dense.run_weights = pack_run(lowering, weights, layer, tail, run);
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
  lowering.add(dense_fusion(lowering, node, *layer, {node.input(0)}));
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
