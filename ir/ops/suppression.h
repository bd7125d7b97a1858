#pragma once

#include "decant/ir/op.h"

namespace decant {

/// `corner` is y1 x1 y2 x2, with the corners in any order; `center` is x y width height.
enum class BoxEncoding { corner, center };

namespace attr {
inline constexpr Attr<BoxEncoding> box_encoding{"box_encoding", "corner center"};
inline constexpr Attr<bool> sort_result_descending{"sort_result_descending"};
}  // namespace attr

namespace ops {
/// (boxes [N, B, 4], scores [N, classes, B], limit per class?, overlap threshold?, score
/// threshold?, soft sigma?) -> (rows of image, class and box; rows of image, class and score; the
/// number of rows). What is left out is 0. A box is kept if its score is above the one threshold
/// and its overlap with each better box is below the other. With a sigma, overlaps lower a box's
/// score instead.
extern const OpDef& NonMaxSuppression;
/// The same without a sigma, for boxes [N, B, 5] as centre x, centre y, width, height and angle. A
/// box whose overlap equals the threshold is kept.
extern const OpDef& NMSRotated;
}  // namespace ops

}  // namespace decant
