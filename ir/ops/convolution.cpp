#include "decant/ir/ops/convolution.h"

#include <algorithm>

#include "decant/ir/convert.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/strided.h"

namespace decant::ops {
namespace {

struct Form {
  bool grouped;
  bool transposed;
};

/// The sizes of a weights tensor, whichever form it has.
template <class Size>
struct Filters {
  Filters(const std::vector<Size>& dims, Form form) {
    auto size = dims.begin();
    if (form.grouped) groups = *size++;
    outputs = size[form.transposed ? 1 : 0];
    inputs = size[form.transposed ? 0 : 1];
    kernel.assign(size + 2, dims.end());
  }

  Size groups = 1;
  Size outputs;  ///< Per group, as is `inputs`.
  Size inputs;
  std::vector<Size> kernel;
};

ValueTypes infer_convolution(const Inference& in, Form form) {
  const ElementType element = in.common_element(0, 2);
  const Shape& weights = in.shape(1);
  if (!weights.has_rank()) return {{element, Shape::unranked()}};
  const int64_t rank = weights.rank() - (form.grouped ? 1 : 0);
  const Shape data = in.shape(0).has_rank() ? in.shape(0) : Shape::unknown_of_rank(rank);
  require(data.rank() == rank, "the weights are for data of rank {}", rank);
  const Window window(in.attrs, rank - 2);
  const Filters filters(weights.dims(), form);
  require(may_equal(data[1], filters.groups * filters.inputs),
          "the data has {} channels, but the weights are for {}", data[1],
          filters.groups * filters.inputs);

  std::optional<Dims> requested;
  if (in.count() > 2) {
    requested = in.dims(2).value_or(Shape::unknown_of_rank(rank - 2).dims());
    require(requested->size() == filters.kernel.size(),
            "the output shape must have one size per spatial axis");
  }
  Dims dims{data[0], filters.groups * filters.outputs};
  for (size_t axis = 0; axis < filters.kernel.size(); ++axis) {
    const Dim& input = data.dims()[axis + 2];
    const Dim& kernel = filters.kernel[axis];
    const auto size = requested ? std::optional(as_size((*requested)[axis])) : std::nullopt;
    dims.push_back(form.transposed ? window.resolve_transposed(axis, input, kernel, size).output
                                   : window.resolve(axis, input, kernel).output);
  }
  return {{element, dims}};
}

int64_t plane_size(const Tensor& tensor) {
  return element_count(std::span(tensor.dims()).subspan(2));
}

/// Lays the input out as one row per channel and tap, and multiplies the weights by that.
void convolve(const Evaluation& run, Form form) {
  const Tensor data = run.reals(0);
  const Tensor weights = run.reals(1);
  const Filters filters(weights.dims(), form);
  const Ints taps =
      window_taps(Window(run.attrs, data.rank() - 2).axes(data.dims(), filters.kernel));
  const Tensor result(ElementType::f64, run.outputs[0].dims());
  const int64_t input_plane = plane_size(data);
  const int64_t output_plane = plane_size(result);
  const int64_t depth = filters.inputs * element_count(filters.kernel);

  const Tensor patches(ElementType::f64, {depth, output_plane});
  for (int64_t block = 0; block < data.dim(0) * filters.groups; ++block) {
    double* patch = patches.data<double>();
    for (int64_t channel = 0; channel < filters.inputs; ++channel) {
      const double* plane = data.data<double>() + (block * filters.inputs + channel) * input_plane;
      patch = std::ranges::transform(taps, patch, [&](int64_t tap) {
                return tap < 0 ? 0 : plane[tap];
              }).out;
    }
    multiply_matrices(weights.data<double>() + block % filters.groups * filters.outputs * depth,
                      patches.data<double>(),
                      result.data<double>() + block * filters.outputs * output_plane,
                      filters.outputs, depth, output_plane);
  }
  run.store(result);
}

/// `convolve` backwards: multiplies first, then adds each row into the places that its tap reads.
void deconvolve(const Evaluation& run, Form form) {
  const Tensor data = run.reals(0);
  const Filters filters(run.inputs[1].dims(), form);
  const int64_t depth = filters.outputs * element_count(filters.kernel);
  const Tensor weights =
      transposed(run.reals(1).reshaped({filters.groups, filters.inputs, depth}), {0, 2, 1});
  const Ints requested = run.inputs.size() > 2 ? run.ints(2) : Ints{};
  std::vector<WindowAxis> axes =
      Window(run.attrs, data.rank() - 2).transposed_axes(data.dims(), filters.kernel, requested);
  for (WindowAxis& axis : axes) {
    axis.pad_end = 0;
    std::swap(axis.input, axis.output);
  }
  const Ints taps = window_taps(axes);
  const Tensor result = Tensor::zeros(ElementType::f64, run.outputs[0].dims());
  const int64_t input_plane = plane_size(data);
  const int64_t output_plane = plane_size(result);

  const Tensor patches(ElementType::f64, {depth, input_plane});
  for (int64_t block = 0; block < data.dim(0) * filters.groups; ++block) {
    multiply_matrices(weights.data<double>() + block % filters.groups * filters.inputs * depth,
                      data.data<double>() + block * filters.inputs * input_plane,
                      patches.data<double>(), depth, filters.inputs, input_plane);
    const double* patch = patches.data<double>();
    for (int64_t channel = 0; channel < filters.outputs; ++channel) {
      double* plane = result.data<double>() + (block * filters.outputs + channel) * output_plane;
      for (const int64_t tap : taps) {
        if (tap >= 0) plane[tap] += *patch;
        ++patch;
      }
    }
  }
  run.store(result);
}

template <bool grouped, bool transposed>
const OpDef& convolution(std::string_view name) {
  static constexpr Form form{grouped, transposed};
  std::vector<AttrSpec> attrs = Window::backend_attrs({{attr::dilations, {}}});
  if (form.transposed) attrs.emplace_back(attr::output_padding, Ints{});
  return define({
      .name = name,
      .opset = 1,
      .inputs = {2, form.transposed ? 3 : 2},
      .backend_attrs = attrs,
      .infer = [](const Inference& in) { return infer_convolution(in, form); },
      .evaluate =
          [](const Evaluation& run) { (form.transposed ? deconvolve : convolve)(run, form); },
  });
}

}  // namespace

const OpDef& Convolution = convolution<false, false>("Convolution");
const OpDef& GroupConvolution = convolution<true, false>("GroupConvolution");
const OpDef& ConvolutionBackpropData = convolution<false, true>("ConvolutionBackpropData");
const OpDef& GroupConvolutionBackpropData = convolution<true, true>("GroupConvolutionBackpropData");

}  // namespace decant::ops
