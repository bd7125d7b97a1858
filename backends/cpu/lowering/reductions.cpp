// Pools, reductions and normalizations.
#include <algorithm>
#include <cmath>

#include "decant/backends/cpu/compute/pooling.h"
#include "decant/backends/cpu/lowering/tail.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/pooling.h"
#include "decant/ir/ops/reduction.h"

namespace decant::cpu {
namespace {

int64_t size_of_axes(const Ints& dims, std::span<const int64_t> axes) {
  int64_t size = 1;
  for (const int64_t axis : axes) {
    size *= dims[axis];
  }
  return size;
}

// Plans `map(kernels, in, out, extent)` over the rows that run along `axes`.
template <typename Map>
View plan_rows(Planner& planner, std::string_view name, const View& data, const Ints& axes,
               Map map) {
  Ints inner = data.order();
  std::erase_if(inner, [&](int64_t axis) { return !contains(axes, axis); });
  const Ints order = with_innermost(data.order(), inner);
  View result = planner.allocate(data.dims, order);
  if (result.size() == 0) return result;
  const MatrixView in = planner.matrix(data, order, std::ssize(axes));
  const int64_t columns = size_of_axes(data.dims, axes);
  planner.emit(
      {name},
      [=, rows = result.size() / columns, stride = in.stride](const Machine& machine,
                                                              const float* input, float* output) {
        machine.pool.for_ranges(rows, 2 * columns, [&](Range part) {
          map(machine.kernels, ConstRows{input + part.begin * stride, stride},
              Rows{output + part.begin * columns, columns}, Extent{part.size(), columns});
        });
      },
      in.view, result);
  planner.allow_overwrite(in.view, result);
  return result;
}

template <auto kKernel>
std::optional<Views> plan_softmax(Planner& planner, const Call& call) {
  const View& data = call.inputs[0];
  return Views{plan_rows(planner, "softmax", data,
                         {normalize_axis(call.attrs()[attr::axis], data.rank())},
                         [](const Kernels& kernels, ConstRows in, Rows out, Extent extent) {
                           (kernels.*kKernel)(in, out, extent);
                         })};
}

// The first of the largest, which is a NaN if there is one.
std::optional<Views> plan_arg_max(Planner& planner, const Call& call) {
  if (call.known.integer(1) != 1) return std::nullopt;
  const View& data = call.inputs[0];
  const int64_t axis = normalize_axis(call.attrs()[attr::axis], data.rank());
  const Ints order = with_innermost(data.order(), {axis});
  const MatrixView in = planner.matrix(data, order);
  Views results{planner.allocate(call.dims(), order),
                planner.allocate(call.dims(), order, ElementType::i64)};
  planner.emit(
      {"arg max"},
      [rows = results[0].size(), columns = data.dims[axis], stride = in.stride](
          const Machine& machine, const float* input, float* largest, int64_t* places) {
        machine.pool.for_ranges(rows, 2 * columns, [&](Range part) {
          const ConstRows numbers{input, stride};
          machine.kernels.reduce_rows(Reduction::maximum, numbers.from(part.begin, 0),
                                      {part.size(), columns}, 1, largest + part.begin);
          for (int64_t row = part.begin; row < part.end; ++row) {
            const float* first = numbers.row(row);
            const float* found = std::find_if(first, first + columns, [&](float x) {
              return x == largest[row] || std::isnan(x);
            });
            places[row] = found - first;
          }
        });
      },
      in.view, results[0], results[1]);
  return results;
}

struct LayerNormalization {
  Views operator()(Planner& planner, const Views& inputs) const {
    const View& data = inputs[0];
    Normalization normalization = epsilons;
    if (!scale.empty()) normalization.scale = scale.data();
    if (!shift.empty()) normalization.shift = shift.data();
    return {plan_rows(planner, "normalization", data, normalize_axes(axes, data.rank()),
                      [=](const Kernels& kernels, ConstRows in, Rows out, Extent extent) {
                        kernels.normalize(normalization, in, out, extent);
                      })};
  }

