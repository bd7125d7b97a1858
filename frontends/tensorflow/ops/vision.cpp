// Normalizing and resizing images, and picking boxes.

#include <cfloat>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/ops/image_layout.h"
#include "decant/ir/composites/boxes.h"
#include "decant/ir/composites/convolution.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/interpolate.h"
#include "decant/ir/ops/normalization.h"
#include "decant/ir/ops/roi.h"
#include "decant/ir/ops/suppression.h"

namespace decant::tensorflow {
namespace {

using enum ElementType;

Expr add_bias(Operation& op) {
  const bool is_last = op.choice("data_format", "NHWC NCHW") == "NHWC";
  return is_last ? op.input(0) + op.input(1) : plus_bias(op.input(0), op.input(1));
}

/// In training mode, which Keras uses for LayerNorm, the statistics are those of the batch.
Expr batch_norm(Operation& op) {
  op.ignore("exponential_avg_factor");
  const ImageLayout layout(op, op.get<std::string>("data_format", "NHWC").size() == 5 ? 3 : 2);
  const Expr x = cast(layout.channels_first(op.input(0)), op.input(1).type());
  const double epsilon = op.real("epsilon", 0.0001F);
  Expr y;
  if (op.flag("is_training", true)) {
    Ints axes = iota(1, x.rank());
    axes[0] = 0;
    y = plus_bias(standardize(x, axes, epsilon) * along_axis(op.input(1), 1, x.rank()),
                  op.input(2));
  } else {
    y = build(ops::BatchNormInference, {x, op.input(1), op.input(2), op.input(3), op.input(4)},
              {{attr::epsilon, epsilon}});
  }
  return layout.restore(cast(y, op.input(0).type()));
}

Expr local_response_norm(Operation& op) {
  const ImageLayout layout(op, 2);
  const Expr x = layout.channels_first(op.input(0));
  const int64_t radius = op.integer("depth_radius", 5);
  require(radius >= 0 && radius < INT32_MAX, "'depth_radius' is {}, which is out of range", radius);
  const int64_t size = 2 * radius + 1;
  const Expr sums = mean_over_channels(x * x, size) * (size * op.real("alpha", 1));
  return layout.restore(x / binary(ops::Power, sums + op.real("bias", 1), op.real("beta", 0.5)));
}

ImportFunction by_blocks(Expr (*rearrange)(Expr, int64_t, BlockOrder)) {
  return [rearrange](Operation& op) {
    const ImageLayout layout(op, 2);
    return layout.restore(rearrange(layout.channels_first(op.input(0)), op.integer("block_size"),
                                    BlockOrder::blocks_first));
  };
}

ImportFunction resize(InterpolateMode mode) {
  return [mode](Operation& op) {
    const ImageLayout layout(op, 2);
    const bool is_nearest = mode == InterpolateMode::nearest;
    const bool aligns_corners = op.flag("align_corners");
    CoordinateMode places =
        aligns_corners ? CoordinateMode::align_corners : CoordinateMode::asymmetric;
    if (op.flag("half_pixel_centers")) {
      places = is_nearest ? CoordinateMode::tf_half_pixel_for_nn : CoordinateMode::half_pixel;
    }
    const Expr x = layout.channels_first(is_nearest ? op.input(0) : cast(op.input(0), f32));
    return layout.restore(
        build(ops::Interpolate, {x, op.indices(1), Ints{2, 3}},
              {{attr::interpolate_mode, mode},
               {attr::shape_calculation_mode, ShapeCalculation::sizes},
               {attr::coordinate_transformation_mode, places},
               {attr::nearest_mode,
                aligns_corners ? NearestMode::round_prefer_ceil : NearestMode::floor}}));
  };
}

Expr crop_and_resize(Operation& op) {
  op.choice("method", "bilinear");
  require(op.real("extrapolation_value", 0) == 0, "an 'extrapolation_value' is not supported");
  const ImageLayout layout(op, 2);
  const Ints size = op.constant_ints(3);
  require(size.size() == 2, "expected a height and a width, found {}", size);
  const Expr images = unsqueeze(cast(op.input(2), f32), {1});
  const Expr boxes = concatenate({images, gather(op.input(1), Ints{1, 0, 3, 2}, 1)}, 1);
  return layout.restore(build(ops::ROIPooling,
                              {layout.channels_first(cast(op.input(0), f32)), boxes},
                              {{attr::pooled_h, size[0]},
                               {attr::pooled_w, size[1]},
                               {attr::spatial_scale, 1},
                               {attr::binning, Binning::bilinear}}));
}

/// The later revisions add a least score, a count of the boxes, and soft suppression with scores.
ImportFunction suppression(int revision) {
  return [revision](Operation& op) {
    const Expr limit = as_scalar(op.indices(2));
    const Expr least_score =
        revision > 2 ? as_scalar(op.input(4)) : op.region.scalar(-FLT_MAX, f32);
    const Expr sigma = revision > 4 ? as_scalar(op.input(5)) : Expr();
    // TensorFlow keeps a box whose overlap equals the threshold; the op does not.
    const Exprs rows = build_all(ops::NonMaxSuppression,
                                 {unsqueeze(op.input(0), {0}), unsqueeze(op.input(1), {0, 1}),
                                  limit, next_above(as_scalar(op.input(3))), least_score, sigma},
                                 {{attr::sort_result_descending, false}});
    const Expr count = size_of(rows[0], 0);
    const Expr spare = op.flag("pad_to_max_output_size") ? limit - count : op.region.integer(0);
    const auto column = [&](Expr table) { return pad_axis(gather(table, 2, 1), 0, 0, spare); };
    Exprs outputs{cast(column(rows[0]), i32)};
    if (revision > 4) outputs.push_back(column(rows[1]));
    outputs.push_back(cast(as_scalar(count), i32));
    return outputs;
  };
}

}  // namespace

Importers vision_importers() {
  return {
      {"BiasAdd", add_bias},
      {"CropAndResize", crop_and_resize},
      {"DepthToSpace", by_blocks(depth_to_space)},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm, "y"},
      {"LRN", local_response_norm},
      {"NonMaxSuppressionV2", suppression(2)},
      {"NonMaxSuppressionV3", suppression(3)},
      {"NonMaxSuppressionV4", suppression(4), "selected_indices valid_outputs"},
      {"NonMaxSuppressionV5", suppression(5), "selected_indices selected_scores valid_outputs"},
      {"ResizeBilinear", resize(InterpolateMode::linear_onnx)},
      {"ResizeNearestNeighbor", resize(InterpolateMode::nearest)},
      {"SpaceToDepth", by_blocks(space_to_depth)},
  };
}

}  // namespace decant::tensorflow
