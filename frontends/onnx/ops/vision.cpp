// Sampling, pooling over boxes, and picking boxes.

#include <cfloat>
#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/reduction.h"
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

/// The largest element of each of `bins` bins between two pixels on x's last axis, with the bins
/// on a new first axis. An empty bin gives minus infinity.
Expr max_of_bins(Expr x, Expr first, Expr last, int64_t bins) {
  const Expr width = maximum(last - first + 1, 1) / bins;
  const Expr edges =
      unsqueeze(cast(arange(x.region().integer(bins + 1)), x.type()), iota(1, x.rank() + 1)) *
      width;
  const Expr pixels = cast(arange(size_of(x, -1)), x.type()) - first;
  const Expr is_inside =
      (pixels >= floor(slice(edges, 0, 0, -1))) & (pixels < slice(edges, 0, 1, to_end));
  return reduce(ops::ReduceMax, where(is_inside, x, -INFINITY), Ints{-1}, Axes::drop);
}

Expr max_roi_pool(NodeReader& node) {
  const Expr x = with_rank(widened(node.input(0)), 4);
  const Expr boxes = with_rank(widened(node.input(1)), 2);
  const Ints& bins = node.get<Ints>("pooled_shape");
  require(bins.size() == 2 && bins[0] > 0 && bins[1] > 0,
          "'pooled_shape' must be two sizes, found {}", bins);
  const Expr corners = build(ops::Round, {boxes * node.real("spatial_scale", 1)},
                             {{attr::round_mode, RoundMode::half_away_from_zero}});
  const Expr pooled =
      repeat(node.region(), size_of(boxes, 0), {}, [&](Expr box, const Exprs& /*none*/) {
        const auto entry = [&](Expr table, int64_t column) {
          return gather(gather(table, box, 0), column, 0);
        };
        const Expr image = gather(x, cast(entry(boxes, 0), i64), 0);
        const Expr columns = max_of_bins(image, entry(corners, 1), entry(corners, 3), bins[1]);
        return Exprs{transpose(max_of_bins(columns, entry(corners, 2), entry(corners, 4), bins[0]),
                               {2, 0, 1})};
      })[0];
  return cast(where(pooled <= -FLT_MAX, 0, pooled), node.input(0).type());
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

/// The least normal f32 above x, which is not negative.
Expr next_above(Expr x) { return x + maximum(x * 0x1.000002p-24, FLT_MIN); }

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
