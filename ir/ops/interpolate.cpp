#include "decant/ir/ops/interpolate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "decant/ir/convert.h"
#include "decant/ir/error.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/window.h"
#include "decant/ir/strided.h"

namespace decant {
namespace {

bool takes_scales(const Attributes& attrs) {
  return attrs[attr::shape_calculation_mode] == ShapeCalculation::scales;
}

Dim scaled_size(const Dim& size, float scale) {
  constexpr float max_scale = 1 << 20;
  require(scale > 0 && scale < max_scale, "a scale must be positive and moderate, found {}", scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  if (!size.is_static()) return Dim::unknown();
  // In f32, as exporters expect: 10 * 0.7 must give 7.
  return static_cast<int64_t>(std::floor(static_cast<float>(size.value()) * scale));
}

ValueTypes infer_interpolate(const Inference& in) {
  for (const auto& pads : {attr::pads_begin, attr::pads_end}) {
    require(std::ranges::count(in.attrs[pads], 0) == std::ssize(in.attrs[pads]),
            "padding is not supported; put a Pad in front");
  }
  if (!in.shape(0).has_rank()) return {in[0].with_shape(Shape::unranked())};
  Dims dims = in.shape(0).dims();
  const std::optional<Ints> listed = in.count() > 2 ? in.ints(2) : iota(0, std::ssize(dims));
  if (!listed) return {in[0].with_shape(Shape::unknown_of_rank(std::ssize(dims)))};
  const Ints axes = normalize_axes(*listed, std::ssize(dims));
  require(in.shape(1).accepts({std::ssize(axes)}),
          "expected one size or scale for each of the axes {}", axes);

  const bool by_scales = takes_scales(in.attrs);
  const std::optional<Dims> sizes = by_scales ? std::nullopt : in.dims(1);
  std::vector<float> scales;
  if (by_scales && in[1].constant) scales = to_vector<float>(in[1].constant->load());
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = dims[axes[i]];
    if (sizes) {
      size = (*sizes)[i];
    } else {
      size = scales.empty() ? Dim::unknown() : scaled_size(size, scales[i]);
    }
  }
  return {in[0].with_shape(dims)};
}

/// One axis. The scale is kept as a fraction, so that a position on an exact tie stays on it.
struct Stretch {
  int64_t input;
  int64_t output;
  double numerator;
  double denominator;

  double scale() const { return numerator / denominator; }

