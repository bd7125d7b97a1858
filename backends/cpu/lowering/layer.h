// Convolutions and matrix products whose weights are constant.
#pragma once

#include <algorithm>
#include <numeric>

#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/matmul.h"

namespace decant::cpu {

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

  // How many groups it takes to fill a tile of two vectors, the narrowest that runs at full speed.
  int64_t groups_per_tile(const Kernels& kernels) const {
    return std::gcd(groups, std::max<int64_t>(1, 2 * kernels.lanes / filters));
  }

  // One group's part of a convolution's weights.
  WeightMatrix filter_matrix(const Constant& weights, int64_t group = 0) const {
    const int64_t depth = channels * taps();
    return {.constant = weights,
            .first = group * filters * depth,
            .depth = depth,
            .columns = filters,
            .by_columns = true,
            .taps = taps()};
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

inline std::span<const float> part_of(const std::vector<float>& numbers, int64_t index,
                                      int64_t size) {
  return numbers.empty() ? std::span(numbers) : std::span(numbers).subspan(index * size, size);
}

inline std::vector<PackedWeights> pack_groups(Lowering& lowering, const Constant& weights,
                                              const Layer& layer, const Tail& tail,
                                              bool taps_inside, const WeightOptions& options) {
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

inline MatrixView pixels_of(Planner& planner, const View& images) {
  return images ? planner.matrix(images, channels_last(images.rank())) : MatrixView();
}

inline Tail whole_tail(const Lowering& lowering, const Node& node) {
  return Tail(node, 1).take_affine(lowering).take_addend(lowering).take_activation(lowering);
}

inline bool has_constant_weights(const Node& node) {
  if (!node.is(ops::MatMul) || !is_f32(node.output()) || !node.input(0)->shape().has_rank())
    return false;
  const Constant* weights = node.input(1)->constant();
  return weights && weights->rank() == 2 && weights->size() > 0;
}

// Those of a matrix product that has them.
inline WeightMatrix weight_matrix(const Node& product) {
  const Constant& weights = *product.input(1)->constant();
  const bool by_columns = product[attr::transpose_b];
  return {.constant = weights,
          .depth = weights.dims()[by_columns ? 1 : 0],
          .columns = weights.dims()[by_columns ? 0 : 1],
          .by_columns = by_columns};
}

}  // namespace decant::cpu
