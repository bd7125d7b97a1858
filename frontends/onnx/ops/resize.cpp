// Resize and Upsample. Interpolate does the everyday cases; the others gather and weigh each axis'
// samples as the specification's formulas say.

#include <algorithm>
#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/ir/composites/numeric.h"
#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/reduction.h"

namespace decant::onnx {
namespace {

using enum ElementType;

enum class Kernel { nearest, linear, cubic };

/// CoordinateMode, and then the two that Interpolate lacks.
enum class Coordinates {
  half_pixel,
  pytorch_half_pixel,
  asymmetric,
  tf_half_pixel_for_nn,
  align_corners,
  half_pixel_symmetric,
  tf_crop_and_resize,
};

struct Resize {
  Expr x;
  Ints axes;
  /// One of the two is absent. Each has one entry per listed axis.
  Expr scales;
  Expr sizes;
  Kernel kernel = Kernel::nearest;
  Coordinates coordinates = Coordinates::asymmetric;
  NearestMode rounding = NearestMode::simple;
  std::string_view aspect_policy = "stretch";
  double cubic_coefficient = 0;
  bool antialias = false;
  bool exclude_outside = false;
  /// All starts, then all ends; and the value beyond the input.
  Expr crop;
  double extrapolation = 0;
};

/// The scale on the listed axis at `index`, if it is known.
std::optional<double> known_scale(const Resize& resize, size_t index) {
  if (resize.scales) return gather(resize.scales, index, 0)->scalar();
  const std::optional<Dims>& sizes = resize.sizes->type().values;
  if (!sizes) return std::nullopt;
  const Dim& before = resize.x.shape()[resize.axes[index]];
  const Dim& after = (*sizes)[index];
  if (before == after) return 1;
  if (!before.is_static() || !after.is_static()) return std::nullopt;
  return static_cast<double>(after.value()) / before.value();
}

/// Positions among the listed axes.
Ints changing_axes(const Resize& resize) {
  Ints changing = iota(0, std::ssize(resize.axes));
  if (resize.coordinates != Coordinates::tf_crop_and_resize && resize.aspect_policy == "stretch") {
    std::erase_if(changing, [&](int64_t index) { return known_scale(resize, index) == 1; });
  }
  return changing;
}

/// Whether Interpolate means the same, also with OpenVINO's f32 positions, which may slip off a
/// tie.
bool suits_interpolate(const Resize& resize, const Ints& changing) {
  if (resize.coordinates > Coordinates::align_corners || resize.antialias ||
      resize.exclude_outside || resize.aspect_policy != "stretch" || !is_float(resize.x.type())) {
    return false;
  }
  const int64_t rank = resize.x.rank();
  const bool is_nearest = resize.kernel == Kernel::nearest;
  const bool uses_length = resize.coordinates == Coordinates::align_corners;
  if (rank != 4 && (rank != 5 || resize.kernel == Kernel::cubic)) return false;
  if (is_nearest && uses_length) return false;
  return std::ranges::all_of(changing, [&](int64_t index) {
    const std::optional<double> scale = known_scale(resize, index);
    const bool is_whole = scale && *scale == std::floor(*scale);
    const bool needs_whole = is_nearest || (resize.scales && (uses_length || !scale));
    return resize.axes[index] >= 2 && (is_whole || !needs_whole);
  });
}

Expr interpolate(const Resize& resize, const Ints& changing) {
  constexpr InterpolateMode modes[] = {InterpolateMode::nearest, InterpolateMode::linear_onnx,
                                       InterpolateMode::cubic};
  const Expr targets = gather(resize.scales ? resize.scales : resize.sizes, changing, 0);
  const Expr axes = gather(resize.x.region().ints(resize.axes), changing, 0);
  return build(
      ops::Interpolate, {resize.x, targets, axes},
      {{attr::interpolate_mode, modes[static_cast<size_t>(resize.kernel)]},
       {attr::shape_calculation_mode,
        resize.scales ? ShapeCalculation::scales : ShapeCalculation::sizes},
       {attr::coordinate_transformation_mode, static_cast<CoordinateMode>(resize.coordinates)},
       {attr::nearest_mode, resize.rounding},
       {attr::cube_coeff, resize.cubic_coefficient}});
}

/// One axis, in f64 scalars. The scale is kept as a fraction, so that ties stay exact.
struct Stretch {
  Expr input;
  Expr output;
  Expr numerator;
  Expr denominator;
};

Stretch stretch_of(const Resize& resize, size_t index) {
  const Expr inputs = cast(gather(shape_of(resize.x), resize.axes, 0), f64);
  const Expr input = gather(inputs, index, 0);
  const Expr one = input.region().scalar(1, f64);
  if (resize.scales) {
    const Expr scale = gather(resize.scales, index, 0);
    return {input, cast(floor(cast(input, scale.type()) * scale), f64), cast(scale, f64), one};
  }
  const Expr sizes = cast(resize.sizes, f64);
  if (resize.aspect_policy == "stretch") {
    const Expr size = gather(sizes, index, 0);
    return {input, size, size, input};
  }
  const OpDef& extreme = resize.aspect_policy == "not_larger" ? ops::ReduceMin : ops::ReduceMax;
  const Expr scale = reduce(extreme, sizes / inputs, Ints{0}, Axes::drop);
  return {input, floor(scale * input + 0.5), scale, one};
}

/// Where in the input each output lies.
Expr source_positions(const Resize& resize, size_t index, const Stretch& stretch) {
  const auto& [input, output, numerator, denominator] = stretch;
  const Expr steps = cast(arange(output), f64);
  const Expr centers = (steps + 0.5) * denominator / numerator;
  // The output's length before it is cut to a whole number.
  const Expr length = input * numerator / denominator;
  const Expr spans = where(length > 1, length - 1, 1);
  switch (resize.coordinates) {
    case Coordinates::half_pixel:
      return centers - 0.5;
    case Coordinates::half_pixel_symmetric:
      return centers - 0.5 + input / 2 * (1 - output / length);
    case Coordinates::pytorch_half_pixel:
      return where(output > 1, centers - 0.5, 0);
    case Coordinates::asymmetric:
      return steps * denominator / numerator;
    case Coordinates::tf_half_pixel_for_nn:
      return centers;
    case Coordinates::align_corners:
      return steps * (input - 1) / spans;
    case Coordinates::tf_crop_and_resize:
      break;
  }
  require(static_cast<bool>(resize.crop), "tf_crop_and_resize needs the input 'roi'");
  const Expr start = cast(gather(resize.crop, index, 0), f64);
  const Expr end = cast(gather(resize.crop, index + resize.axes.size(), 0), f64);
  const Expr extent = (end - start) * (input - 1);
  return start * (input - 1) + where(length > 1, steps * extent / spans, extent / 2);
}

Expr ceil(Expr x) { return build(ops::Ceiling, {x}); }

Expr nearest_pixels(Expr positions, NearestMode rounding, const Stretch& stretch) {
  switch (rounding) {
    case NearestMode::round_prefer_floor:
      return ceil(positions - 0.5);
    case NearestMode::round_prefer_ceil:
      return floor(positions + 0.5);
    case NearestMode::floor:
      return floor(positions);
    case NearestMode::ceil:
      return ceil(positions);
    case NearestMode::simple:
      break;
  }
  return where(stretch.numerator < stretch.denominator, ceil(positions), floor(positions));
}

Expr kernel_weights(const Resize& resize, Expr d) {
  if (resize.kernel == Kernel::linear) return maximum(1 - d, 0);
  const double a = resize.cubic_coefficient;
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
               where(d < 2, a * (((d - 5) * d + 8) * d - 4), 0));
}

Expr pixels_at(Expr x, int64_t axis, Expr pixels, const Stretch& stretch) {
  return gather(x, cast(clip(pixels, 0, stretch.input - 1), i64), axis);
}

Expr blend(const Resize& resize, Expr x, int64_t axis, Expr positions, const Stretch& stretch) {
  const Expr sharpness = resize.antialias ? minimum(stretch.numerator / stretch.denominator, 1)
                                          : x.region().scalar(1, f64);
  const Expr reach = ceil((resize.kernel == Kernel::cubic ? 2 : 1) / sharpness);
  const Expr column = unsqueeze(positions, {1});
  const Expr pixels = floor(column) - reach + 1 + cast(arange(reach * 2), f64);

  Expr weights = kernel_weights(resize, abs(pixels - column) * sharpness);
  if (resize.exclude_outside) weights = where((pixels >= 0) & (pixels < stretch.input), weights, 0);
  if (resize.exclude_outside || resize.antialias) weights = weights / sum(weights, {1}, Axes::keep);
  weights = unsqueeze(cast(weights, x.type()), iota(2, x.rank() - axis + 1));
  return sum(pixels_at(x, axis, pixels, stretch) * weights, {axis + 1});
}

Expr resample_by_formulas(const Resize& resize, const Ints& changing) {
  const ElementType type = resize.x.type();
  const bool blends = resize.kernel != Kernel::nearest;
  Expr x = resize.x;
  if (blends) x = is_float(type) ? widened(x) : cast(x, f64);

  Expr is_beyond;
  for (const int64_t index : changing) {
    const int64_t axis = resize.axes[index];
    const Stretch stretch = stretch_of(resize, index);
    const Expr positions = source_positions(resize, index, stretch);
    x = blends ? blend(resize, x, axis, positions, stretch)
               : pixels_at(x, axis, nearest_pixels(positions, resize.rounding, stretch), stretch);
    if (resize.coordinates == Coordinates::tf_crop_and_resize) {
      const Expr here =
          along_axis((positions < 0) | (positions > stretch.input - 1), axis, x.rank());
      is_beyond = is_beyond ? is_beyond | here : here;
    }
  }
  if (is_beyond) x = where(is_beyond, resize.extrapolation, x);
  if (!blends || is_float(type)) return cast(x, type);
  const Expr rounded = build(ops::Round, {x});
  return bit_width(type) > 32 ? cast(rounded, type) : saturating_cast(rounded, type);
}

Expr resample(const Resize& resize) {
  const Expr targets = resize.scales ? resize.scales : resize.sizes;
  require(targets && !(resize.scales && resize.sizes), "it needs either scales or sizes");
  require(targets.shape().accepts({std::ssize(resize.axes)}),
          "expected {} scales or sizes, found {}", resize.axes.size(), targets->type());
  const Ints changing = changing_axes(resize);
  if (changing.empty()) return resize.x;
  return suits_interpolate(resize, changing) ? interpolate(resize, changing)
                                             : resample_by_formulas(resize, changing);
}

/// Upsample, and Resize at opset 10.
Expr upsample(NodeReader& node) {
  const Expr x = node.input(0);
  const Expr scales =
      node.opset() >= 9
          ? node.input(1)
          : node.region().constant(convert(vector_tensor(node.get<Reals>("scales")), f32));
  const bool is_nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  return resample(
      {x, iota(0, x.rank()), scales, {}, is_nearest ? Kernel::nearest : Kernel::linear});
}

Expr resize(NodeReader& node) {
  // Before opset 13 an empty tensor stood for an input that is left out.
  const auto given = [&](size_t index) {
    const Expr input = node.optional_input(index);
    return input && input.shape() == Shape{0} ? Expr() : input;
  };
  Expr x = node.input(0);
  const Expr sizes = given(3);
  const Expr scales = sizes && given(2) && !given(2)->constant() ? Expr() : given(2);
  const Ints* axes = node.find<Ints>("axes");
  if (!axes && !x.shape().has_rank() && (scales || sizes)) {
    x = with_rank(x, fixed_size(scales ? scales : sizes, 0, "the number of axes"));
  }
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  return resample({
      .x = x,
      .axes = axes ? normalize_axes(*axes, x.rank()) : iota(0, x.rank()),
      .scales = scales,
      .sizes = sizes,
      .kernel = node.choice<Kernel>("mode", {"nearest", "linear", "cubic"}),
      .coordinates = node.choice<Coordinates>(
          "coordinate_transformation_mode",
          {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn",
           "align_corners", "half_pixel_symmetric", "tf_crop_and_resize"}),
      .rounding = node.choice<NearestMode>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .aspect_policy = sizes ? policy : "stretch",
      .cubic_coefficient = node.real("cubic_coeff_a", -0.75),
      .antialias = node.flag("antialias"),
      .exclude_outside = node.flag("exclude_outside"),
      .crop = given(1),
      .extrapolation = node.real("extrapolation_value", 0),
  });
}

}  // namespace

Importers resize_importers() {
  return {
      {"Resize", 10, upsample},
      {"Resize", 11, resize},
      {"Upsample", 7, upsample},
  };
}

}  // namespace decant::onnx