  Ints axes;
  Normalization epsilons;
  std::vector<float> scale;
  std::vector<float> shift;
};

std::optional<Views> plan_reduction(Planner& planner, const Call& call, Reduction kind, bool mean) {
  const View& data = call.inputs[0];
  const std::optional<Ints> given = call.known.ints(1);
  if (!given || data.size() == 0) return std::nullopt;
  Ints axes = normalize_axes(*given, data.rank());
  std::erase_if(axes, [&](int64_t axis) { return data.dims[axis] == 1; });
  if (axes.empty()) return Views{planner.reshape(data, call.dims())};

  // The reduced axes must be neighbours in memory; if they are not, a copy moves them inside.
  const auto is_reduced = [&](int64_t axis) { return contains(axes, axis); };
  Ints order = data.order();
  std::ranges::stable_partition(order, [&](int64_t axis) { return data.dims[axis] == 1; });
  auto first = std::ranges::find_if(order, is_reduced);
  if (!std::all_of(first, first + std::ssize(axes), is_reduced)) {
    first = std::ranges::stable_partition(order, std::not_fn(is_reduced)).begin();
  }
  const int64_t outer = size_of_axes(data.dims, {order.begin(), first});
  const int64_t length = size_of_axes(data.dims, axes);
  const AxisReduction reduction{kind, outer, length, data.size() / outer / length,
                                mean ? 1.0f / length : 1.0f};

  Ints kept_dims = data.dims;
  for (const int64_t axis : axes) {
    kept_dims[axis] = 1;
  }
  const View in = planner.dense(data, order);
  const View result = planner.allocate(kept_dims, order);
  planner.emit(
      {"reduction", static_cast<double>(data.size())},
      [=](const Machine& machine, const float* input, float* output) {
        reduce(machine, reduction, input, output);
      },
      in, result);
  return Views{planner.reshape(result, call.dims())};
}

bool has_empty_window(const WindowAxis& axis) {
  for (int64_t output = 0; output < axis.output; ++output) {
    if (taps_inside(axis, output).size() == 0) return true;
  }
  return false;
}

std::optional<Views> plan_pool(Planner& planner, const Call& call, PoolKind kind) {
  const View& data = call.inputs[0];
  const Ints& kernel = call.attrs()[attr::kernel];
  const std::vector<WindowAxis> axes =
      Window(call.attrs(), std::ssize(kernel)).axes(data.dims, kernel);
  if (std::ranges::any_of(axes, has_empty_window)) return std::nullopt;
  const Geometry geometry(data.dims[0], axes);
  const Ints order = channels_last(data.rank());
  const MatrixView in = planner.matrix(data, order);
  const bool of_bytes = data.type == ElementType::u8;
  const View result = of_bytes ? planner.allocate(call.dims(), order, data.type)
                               : planner.allocate_images(call.dims());
  planner.emit(
      {"pool", static_cast<double>(result.size() * geometry.taps())},
      [=, channels = data.dims[1], stride = in.stride,
       output_stride = planner.matrix(result, order).stride](const Machine& machine, Pointer input,
                                                             Pointer output) {
        if (of_bytes) {
          pool_largest_bytes(machine, geometry, channels, {input, stride}, {output, output_stride});
        } else {
          pool(machine, kind, geometry, channels, {input, stride}, {output, output_stride});
        }
      },
      in.view, result);
  return Views{result};
}

}  // namespace

bool fuse_normalization(Lowering& lowering, const Node& node) {
  if (!node.is(ops::MVN) || !is_f32(node.output()) || !node[attr::normalize_variance]) return false;
  const std::optional<Ints> axes = node.input(1)->ints();
  const Shape& shape = node.output()->shape();
  if (!axes || axes->empty() || !shape.has_rank()) return false;

  Tail tail(node, axes->front());
  if (axes->size() == 1 && shape[tail.axis].is_static()) tail.take_affine(lowering);
  Normalization epsilons;
  (node[attr::eps_mode] == EpsMode::inside_sqrt ? epsilons.inner_epsilon : epsilons.outer_epsilon) =
      static_cast<float>(node[attr::epsilon]);
  lowering.add(
      tail.fusion({node.input(0)}, LayerNormalization{*axes, epsilons, tail.scale, tail.bias}));
  return true;
}

Rule reduction_rule(const Node& node) {
  if (node.outputs().empty()) return {};
  const bool pools_bytes = node.is(ops::MaxPool) && node.output()->element() == ElementType::u8;
  if (!is_f32(node.output()) && !pools_bytes) return {};
  const auto reducing = [](Reduction kind, bool mean = false) {
    return [=](Planner& planner, const Call& call) {
      return plan_reduction(planner, call, kind, mean);
    };
  };
  const auto pooling = [](PoolKind kind) {
    return [=](Planner& planner, const Call& call) { return plan_pool(planner, call, kind); };
  };
  if (node.is(ops::Softmax)) return plan_softmax<&Kernels::softmax>;
  if (node.is(ops::LogSoftmax)) return plan_softmax<&Kernels::log_softmax>;
  if (node.is(ops::TopK) && node[attr::top_k_mode] == TopKMode::max &&
      node.output(1)->element() == ElementType::i64)
    return plan_arg_max;
  if (node.is(ops::ReduceSum)) return reducing(Reduction::sum);
  if (node.is(ops::ReduceMean)) return reducing(Reduction::sum, true);
  if (node.is(ops::ReduceMax)) return reducing(Reduction::maximum);
  if (node.is(ops::ReduceMin)) return reducing(Reduction::minimum);
  if (node.is(ops::MaxPool) && node.output(1)->uses().empty()) return pooling(PoolKind::maximum);
  if (node.is(ops::AvgPool)) {
    return pooling(node[attr::exclude_pad] ? PoolKind::mean_of_inputs
                                           : PoolKind::mean_with_padding);
  }
  return {};
}

}  // namespace decant::cpu
