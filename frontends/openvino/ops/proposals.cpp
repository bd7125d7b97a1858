// The layers of two-stage detectors: anchors, proposals, their features and the final boxes.

#include <cfloat>
#include <cmath>

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/boxes.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/roi.h"

namespace decant::openvino {
namespace {

using enum ElementType;

/// Detectron lets no box grow past 1000 pixels from an anchor of 16.
const double detectron_log_growth = std::log(1000.0 / 16);

Reals reals(Layer& layer, std::string_view name) { return layer.get(Attr<Reals>{name}); }

Expr table(Layer& layer, const Ints& dims, const Reals& numbers) {
  return cast(layer.region.constant(Tensor::of(dims, numbers)), layer.input(0).type());
}

/// One image's maps [A * width, H, W] as rows of `width`, ordered by cell and then by anchor.
Expr rows_by_cell(Expr maps, int64_t width) {
  return reshape(transpose(with_rank(maps, 3), {1, 2, 0}), {-1, width});
}

/// Each anchor [A, 4] moved to each cell, whose positions on the two axes are given: [H, W, A, 4].
Expr anchor_grid(Expr anchors, Expr xs, Expr ys) {
  const auto axis = [&](const Ints& mask) { return cast(anchors.region().ints(mask), xs.type()); };
  return anchors + (xs * axis({1, 0, 1, 0}) + ys * axis({0, 1, 0, 1}));
}

struct Scored {
  Expr boxes;
  Expr scores;

  Scored at(Expr indices) const { return {gather(boxes, indices, 0), gather(scores, indices, 0)}; }
  Scored best(int64_t count) const { return at(best_of(scores, count)[1]); }

  /// Without the boxes that overlap a better one by more than `overlap`, or whose score is -inf.
  Scored thinned(double edge, double overlap, int64_t limit) const {
    const Expr rows =
        surviving_boxes(unsqueeze(with_edge(boxes, edge), {0}), unsqueeze(scores, {0}), limit,
                        next_above(boxes.region().scalar(overlap, f32)), -FLT_MAX);
    return at(gather(rows, 1, 1));
  }

