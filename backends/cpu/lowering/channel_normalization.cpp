// Instance and group normalization of images that stay channels-last.
#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/lowering/elementwise.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/shapes.h"
#include "decant/passes/patterns.h"

namespace decant::cpu {
namespace {

// With fewer, the rows of pixels are too short for the vector kernels.
constexpr int64_t kLeastChannels = 8;
// The pixels whose statistics are taken together, while they are in the cache.
constexpr int64_t kPiece = 128;

// The mean of each channel in one piece of an image, and the sum of the squares around that.
void take_moments(const Kernels& kernels, ConstRows pixels, Extent extent, float* means,
                  float* squares) {
  const auto sum = [&](ConstRows rows, float scale, float* out) {
    kernels.reduce_box(Reduction::sum,
                       {rows.data, {1, 1, extent.rows}, {0, 0, rows.stride}, extent.columns}, scale,
                       out);
  };
  const Scratch scratch(extent.rows * extent.columns);
  const Rows deviations{scratch.data(), extent.columns};
  sum(pixels, 1.0f / extent.rows, means);
  kernels.binary(Binary::subtract, {pixels}, {{means, 0}}, deviations, extent);
  kernels.binary(Binary::multiply, {deviations}, {deviations}, deviations, extent);
  sum(deviations, 1, squares);
}

struct ChannelNormalization {
  Views operator()(Planner& planner, const Views& inputs) const {
    const Ints& dims = inputs[0].dims;
    require(dims[1] == std::ssize(scale), "expected {} channels, found the shape {}", scale.size(),
            dims);
    const Ints order = channels_last(std::ssize(dims));
    if (inputs[0].size() == 0) return {planner.allocate(dims, order)};
    Ints channel_dims(dims.size(), 1);
    channel_dims[1] = dims[1];
    const View shifts = planner.constant(std::make_shared<Known>(Tensor::of(channel_dims, shift)));
    channel_dims[0] = dims[0];
    const View means = planner.allocate(channel_dims, order);
    const View factors = planner.allocate(channel_dims, order);
    const MatrixView data = planner.matrix(inputs[0], order);
    planner.emit(
        {"statistics"},
        [this, batch = dims[0], pixels = data.view.size() / dims[0] / dims[1],
         stride = data.stride](const Machine& machine, const float* input, float* mean,
                               float* factor) {
          const int64_t channels = std::ssize(scale);
          for (int64_t image = 0; image < batch; ++image) {
            measure(machine, {input + image * pixels * stride, stride}, pixels,
                    mean + image * channels, factor + image * channels);
          }
        },
        data.view, means, factors);
    return {plan_chain(
        planner,
        {{Binary::subtract}, {Binary::multiply}, {.binary = Binary::add, .unary = activation}},
        {data.view, means, factors, shifts})};
  }

  void measure(const Machine& machine, ConstRows image, int64_t pixels, float* means,
               float* factors) const {
    const int64_t channels = std::ssize(scale);
    const int64_t pieces = divide_up(pixels, kPiece);
    const auto size_of = [&](int64_t piece) { return std::min(kPiece, pixels - piece * kPiece); };
    const Scratch scratch(2 * pieces * channels);
    const Rows piece_means{scratch.data(), channels};
    const Rows piece_squares = piece_means.from(pieces, 0);
    machine.pool.for_ranges(pieces, kPiece * channels, [&](Range own) {
      for (int64_t piece = own.begin; piece < own.end; ++piece) {
        take_moments(machine.kernels, image.from(piece * kPiece, 0), {size_of(piece), channels},
                     piece_means.row(piece), piece_squares.row(piece));
      }
    });

    for (int64_t first = 0; first < channels; first += group_size) {
      const auto average = [&](const auto& term) {
        double sum = 0;
        for (int64_t piece = 0; piece < pieces; ++piece) {
          for (int64_t channel = first; channel < first + group_size; ++channel) {
            sum += term(size_of(piece), piece_means.row(piece)[channel],
                        piece_squares.row(piece)[channel]);
          }
        }
        return sum / static_cast<double>(pixels * group_size);
      };
      const double mean = average([](double count, double own, double) { return count * own; });
      const double variance = average([&](double count, double own, double squares) {
        return squares + count * (own - mean) * (own - mean);
      });
      for (int64_t channel = first; channel < first + group_size; ++channel) {
        means[channel] = static_cast<float>(mean);
        factors[channel] = static_cast<float>(scale[channel] / std::sqrt(variance + epsilon));
      }
    }
  }

  int64_t group_size;
  double epsilon;
  std::vector<float> scale;  // by channel
  std::vector<float> shift;
  Unary activation;
};

bool standardizes_from_axis_2(const Node* node) {
  return node && node->is(ops::MVN) && (*node)[attr::normalize_variance] &&
         (*node)[attr::eps_mode] == EpsMode::inside_sqrt && node->output()->shape().has_rank() &&
         sorted_axes(node) == iota(2, node->output()->rank());
}

// Whether the node makes [batch, groups, all the rest] of images.
bool splits_groups(const Node& node, const Shape& images) {
  const Shape& shape = node.output()->shape();
  return node.is(ops::Reshape) && shape.has_rank() && shape.rank() == 3 && shape[0] == images[0] &&
         shape[1].is_static() && shape[1].value() > 0 && images[1].value() % shape[1].value() == 0;
}

}  // namespace

bool fuse_channel_normalization(Lowering& lowering, const Node& node) {
  if ((!node.is(ops::MVN) && !node.is(ops::Reshape)) || !is_f32(node.output())) return false;
  const Shape& images = node.input(0)->shape();
  if (!images.has_rank() || images.rank() < 4 || !images[1].is_static()) return false;
  const int64_t channels = images[1].value();
  const bool is_grouped = splits_groups(node, images);
  const Node* standardizing = is_grouped ? lowering.sole_user(node.output()) : &node;
  if (channels < kLeastChannels || !standardizes_from_axis_2(standardizing)) return false;

  Tail by_group(*standardizing, 1);
  const Node* last = standardizing;
  if (is_grouped) {
    last = lowering.sole_user(by_group.take_affine(lowering).result);
    if (!last || !last->is(ops::Reshape) || last->output()->shape() != images) return false;
  }
  Tail tail = Tail(*last, 1).take_affine(lowering).take_activation(lowering);
  const int64_t groups = standardizing->output()->shape()[1].value();
  const int64_t group_size = channels / groups;
  by_group.scale.resize(groups, 1);
  by_group.bias.resize(groups, 0);
  tail.scale.resize(channels, 1);
  tail.bias.resize(channels, 0);
  for (int64_t channel = 0; channel < channels; ++channel) {
    tail.bias[channel] += by_group.bias[channel / group_size] * tail.scale[channel];
    tail.scale[channel] *= by_group.scale[channel / group_size];
  }
  Fusion fusion =
      tail.fusion({node.input(0)}, ChannelNormalization{group_size, (*standardizing)[attr::epsilon],
                                                        tail.scale, tail.bias, tail.activation});
  fusion.nodes.insert(fusion.nodes.begin(), by_group.nodes.begin(), by_group.nodes.end());
  fusion.nodes.push_back(&node);
  lowering.add(std::move(fusion));
  return true;
}

}  // namespace decant::cpu
