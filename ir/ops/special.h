#pragma once

// Ops that belong to no family, and that smaller ones cannot express.

#include "decant/ir/op.h"

namespace decant {

namespace attr {
inline constexpr Attr<bool> adjoint{"adjoint"};
inline constexpr Attr<bool> sorted{"sorted"};
inline constexpr Attr<ElementType> count_element_type{"count_element_type"};
}  // namespace attr

namespace ops {
/// (data, axis?) -> (the distinct elements, or slices along the axis; where each first occurs;
/// which of them each of the data's is; how often each occurs). Unless `sorted`, they come in the
/// order of their first occurrence.
extern const OpDef& Unique;
/// Our own: the same bits as `destination_type`, which must be as wide.
extern const OpDef& BitCast;
/// The inverse of each matrix in the last two axes; with `adjoint`, of its transpose.
extern const OpDef& Inverse;
/// Our own: the determinant of each matrix in the last two axes.
extern const OpDef& Determinant;
}  // namespace ops

}  // namespace decant
