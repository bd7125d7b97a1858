#include "decant/ir/ops/pooling.h"

#include <cmath>
#include <limits>

#include "decant/ir/convert.h"

namespace decant::ops {
namespace {

Shape pooled_shape(const Inference& in) {
  const Ints& kernel = in.attrs[attr::kernel];
  const int64_t rank = std::ssize(kernel) + 2;
  const Window window(in.attrs, rank - 2);
  Dims dims = (in.ranked() ? in.shape(0) : Shape::unknown_of_rank(rank)).dims();
  require(std::ssize(dims) == rank, "the kernel {} is for data of rank {}", kernel, rank);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    dims[axis + 2] = window.resolve(axis, dims[axis + 2], kernel[axis]).output;
  }
  return dims;
}

/// One output's window over one channel.
struct Patch {
  const double* data;
  int64_t plane_start;
  Ints taps;
};

/// Calls `pool(output offset, patch)` for each output element.
template <class Pool>
void for_each_patch(const Evaluation& run, Pool pool) {
  const Tensor data = run.reals(0);
  const Ints& kernel = run.attrs[attr::kernel];
  const Ints taps = window_taps(Window(run.attrs, std::ssize(kernel)).axes(data.dims(), kernel));
  const int64_t planes = data.dim(0) * data.dim(1);
  const int64_t output_plane = run.outputs[0].size() / planes;
  Patch patch{data.data<double>(), 0, Ints(element_count(kernel))};
  for (int64_t output = 0; output < run.outputs[0].size(); ++output) {
    patch.plane_start = output / output_plane * (data.size() / planes);
    for (int64_t tap = 0; tap < std::ssize(patch.taps); ++tap) {
      patch.taps[tap] = taps[tap * output_plane + output % output_plane];
    }
    pool(output, patch);
  }
}

double lowest_finite(ElementType type) {
  if (type == ElementType::f64) return std::numeric_limits<double>::lowest();
  if (type == ElementType::f16) return -65504;
  if (type == ElementType::bf16) return -0x1.FEp127;
  if (is_float(type)) return std::numeric_limits<float>::lowest();
  return is_signed(type) ? -std::ldexp(1, bit_width(type) - 1) : 0;
}

void evaluate_max_pool(const Evaluation& run) {
  const Ints& dims = run.inputs[0].dims();
  const int64_t first_indexed_axis = normalize_axis(run.attrs[attr::axis], std::ssize(dims));
  const int64_t index_range = element_count(std::span(dims).subspan(first_indexed_axis));
  const double lowest = lowest_finite(run.inputs[0].type());
  const Tensor values(ElementType::f64, run.outputs[0].dims());
  const Tensor indices(ElementType::i64, values.dims());
  for_each_patch(run, [&](int64_t output, const Patch& patch) {
    int64_t best = -1;
    for (const int64_t tap : patch.taps) {
      if (tap < 0) continue;
      const int64_t place = patch.plane_start + tap;
      const double x = patch.data[place];
      if (best < 0 || x > patch.data[best] || std::isnan(x)) best = place;
    }
    values.data<double>()[output] = best < 0 ? lowest : patch.data[best];
    indices.data<int64_t>()[output] = best < 0 ? 0 : best % index_range;
  });
  run.store(values, 0);
  run.store(indices, 1);
}

void evaluate_avg_pool(const Evaluation& run) {
  const bool exclude_pad = run.attrs[attr::exclude_pad];
  const Tensor result(ElementType::f64, run.outputs[0].dims());
  for_each_patch(run, [&](int64_t output, const Patch& patch) {
    double total = 0;
    double count = 0;
    for (const int64_t tap : patch.taps) {
      if (tap >= 0) total += patch.data[patch.plane_start + tap];
      if (tap >= 0 || (tap == tap_in_padding && !exclude_pad)) ++count;
    }
    result.data<double>()[output] = total / count;
  });
  run.store(result);
}

}  // namespace

const OpDef& MaxPool = define({
    .name = "MaxPool",
    .opset = 14,
    .backend_attrs = Window::backend_attrs({attr::kernel,
                                            {attr::dilations, {}},
                                            {attr::rounding_type, Rounding::floor},
                                            {attr::index_element_type, ElementType::i64},
                                            {attr::axis, 0}}),
    .infer = [](const Inference& in) -> ValueTypes {
      const Shape shape = pooled_shape(in);
      return {{in[0].element, shape}, {in.attrs[attr::index_element_type], shape}};
    },
    .evaluate = evaluate_max_pool,
});

const OpDef& AvgPool = define({
    .name = "AvgPool",
    .opset = 14,
    .backend_attrs =
        Window::backend_attrs({attr::kernel,
                               AttrSpec(attr::dilations, {}).since(16),
                               {attr::rounding_type, Rounding::floor},
                               AttrSpec(attr::exclude_pad, true).spelled("exclude-pad")}),
    .infer = [](const Inference& in) -> ValueTypes { return {{in[0].element, pooled_shape(in)}}; },
    .evaluate = evaluate_avg_pool,
});

}  // namespace decant::ops
