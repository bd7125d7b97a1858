#include "decant/ir/composites/boxes.h"

#include <cfloat>

#include "decant/ir/ops/common_attrs.h"
#include "decant/ir/ops/reduction.h"
#include "decant/ir/ops/suppression.h"

namespace decant {

Expr low_corners(Expr boxes) { return slice(boxes, -1, 0, 2); }
Expr high_corners(Expr boxes) { return slice(boxes, -1, 2, 4); }
Expr box_sizes(Expr boxes, double edge) { return high_corners(boxes) - low_corners(boxes) + edge; }

Expr box_areas(Expr boxes, double edge) {
  return reduce(ops::ReduceProd, maximum(box_sizes(boxes, edge), 0), Ints{-1}, Axes::drop);
}

Expr moved_boxes(Expr anchors, Expr deltas, double edge, double max_log_growth) {
  const Expr sizes = box_sizes(anchors, edge);
  const Expr centres = low_corners(anchors) + sizes * 0.5 + low_corners(deltas) * sizes;
  const Expr halves = exp(minimum(high_corners(deltas), max_log_growth)) * sizes * 0.5;
  return concatenate({centres - halves, centres + halves}, -1);
}

Expr with_edge(Expr boxes, double edge) {
  if (edge == 0) return boxes;
  return boxes + cast(boxes.region().ints({0, 0, 1, 1}), boxes.type()) * edge;
}

Expr clipped_boxes(Expr boxes, Expr limits) {
  return maximum(minimum(boxes, concatenate({limits, limits}, -1)), 0);
}

Expr next_above(Expr x) { return x + maximum(x * 0x1.000002p-24, FLT_MIN); }

Exprs best_of(Expr scores, int64_t count) {
  const Expr size = as_scalar(size_of(scores, -1));
  return build_all(ops::TopK, {scores, count < 0 ? size : minimum(size, count)},
                   {{attr::axis, -1}, {attr::stable, true}});
}

Expr surviving_boxes(Expr boxes, Expr scores, const Operand& limit, Expr overlap,
                     double least_score) {
  const Expr rows =
      build(ops::NonMaxSuppression, {boxes, unsqueeze(scores, {1}), limit, overlap, least_score},
            {{attr::sort_result_descending, false}});
  return gather(rows, Ints{0, 2}, 1);
}

Expr padded_to(Expr x, int64_t size) { return pad_axis(x, 0, 0, size - size_of(x, 0)); }

}  // namespace decant