  double source_of(double index, CoordinateMode mode) const {
    const double center = (index + 0.5) * denominator / numerator;
    switch (mode) {
      case CoordinateMode::half_pixel:
        return center - 0.5;
      case CoordinateMode::pytorch_half_pixel:
        return output > 1 ? center - 0.5 : 0;
      case CoordinateMode::asymmetric:
        return index * denominator / numerator;
      case CoordinateMode::tf_half_pixel_for_nn:
        return center;
      case CoordinateMode::align_corners:
        break;
    }
    return output > 1 ? index * (input - 1) / (output - 1) : 0;
  }
};

double nearest(double position, NearestMode mode, double scale) {
  if (mode == NearestMode::round_prefer_floor) return std::ceil(position - 0.5);
  if (mode == NearestMode::round_prefer_ceil) return std::floor(position + 0.5);
  const bool rounds_up = mode == NearestMode::ceil || (mode == NearestMode::simple && scale < 1);
  return rounds_up ? std::ceil(position) : std::floor(position);
}

Resampling pick_nearest(const Attributes& attrs, int64_t axis, const Stretch& stretch) {
  Resampling plan{axis, 1, Ints(stretch.output), Reals(stretch.output, 1)};
  for (int64_t index = 0; index < stretch.output; ++index) {
    const double position = stretch.source_of(index, attrs[attr::coordinate_transformation_mode]);
    const double source = nearest(position, attrs[attr::nearest_mode], stretch.scale());
    plan.sources[index] = std::clamp<int64_t>(source, 0, stretch.input - 1);
  }
  return plan;
}

Resampling blend_neighbours(const Attributes& attrs, int64_t axis, const Stretch& stretch) {
  using enum InterpolateMode;
  const InterpolateMode mode = attrs[attr::interpolate_mode];
  const bool is_pillow = mode == bilinear_pillow || mode == bicubic_pillow;
  const bool is_cubic = mode == cubic || mode == bicubic_pillow;
  const bool repeats_edge = mode == linear_onnx || mode == cubic;
  const bool widens = is_pillow || (mode == linear && attrs[attr::antialias]);
  const double sharpness = widens ? std::min(stretch.scale(), 1.0) : 1;
  const auto reach = static_cast<int64_t>(std::ceil((is_cubic ? 2 : 1) / sharpness));
  const CoordinateMode coordinates =
      is_pillow ? CoordinateMode::half_pixel : attrs[attr::coordinate_transformation_mode];
  const double coefficient = attrs[attr::cube_coeff];

  Resampling plan{axis, 2 * reach};
  for (int64_t index = 0; index < stretch.output; ++index) {
    const double position = stretch.source_of(index, coordinates);
    const int64_t first = static_cast<int64_t>(std::floor(position)) - reach + 1;
    for (int64_t source = first; source < first + plan.taps; ++source) {
      const double distance = std::abs(source - position) * sharpness;
      const double weight =
          is_cubic ? cubic_weight(distance, coefficient) : std::max(1 - distance, 0.0);
      plan.sources.push_back(std::clamp<int64_t>(source, 0, stretch.input - 1));
      plan.weights.push_back(repeats_edge || source == plan.sources.back() ? weight : 0);
    }
    const std::span<double> weights = std::span(plan.weights).last(plan.taps);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) {
      weight = total == 0 ? 0 : weight / total;
    }
  }
  return plan;
}

Tensor resample(const Tensor& data, const Resampling& plan) {
  const Tensor sources = Tensor::of({std::ssize(plan.sources)}, plan.sources);
  if (plan.taps == 1) return compute(ops::Gather, {data, sources, Tensor::of({}, Ints{plan.axis})});

  const Tensor reals = convert(data, ElementType::f64);
  const AroundAxis around(data.dims(), plan.axis);
  Ints dims = data.dims();
  dims[plan.axis] = sources.size() / plan.taps;
  Tensor blended = Tensor::zeros(ElementType::f64, dims);
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    for (int64_t tap = 0; tap < sources.size(); ++tap) {
      const double* from =
          reals.data<double>() + (outer * around.length + plan.sources[tap]) * around.inner;
      double* to =
          blended.data<double>() + (outer * dims[plan.axis] + tap / plan.taps) * around.inner;
      for (int64_t inner = 0; inner < around.inner && plan.weights[tap] != 0; ++inner) {
        to[inner] += plan.weights[tap] * from[inner];
      }
    }
  }
  return blended;
}

void evaluate_interpolate(const Evaluation& run) {
  Tensor data = run.inputs[0];
  for (const Resampling& plan : plan_resampling(run.attrs, data.dims(), run.inputs.subspan(1))) {
    data = resample(data, plan);
  }
  run.store(data);
}

}  // namespace

double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

std::vector<Resampling> plan_resampling(const Attributes& attrs, const Ints& data_dims,
                                        std::span<const Tensor> arguments) {
  const int64_t rank = std::ssize(data_dims);
  const Ints axes =
      normalize_axes(arguments.size() > 1 ? to_vector<int64_t>(arguments[1]) : iota(0, rank), rank);
  const Reals targets = to_vector<double>(arguments[0]);
  const bool is_nearest = attrs[attr::interpolate_mode] == InterpolateMode::nearest;

  std::vector<Resampling> plans;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = data_dims[axes[i]];
    Stretch stretch{size, static_cast<int64_t>(targets[i]), targets[i], static_cast<double>(size)};
    if (takes_scales(attrs)) stretch = {size, scaled_size(size, targets[i]).value(), targets[i], 1};
    if (stretch.numerator == stretch.denominator) continue;
    require(size > 0 && stretch.output > 0, "axis {} is empty before or after resampling", axes[i]);
    plans.push_back((is_nearest ? pick_nearest : blend_neighbours)(attrs, axes[i], stretch));
  }
  return plans;
}

const OpDef& ops::Interpolate = define({
    .name = "Interpolate",
    .opset = 11,
    .inputs = {2, 3},
    .backend_attrs = {attr::interpolate_mode,
                      attr::shape_calculation_mode,
                      {attr::coordinate_transformation_mode, CoordinateMode::half_pixel},
                      {attr::nearest_mode, NearestMode::round_prefer_floor},
                      {attr::antialias, false},
                      {attr::pads_begin, {}},
                      {attr::pads_end, {}},
                      {attr::cube_coeff, -0.75}},
    .traits = {.first_exact_input = 1},
    .infer = infer_interpolate,
    .evaluate = evaluate_interpolate,
});

}  // namespace decant
