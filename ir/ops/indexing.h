#pragma once

#include "decant/ir/ops/common_attrs.h"

// Ops that read or write elements by index. A negative index counts from the back, and one that
// is out of range is an error.

namespace decant {

enum class ScatterReduction { none, sum, prod, min, max };

namespace attr {
inline constexpr Attr<int64_t> batch_dims{"batch_dims"};
inline constexpr Attr<ScatterReduction> reduction{"reduction", "none sum prod min max"};
}  // namespace attr

namespace ops {
/// (data, indices, axis). The first `batch_dims` axes of data and indices pair up.
extern const OpDef& Gather;
/// (data, indices), of one rank, along `axis`.
extern const OpDef& GatherElements;
/// (data, indices). The last axis of the indices holds coordinates that follow the `batch_dims`.
extern const OpDef& GatherND;
/// (data, indices, updates, axis): the inverse of GatherElements, combining by `reduction`.
extern const OpDef& ScatterElementsUpdate;
/// (data, indices, updates): the inverse of GatherND, combining by `reduction`.
extern const OpDef& ScatterNDUpdate;
/// (indices, depth, on, off). Puts the new axis at `axis`. Here an index outside [0, depth) is
/// allowed, and gives `off` throughout.
extern const OpDef& OneHot;
/// The coordinates of the elements that are not zero, as [rank, count] of `output_type`. A scalar
/// counts as a vector.
extern const OpDef& NonZero;
}  // namespace ops

}  // namespace decant
