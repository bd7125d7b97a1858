#pragma once

// The steps of a detector's last stage. A box lies along the last axis: a low corner, then a high
// one. `edge` is 1 where the high corner's pixel belongs to the box, and 0 otherwise.

#include "decant/ir/algebra.h"

namespace decant {

Expr low_corners(Expr boxes);
Expr high_corners(Expr boxes);
Expr box_sizes(Expr boxes, double edge);
Expr box_areas(Expr boxes, double edge);

/// Moves each centre by the first two deltas times the box's sizes, and multiplies the sizes by
/// the exponentials of the other two, which are at most `max_log_growth`. The high corners of the
/// result have no edge.
Expr moved_boxes(Expr anchors, Expr deltas, double edge, double max_log_growth);
Expr with_edge(Expr boxes, double edge);
/// Keeps the corners between 0 and the two `limits`.
Expr clipped_boxes(Expr boxes, Expr limits);

/// The least normal f32 above x, which is not negative.
Expr next_above(Expr x);

/// The best `count` scores on the last axis, or all if there are fewer or `count` is negative, and
/// their indices. The best comes first.
Exprs best_of(Expr scores, int64_t count);

/// Rows of (set, box) for what remains of each set of boxes [S, B, 4] with scores [S, B], the best
/// of each set first. A box goes if its overlap with a better one reaches `overlap`, or if its
/// score is not above `least_score`.
Expr surviving_boxes(Expr boxes, Expr scores, const Operand& limit, Expr overlap,
                     double least_score);

/// The first axis filled with zeros to this size.
Expr padded_to(Expr x, int64_t size);

}  // namespace decant
