// Depthwise convolutions, with the pointwise ones and the mean that surround them in mobile
// networks.
#include "decant/backends/cpu/compute/convolution.h"
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/patterns.h"

namespace decant::cpu {
namespace {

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

// Whether a pointwise convolution widens the channels for a depthwise one, and became a part of it.
bool fuse_expansion(Lowering& lowering, const Node& node, const Layer& layer) {
  WeightOptions options = lowering.weight_options(node.input(0));
  if (!layer.is_pointwise() || layer.filters < 2 * layer.channels || options.exact) return false;
  const Tail tail = Tail(node, 1).take_affine(lowering).take_activation(lowering);
  const Node* next = lowering.sole_user(tail.result);
  const std::optional<Layer> next_layer = Layer::of_convolution(next);
  if (!next_layer || !next_layer->is_depthwise() || bytes_multiplied_by(*next)) return false;
  options.may_compress = false;
  add_depthwise(lowering, *next, *next_layer, &tail, Neighbour(lowering, layer, tail, options));
  return true;
}

}  // namespace

bool fuse_depthwise(Lowering& lowering, const Node& node) {
  const std::optional<Layer> layer = Layer::of_convolution(&node);
  if (!layer) return false;
  if (!layer->is_depthwise()) return fuse_expansion(lowering, node, *layer);
  add_depthwise(lowering, node, *layer, nullptr, std::nullopt);
  return true;
}

}  // namespace decant::cpu
