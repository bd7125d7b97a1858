// What quantized networks do to images between their convolutions: scaling and averaging channels.
#include "decant/backends/cpu/lowering/layer.h"
#include "decant/backends/cpu/lowering/stages.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/reduction.h"
#include "decant/passes/patterns.h"

namespace decant::cpu {
namespace {

constexpr int64_t kRank = 4;
// Fewer channels would leave most of a vector empty.
constexpr int64_t kLeastChannels = 16;

bool is_wide_images(const Value* value) {
  const Shape& shape = value->shape();
  return is_f32(value) && shape.has_rank() && shape.rank() == kRank && shape[1].is_static() &&
         shape[1].value() >= kLeastChannels;
}

std::optional<Dequantized> byte_images(const Value* value) {
  const std::optional<Dequantized> data =
      is_wide_images(value) ? Dequantized::of(value) : std::nullopt;
  if (!data || data->bytes->element() != ElementType::u8) return std::nullopt;
  return data->constant_zero_point() && data->constant_step() ? data : std::nullopt;
}

// The side of a multiplication that has a number per image and channel. Bytes make it finite.
Value* gate_of(const Node& node) {
  if (!node.is(ops::Multiply)) return nullptr;
  for (Value* side : node.inputs()) {
    if (byte_images(side) && side->shape()[2] == 1 && side->shape()[3] == 1) return side;
  }
  return nullptr;
}

// Its inputs are the bytes and, optionally, a gate.
struct ChannelScaling {
  Views operator()(Planner& planner, const Views& inputs) const {
    const Ints dims = broadcast_dims(inputs.front().dims, inputs.back().dims);
    const Ints order = channels_last(kRank);
    const View result = planner.allocate(dims, order, ElementType::u8);
    if (result.size() == 0) return {result};
    const View data = planner.dense(inputs[0].broadcast(dims), order);
    const View gate =
        inputs.size() > 1 ? planner.dense(inputs[1].broadcast({dims[0], dims[1], 1, 1})) : View();
    planner.emit(
        {"scaling of bytes"},
        [this, batch = dims[0], channels = dims[1], pixels = dims[2] * dims[3]](
            const Machine& machine, const uint8_t* input, const float* gates, uint8_t* output) {
          for (int64_t image = 0; image < batch; ++image) {
            ByteScaling own = scaling;
            own.gate = gates ? gates + image * channels : nullptr;
            machine.pool.for_ranges(pixels, channels, [&](Range part) {
              const int64_t first = (image * pixels + part.begin) * channels;
              machine.kernels.scale_bytes(own, *quantization, {input + first, channels},
                                          {output + first, channels}, {part.size(), channels});
            });
          }
        },
        data, gate, result);
    planner.allow_overwrite(data, result);
    return {result};
  }

  ByteScaling scaling;
  std::shared_ptr<const Quantization> quantization;
};

// `inputs` make the node's result as (bytes - zero point) * step [* gate].
bool fuse_scaling(Lowering& lowering, const Node& node, const Values& inputs, float zero_point,
                  float step) {
  std::vector<Stage> stages = stages_after(lowering, node, 1);
  // A sum is left to the product that makes its other side.
  if (!stages.empty() && stages.back().addend) stages.pop_back();
  if (stages.empty()) return false;
  Tail& first = stages.front().tail;
  for (float& factor : first.scale) {
    factor *= step;
  }
  WeightStore& store = lowering.weights();
  const ByteScaling scaling{zero_point, store.by_column(first.scale), store.by_column(first.bias)};
  lowering.add({nodes_of(stages),
                inputs,
                {stages.back().tail.result},
                ChannelScaling{scaling, quantization_of(stages, store)}});
  return true;
}

struct ChannelMeans {
  Views operator()(Planner& planner, const Views& inputs) const {
    const Ints& dims = inputs[0].dims;
    const View data = planner.dense(inputs[0], channels_last(kRank));
    const View means = planner.allocate({dims[0], dims[1]}, row_major(2));
    planner.emit(
        {"mean of bytes"},
        [this, batch = dims[0], image = Extent{dims[2] * dims[3], dims[1]}](
            const Machine& machine, const uint8_t* input, float* output) {
          for (int64_t index = 0; index < batch; ++index) {
            average(machine, {input + index * image.rows * image.columns, image.columns}, image,
                    output + index * image.columns);
          }
        },
        data, means);
    return {keeps_axes ? planner.reshape(means, {dims[0], dims[1], 1, 1}) : means};
  }

  void average(const Machine& machine, ConstBytes pixels, Extent extent, float* means) const {
    constexpr int64_t kExactRows = 1 << 16;  // floats hold the sum of this many bytes
    const int64_t parts = round_up(extent.rows / kExactRows + 1, machine.pool.threads());
    const Scratch scratch(parts * extent.columns);
    const Rows sums{scratch.data(), extent.columns};
    machine.pool.for_each(parts, [&](int64_t part) {
      const Range own = share(extent.rows, parts, part);
      machine.kernels.sum_byte_columns(pixels.from(own.begin, 0), {own.size(), extent.columns},
                                       sums.row(part));
    });
    const double factor = step / extent.rows;
    for (int64_t channel = 0; channel < extent.columns; ++channel) {
      double total = -zero_point * extent.rows;
      for (int64_t part = 0; part < parts; ++part) {
        total += sums.row(part)[channel];
      }
      means[channel] = static_cast<float>(total * factor);
    }
  }

  double zero_point;
  double step;
  bool keeps_axes;
};

}  // namespace

std::optional<Dequantized> byte_images_read_by(const Node& node) {
  if (const Value* gate = gate_of(node)) return byte_images(other_input(&node, gate));
  const bool averages = node.is(ops::ReduceMean) && is_wide_images(node.input(0)) &&
                        sorted_axes(&node) == iota(2, kRank);
  return averages ? byte_images(node.input(0)) : std::nullopt;
}

bool fuse_byte_images(Lowering& lowering, const Node& node) {
  if (node.is(ops::Convert)) {
    return byte_images(node.output()) && fuse_scaling(lowering, node, node.inputs(), 0, 1);
  }
  const std::optional<Dequantized> data = byte_images_read_by(node);
  if (!data) return false;
  const double zero_point = *data->constant_zero_point();
  const double step = *data->constant_step();
  if (Value* gate = gate_of(node)) {
    return fuse_scaling(lowering, node, {data->bytes, gate}, static_cast<float>(zero_point),
                        static_cast<float>(step));
  }
  lowering.add({{&node},
                {data->bytes},
                node.outputs(),
                ChannelMeans{zero_point, step, node[attr::keep_dims]}});
  return true;
}

}  // namespace decant::cpu