  Scored with_small_scored(double score, Expr least_sizes, double edge) const {
    const Expr is_large = box_sizes(boxes, edge) >= least_sizes;
    return {boxes, where(gather(is_large, 0, 1) & gather(is_large, 1, 1), scores, score)};
  }
};

/// An image's description is its height, its width, and one scale or two.
Expr image_sizes(Expr description) { return gather(description, Ints{1, 0}, 0); }
Expr image_scales(Expr description) { return gather(description, Ints{-1, 2}, 0); }

Expr base_anchors(Layer& layer, bool like_tensorflow) {
  const double size = layer.count("base_size");
  const double edge = like_tensorflow ? 0 : 1;
  const double centre = like_tensorflow ? 0 : (size - edge) / 2;
  const auto rounded = [&](double x) { return like_tensorflow ? x : std::round(x); };
  Reals corners;
  for (const double ratio : reals(layer, "ratio")) {
    const double width = rounded(size / std::sqrt(ratio));
    for (const double scale : reals(layer, "scale")) {
      const double across = (width * scale - edge) / 2;
      const double down = (rounded(width * ratio) * scale - edge) / 2;
      corners.insert(corners.end(),
                     {centre - across, centre - down, centre + across, centre + down});
    }
  }
  return table(layer, {std::ssize(corners) / 4, 4}, corners);
}

/// Faster R-CNN's. In TensorFlow's form the first coordinate is the row.
Exprs proposal(Layer& layer) {
  const bool like_tensorflow = layer.get(Attr<std::string>{"framework"}, "") == "tensorflow";
  const double edge = like_tensorflow ? 0 : 1;
  const Expr probabilities = with_rank(layer.input(0), 4);
  const Expr description = reshape(layer.input(2), {-1});
  const Expr sizes = like_tensorflow ? slice(description, 0, 0, 2) : image_sizes(description);
  const auto cells = [&](int64_t axis) {
    const Expr steps = arange(size_of(probabilities, axis + 2)) * layer.count("feat_stride", 1);
    return along_axis(cast(steps, probabilities.type()), axis, 4);
  };
  const Expr grid = anchor_grid(base_anchors(layer, like_tensorflow),
                                cells(like_tensorflow ? 0 : 1), cells(like_tensorflow ? 1 : 0));
  const Expr anchors = reshape(like_tensorflow ? clipped_boxes(grid, sizes) : grid, {-1, 4});
  const double shift_scale = layer.real("box_coordinate_scale", 1);
  const double size_scale = layer.real("box_size_scale", 1);
  const Expr delta_scales = table(layer, {4}, {shift_scale, shift_scale, size_scale, size_scale});
  const Expr least_sizes = image_scales(description) * layer.integer("min_size", 1);
  const int64_t count = layer.count("post_nms_topn");

  const auto propose = [&](Expr image) {
    const Expr deltas = rows_by_cell(gather(layer.input(1), image, 0), 4) / delta_scales;
    const Expr foreground = split_evenly(gather(probabilities, image, 0), 0, 2)[1];
    Scored all{moved_boxes(anchors, deltas, edge, INFINITY),
               squeeze(rows_by_cell(foreground, 1), {1})};
    if (layer.flag("clip_before_nms", true)) all.boxes = clipped_boxes(all.boxes, sizes - edge);
    auto [boxes, scores] = all.with_small_scored(0, least_sizes, edge)
                               .best(layer.count("pre_nms_topn"))
                               .thinned(edge, layer.real("nms_thresh"), count);
    if (layer.flag("clip_after_nms")) boxes = clipped_boxes(boxes, sizes);
    if (layer.flag("normalize")) boxes = boxes / concatenate({sizes, sizes}, 0);
    // A row is led by its image's index, and the first unused one by -1.
    const Expr row = unsqueeze(arange(image.region().integer(count)), {1});
    const Expr found = size_of(boxes, 0);
    const Expr leads = where(row < found, image, -cast(equal(row, found), i64));
    return Exprs{concatenate({cast(leads, boxes.type()), padded_to(boxes, count)}, 1),
                 padded_to(scores, count)};
  };
  const Expr images = size_of(probabilities, 0);
  const Exprs all = join_parts(images, propose);
  return {reshape(all[0], {images * count, 5}), reshape(all[1], {images * count})};
}

/// From one image's description, deltas and scores.
Scored detectron_boxes(Expr description, Expr anchors, Expr deltas, Expr scores, double edge) {
  const Expr moved =
      moved_boxes(reshape(anchors, {-1, 4}), rows_by_cell(deltas, 4), edge, detectron_log_growth);
  return {clipped_boxes(with_edge(moved, -edge), image_sizes(description) - edge),
          squeeze(rows_by_cell(scores, 1), {1})};
}

Exprs generate_proposals(Layer& layer) {
  require(layer.real("nms_eta", 1) == 1, "an 'nms_eta' other than 1 is not supported");
  const double edge = layer.flag("normalized", true) ? 0 : 1;
  const ElementType count_type = layer.get(Attr<ElementType>{"roi_num_type"}, i64);
  const auto propose = [&](Expr image) {
    const auto own = [&](size_t input) { return gather(layer.input(input), image, 0); };
    const Expr least_sizes = image_scales(own(0)) * layer.real("min_size");
    const auto [boxes, scores] =
        detectron_boxes(own(0), layer.input(1), own(2), own(3), edge)
            .best(layer.integer("pre_nms_count"))
            .with_small_scored(-INFINITY, least_sizes, edge)
            .thinned(edge, layer.real("nms_threshold"), layer.integer("post_nms_count"));
    return Exprs{boxes, scores, cast(size_of(boxes, 0), count_type)};
  };
  return join_parts(size_of(layer.input(0), 0), propose);
}

Exprs proposals_of_one_image(Layer& layer) {
  const int64_t count = layer.count("post_nms_count");
  const Expr least_size = layer.region.scalar(layer.real("min_size"), layer.input(0).type());
  const auto [boxes, scores] =
      detectron_boxes(layer.input(0), layer.input(1), layer.input(2), layer.input(3), 1)
          .with_small_scored(0, least_size, 1)
          .best(layer.integer("pre_nms_count"))
          .thinned(0, layer.real("nms_threshold"), count);
  return {padded_to(boxes, count), padded_to(scores, count)};
}

Expr best_rois(Layer& layer) {
  const int64_t count = layer.count("max_rois");
  return padded_to(Scored{layer.input(0), layer.input(1)}.best(count).boxes, count);
}

Expr prior_grid(Layer& layer) {
  const Expr priors = layer.input(0);
  const auto centres = [&](int64_t axis, const char* cells, const char* stride) {
    const Expr count = size_of(layer.input(1), axis + 2);
    require(layer.integer(cells, 0) == 0 || layer.integer(cells) == count->scalar(),
            "a grid of another size than the feature map is not supported");
    const Expr places = cast(arange(count), priors.type()) + 0.5;
    const Expr fitted =
        cast(size_of(layer.input(2), axis + 2), priors.type()) / cast(count, priors.type());
    const double step = layer.real(stride, 0);
    return along_axis(places * (step != 0 ? Operand(step) : fitted), axis, 4);
  };
  const Expr xs = centres(1, "w", "stride_x");
  const Expr grid = anchor_grid(priors, xs, centres(0, "h", "stride_y"));
  return layer.flag("flatten", true) ? reshape(grid, {-1, 4}) : grid;
}

/// A box of 224 pixels is read from level 2 of the pyramid, and one of half that from level 1.
Exprs roi_features(Layer& layer) {
  const Expr boxes = layer.input(0);
  const Ints scales = layer.list("pyramid_scales");
  const int64_t levels = std::ssize(layer.inputs) - 1;
  require(levels > 0 && std::ssize(scales) >= levels, "it needs a scale for each feature map");
  const Expr areas = box_areas(boxes, 1);
  const Expr wanted = floor(log(sqrt(areas) / 224 + 1e-6) / std::log(2) + 2);
  const Expr level = where(areas > 0, minimum(maximum(wanted, 0), levels - 1), -1);
  const Expr images = filled(layer.region, 0, i32, {size_of(boxes, 0)});
  Attributes attrs{{attr::pooled_h, layer.count("output_size")},
                   {attr::pooled_w, layer.count("output_size")},
                   {attr::sampling_ratio, layer.integer("sampling_ratio")},
                   {attr::roi_pooling, RoiPooling::avg}};
  if (layer.flag("aligned")) attrs.set({attr::aligned_mode, RoiAlignment::half_pixel_for_nn});
  Expr features;
  for (int64_t i = 0; i < levels; ++i) {
    attrs.set({attr::spatial_scale, 1.0 / scales[i]});
    const Expr is_own = unsqueeze(equal(level, i), {1});
    const Expr pooled =
        build(ops::ROIAlign, {layer.input(i + 1), where(is_own, boxes, 0), images}, attrs);
    features = where(unsqueeze(is_own, {2, 3}), pooled, features ? Operand(features) : 0);
  }
  return {features, boxes};
}

/// Class 0 is the background. The detections are in the order of their classes, or of their scores
/// if some had to be left out.
Exprs detectron_output(Layer& layer) {
  layer.ignore("class_agnostic_box_regression");
  const int64_t classes = layer.count("num_classes");
  const int64_t count = layer.count("max_detections_per_image");
  const auto by_class = [&](Expr x) { return slice(move_axis(x, 1, 0), 0, 1, to_end); };
  const Expr deltas = by_class(reshape(layer.input(1), {-1, classes, 4})) /
                      table(layer, {4}, reals(layer, "deltas_weights"));
  const Expr moved = moved_boxes(layer.input(0), deltas, 1, layer.real("max_delta_log_wh"));
  const Expr boxes = maximum(with_edge(moved, -1), 0);
  const Expr scores = by_class(layer.input(2));
  const Expr overlap = next_above(layer.region.scalar(layer.real("nms_threshold"), f32));
  Expr rows = surviving_boxes(with_edge(boxes, 1), scores, layer.integer("post_nms_count"), overlap,
                              layer.real("score_threshold"));
  const Expr in_order = -cast(arange(size_of(rows, 0)), scores.type());
  const Expr merit =
      where(size_of(rows, 0) > count, build(ops::GatherND, {scores, rows}), in_order);
  rows = gather(rows, best_of(merit, count)[1], 0);
  return {padded_to(build(ops::GatherND, {boxes, rows}), count),
          padded_to(cast(gather(rows, 0, 1) + 1, i32), count),
          padded_to(build(ops::GatherND, {scores, rows}), count)};
}

}  // namespace

Importers proposal_importers() {
  return {
      {"ExperimentalDetectronDetectionOutput", detectron_output, 6},
      {"ExperimentalDetectronGenerateProposalsSingleImage", proposals_of_one_image, 6},
      {"ExperimentalDetectronPriorGridGenerator", prior_grid, 6},
      {"ExperimentalDetectronROIFeatureExtractor", roi_features, 6},
      {"ExperimentalDetectronTopKROIs", best_rois, 6},
      {"GenerateProposals", generate_proposals, 9},
      {"Proposal", proposal},
  };
}

}  // namespace decant::openvino
