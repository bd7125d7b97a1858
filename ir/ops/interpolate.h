#pragma once

#include "decant/ir/op.h"

namespace decant {

enum class InterpolateMode { nearest, linear, linear_onnx, cubic, bilinear_pillow, bicubic_pillow };
enum class ShapeCalculation { sizes, scales };
enum class CoordinateMode {
  half_pixel,
  pytorch_half_pixel,
  asymmetric,
  tf_half_pixel_for_nn,
  align_corners
};
enum class NearestMode { round_prefer_floor, round_prefer_ceil, floor, ceil, simple };

namespace attr {
inline constexpr Attr<InterpolateMode> interpolate_mode{
    "mode", "nearest linear linear_onnx cubic bilinear_pillow bicubic_pillow"};
inline constexpr Attr<ShapeCalculation> shape_calculation_mode{"shape_calculation_mode",
                                                               "sizes scales"};
inline constexpr Attr<CoordinateMode> coordinate_transformation_mode{
    "coordinate_transformation_mode",
    "half_pixel pytorch_half_pixel asymmetric tf_half_pixel_for_nn align_corners"};
inline constexpr Attr<NearestMode> nearest_mode{
    "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil simple"};
inline constexpr Attr<bool> antialias{"antialias"};
inline constexpr Attr<double> cube_coeff{"cube_coeff"};
}  // namespace attr

namespace ops {
/// (data, sizes or scales, axes?): resamples each listed axis in turn. `pads_begin` and `pads_end`
/// must be zero.
extern const OpDef& Interpolate;
}  // namespace ops

/// How one axis is resampled: output o is the sum over t < `taps` of
/// `weights[o * taps + t] * input[sources[o * taps + t]]`.
struct Resampling {
  int64_t axis;
  int64_t taps;
  Ints sources;
  Reals weights;
};

/// One for each axis that an Interpolate node changes. `arguments` are its inputs after the data.
std::vector<Resampling> plan_resampling(const Attributes& attrs, const Ints& data_dims,
                                        std::span<const Tensor> arguments);

/// The weight that cubic convolution with the coefficient `a` gives a sample at this distance.
double cubic_weight(double distance, double a);

}  // namespace decant
