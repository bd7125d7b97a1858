// Sampling, pooling over boxes, and picking boxes.

#include <cfloat>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/ir/composites/boxes.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/sampling.h"
#include "decant/ir/ops/suppression.h"

namespace decant::onnx {
namespace {

using enum ElementType;

Expr grid_sample(NodeReader& node) {
  const Expr grid = node.input(1);
  const std::string_view name =
      node.choice("mode", {"linear", "bilinear", "cubic", "bicubic", "nearest"});
  SampleMode mode = name.ends_with("linear") ? SampleMode::bilinear : SampleMode::bicubic;
  if (name == "nearest") mode = SampleMode::nearest;
  const bool is_planar = node.opset() < 20 || (grid.shape().has_rank() && grid.rank() == 4);
  return build(is_planar ? ops::GridSample : ops::GridSampleND, {node.input(0), grid},
               {{attr::sample_mode, mode},
                {attr::align_corners, node.flag("align_corners")},
                {attr::padding_mode,
                 node.choice<SamplePadding>("padding_mode", {"zeros", "border", "reflection"})}});
}

Expr roi_align(NodeReader& node) {
  const auto pooling = node.choice<RoiPooling>("mode", {"avg", "max"});
  const bool is_shifted =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  return build(
      pooling == RoiPooling::avg ? ops::ROIAlign : ops::ROIAlignLargestTerm,
      {node.input(0), reshape(node.input(1), {size_of(node.input(1), 0), 4}), node.input(2)},
      {{attr::pooled_h, node.count("output_height", 1)},
       {attr::pooled_w, node.count("output_width", 1)},
       {attr::sampling_ratio, node.integer("sampling_ratio", 0)},
       {attr::spatial_scale, node.real("spatial_scale", 1)},
       {attr::roi_pooling, pooling},
       {attr::aligned_mode,
        is_shifted ? RoiAlignment::half_pixel_for_nn : RoiAlignment::asymmetric}});
}

Expr max_roi_pool(NodeReader& node) {
  const Ints& bins = node.get<Ints>("pooled_shape");
  require(bins.size() == 2, "'pooled_shape' must be two sizes, found {}", bins);
  const Expr boxes = reshape(node.input(1), {size_of(node.input(1), 0), 5});
  return build(ops::ROIPooling, {node.input(0), boxes},
               {{attr::pooled_h, bins[0]},
                {attr::pooled_w, bins[1]},
                {attr::spatial_scale, node.real("spatial_scale", 1)}});
}

Expr deform_conv(NodeReader& node) {
  const Expr weights = checked_weights(node, node.input(0), node.input(1));
  require(weights.rank() == 4, "only two spatial axes are supported, but the weights are {}",
          weights->type());
  Attributes attrs = read_window(node, 2);
  attrs.set({attr::group, node.count("group", 1)});
  attrs.set({attr::deformable_group, node.count("offset_group", 1)});
  attrs.set({attr::bilinear_interpolation_pad, true});
  const Operands operands{node.input(0), node.input(2), weights, node.optional_input(4)};
  return plus_bias(build(ops::DeformableConvolution, operands, attrs), node.optional_input(3));
}

/// An experimental op that ONNX has dropped, but with which many early models begin.
Expr image_scaler(NodeReader& node) {
  const Expr x = with_rank(node.input(0), 4);
  const Expr bias = node.region().constant(vector_tensor(node.get<Reals>("bias", {0})));
  return plus_bias(x * node.real("scale", 1), cast(bias, x.type()));
}

Expr non_max_suppression(NodeReader& node) {
  const auto scalar = [&](size_t index, double fallback, ElementType type) {
    const Expr given = node.optional_input(index);
    return given ? as_scalar(given) : node.region().scalar(fallback, type);
  };
  const Expr limit = minimum(scalar(2, 0, i64), as_scalar(size_of(node.input(0), 1)));
  // ONNX keeps a box whose overlap equals the threshold; the op does not.
  const Expr overlap = next_above(scalar(3, 0, f32));
  return build(ops::NonMaxSuppression,
               {node.input(0), node.input(1), limit, overlap, scalar(4, -FLT_MAX, f32)},
               {{attr::box_encoding,
                 node.flag("center_point_box") ? BoxEncoding::center : BoxEncoding::corner},
                {attr::sort_result_descending, false}});
}

}  // namespace

Importers vision_importers() {
  return {
      {"com.microsoft.GridSample", 1, grid_sample},
      {"DeformConv", 19, deform_conv},
      {"GridSample", 16, grid_sample},
      {"ImageScaler", 1, image_scaler},
      {"MaxRoiPool", 1, max_roi_pool},
      {"NonMaxSuppression", 10, non_max_suppression},
      {"RoiAlign", 10, roi_align},
  };
}

}  // namespace decant::onnx
