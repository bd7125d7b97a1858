#pragma once

#include "decant/ir/ops/common_attrs.h"

// Ops that combine or rank the elements along axes.

namespace decant {

enum class TopKMode { max, min };
enum class TopKSort { value, index, none };

namespace attr {
inline constexpr Attr<bool> keep_dims{"keep_dims"};
inline constexpr Attr<bool> exclusive{"exclusive"};
inline constexpr Attr<bool> reverse{"reverse"};
inline constexpr Attr<bool> stable{"stable"};
inline constexpr Attr<TopKMode> top_k_mode{"mode", "max min"};
inline constexpr Attr<TopKSort> sort{"sort", "value index none"};
}  // namespace attr

namespace ops {
/// (data, axes), with `keep_dims`. No axes means that nothing is reduced. An empty axis gives the
/// operation's identity.
extern const OpDef &ReduceSum, &ReduceMean, &ReduceProd, &ReduceMax, &ReduceMin;
extern const OpDef &ReduceL1, &ReduceL2, &ReduceLogicalAnd, &ReduceLogicalOr;
/// (data, axis?)
extern const OpDef& CumSum;
/// (data, k) -> (values, indices), along `axis`. Of equal values the lower index comes first, and
/// NaN ranks above every number.
extern const OpDef& TopK;
}  // namespace ops

}  // namespace decant
