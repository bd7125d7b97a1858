// The last layers of single-stage detectors.

#include <cfloat>
#include <cmath>

#include "decant/frontends/openvino/importers.h"
#include "decant/ir/composites/boxes.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/composites/rearrange.h"
#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/ssd.h"
#include "decant/ir/ops/suppression.h"

namespace decant::openvino {
namespace {

using enum ElementType;

/// The first revision also states the number of classes, which the inputs tell.
Exprs detection_output(Layer& layer) {
  layer.ignore("num_classes");
  return layer.as(ops::DetectionOutput);
}

/// Each anchor's channels are a centre, a size, a confidence and the classes.
Expr region_yolo(Layer& layer) {
  layer.ignore("anchors");
  const Expr x = with_rank(layer.input(0), 4);
  const bool has_softmax = layer.flag("do_softmax", true);
  const int64_t anchors = has_softmax ? layer.count("num") : std::ssize(layer.list("mask"));
  const int64_t coordinates = layer.count("coords");
  const int64_t entries = coordinates + 1 + layer.count("classes");
  const int64_t first = normalize_axis(layer.integer("axis"), 4);
  const int64_t last = normalize_axis(layer.integer("end_axis"), 4);
  layer.ignore(has_softmax ? "mask" : "num");

  const Expr cells = reshape(x, {size_of(x, 0), anchors, entries, sizes_of(x, 2)});
  const auto sigmoid = [](Expr logits) { return build(ops::Sigmoid, {logits}); };
  const Expr classes = slice(cells, 2, coordinates + 1, to_end);
  const Expr y = concatenate({sigmoid(slice(cells, 2, 0, 2)), slice(cells, 2, 2, coordinates),
                              sigmoid(slice(cells, 2, coordinates, coordinates + 1)),
                              has_softmax ? softmax(classes, 2) : sigmoid(classes)},
                             2);
  if (!has_softmax) return reshape(y, {shape_of(x)});
  return reshape(
      y, {sizes_of(x, 0, first), product_of(sizes_of(x, first, last + 1)), sizes_of(x, last + 1)});
}

/// Darknet takes the blocks from the same memory seen as a larger image with fewer channels.
Expr reorg_yolo(Layer& layer) {
  const Expr x = with_rank(layer.input(0), 4);
  const Ints strides = layer.list("stride");
  require(!strides.empty() && strides[0] > 0, "'stride' must be positive");
  const int64_t block = strides[0];
  const int64_t cells = element_count(Ints{block, block});
  const Expr larger = reshape(x, {size_of(x, 0), size_of(x, 1) / cells, sizes_of(x, 2) * block});
  return reshape(space_to_depth(larger, block, BlockOrder::blocks_first),
                 {size_of(x, 0), size_of(x, 1) * cells, sizes_of(x, 2) / block});
}

/// One image's candidates, by class and with the best first.
struct Candidates {
  Expr boxes;    ///< [C, K, 4]
  Expr scores;   ///< [C, K]; minus infinity for those that are ruled out.
  Expr indices;  ///< [C, K]: what the layer reports for each.
};

/// Gives the candidates' scores after suppression.
using Suppression = Expr (*)(Layer& layer, const Candidates& candidates, double edge);

Expr suppress_greedily(Layer& layer, const Candidates& candidates, double edge) {
  require(layer.real("nms_eta", 1) == 1, "an 'nms_eta' other than 1 is not supported");
  const Expr scores =
      where(candidates.scores >= layer.real("score_threshold", 0), candidates.scores, -INFINITY);
  const Expr rows =
      surviving_boxes(with_edge(candidates.boxes, edge), scores, as_scalar(size_of(scores, 1)),
                      layer.region.scalar(layer.real("iou_threshold", 0), f32), -FLT_MAX);
  return build(ops::ScatterNDUpdate,
               {filled(scores.region(), -INFINITY, scores.type(), {shape_of(scores)}), rows,
                build(ops::GatherND, {scores, rows})});
}

/// [C, K, K]
Expr pairwise_overlaps(Expr boxes, double edge) {
  const Expr rows = unsqueeze(boxes, {2});
  const Expr columns = unsqueeze(boxes, {1});
  const Expr spans = minimum(high_corners(rows), high_corners(columns)) -
                     maximum(low_corners(rows), low_corners(columns));
  const Expr shared =
      reduce(ops::ReduceProd, where(spans < 0, 0, spans + edge), Ints{-1}, Axes::drop);
  const Expr united = box_areas(rows, edge) + box_areas(columns, edge) - shared;
  return where(shared > 0, shared / united, 0);
}

/// A better box lowers a score by their overlap, the less so the more it is overlapped itself.
Expr decay_by_matrix(Layer& layer, const Candidates& candidates, double edge) {
  const Expr count = size_of(candidates.scores, 1);
  const Expr is_better = diagonal_numbers(count, count) < 0;
  const Expr overlaps = where(is_better, pairwise_overlaps(candidates.boxes, edge), 0);
  const Expr suffered = unsqueeze(reduce(ops::ReduceMax, overlaps, Ints{2}, Axes::drop), {1});
  const double sigma = layer.real("gaussian_sigma", 2);
  const Expr decays = layer.choice("decay_function", "linear gaussian") == "linear"
                          ? (1 - overlaps) / (1 - suffered + 1e-10)
                          : exp((suffered * suffered - overlaps * overlaps) * sigma);
  const Expr scores =
      candidates.scores * reduce(ops::ReduceMin, where(is_better, decays, 1), Ints{2}, Axes::drop);
  const Expr stays = (candidates.scores > layer.real("score_threshold", 0)) &
                     (scores > layer.real("post_threshold", 0));
  return where(stays, scores, -INFINITY);
}

/// The classes share the boxes [N, B, 4], unless a third input says how many of the boxes
/// [C, B, 4] belong to each image.
Candidates candidates_of(Layer& layer, Expr image) {
  const int64_t limit = layer.integer("nms_top_k", -1);
  const Expr counts = layer.optional_input(2);
  if (!counts) {
    const Exprs best = best_of(gather(layer.input(1), image, 0), limit);
    return {gather(gather(layer.input(0), image, 0), best[1], 0), best[0],
            image * size_of(layer.input(0), 1) + best[1]};
  }
  const Expr end = gather(build(ops::CumSum, {cast(counts, i64), 0}), image, 0);
  const Expr begin = end - gather(cast(counts, i64), image, 0);
  const Exprs best = best_of(slice(layer.input(1), 1, begin, end), limit);
  const Expr places = begin + best[1];
  return {build(ops::Gather, {layer.input(0), places, 1}, {{attr::batch_dims, 1}}), best[0],
          places * size_of(places, 0) + positions(places, 0)};
}

/// Orders the rows of (class, score, box) and their indices by one column; ties keep their order.
void sort_detections(Expr& rows, Expr& indices, std::string_view key) {
  const Expr merit = key == "classid" ? -gather(rows, 0, 1) : gather(rows, 1, 1);
  const Expr order = best_of(merit, -1)[1];
  rows = gather(rows, order, 0);
  indices = gather(indices, order, 0);
}

ImportFunction by_class(Suppression suppress) {
  return [suppress](Layer& layer) {
    const double edge = layer.flag("normalized", true) ? 0 : 1;
    const ElementType index_type = layer.get(attr::output_type, i64);
    const std::string_view key = layer.choice("sort_result_type", "none classid score");
    const auto detect = [&](Expr image) {
      const Candidates candidates = candidates_of(layer, image);
      const Expr is_background =
          equal(positions(candidates.scores, 0), layer.integer("background_class", -1));
      const Expr scores = where(is_background, -INFINITY, suppress(layer, candidates, edge));
      const Exprs best = best_of(reshape(scores, {-1}), layer.integer("keep_top_k", -1));
      const Expr count = sum(cast(best[0] > -INFINITY, i64), {0}, Axes::keep);
      const Expr kept = slice(best[1], 0, 0, count);
      const Expr classes = cast(kept / size_of(scores, 1), scores.type());
      Expr rows = concatenate({stack({classes, slice(best[0], 0, 0, count)}, 1),
                               gather(reshape(candidates.boxes, {-1, 4}), kept, 0)},
                              1);
      Expr indices = gather(reshape(cast(candidates.indices, index_type), {-1, 1}), kept, 0);
      if (key == "classid") sort_detections(rows, indices, key);
      return Exprs{rows, indices, cast(count, index_type)};
    };
    const Expr images = size_of(layer.inputs.size() > 2 ? layer.input(2) : layer.input(0), 0);
    Exprs found = join_parts(images, detect);
    if (layer.flag("sort_result_across_batch") && key != "none") {
      sort_detections(found[0], found[1], key);
    }
    return found;
  };
}

}  // namespace

Importers detection_importers() {
  return {
      {"DetectionOutput", detection_output},
      {"MatrixNms", by_class(decay_by_matrix), 8},
      {"MulticlassNms", by_class(suppress_greedily), 8},
      {"NonMaxSuppression", same_as(ops::NonMaxSuppression)},
      {"RegionYolo", region_yolo},
      {"ReorgYolo", reorg_yolo},
  };
}

}  // namespace decant::openvino
