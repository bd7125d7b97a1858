#pragma once

#include "decant/ir/ops/common_attrs.h"

namespace decant {

enum class EpsMode { inside_sqrt, outside_sqrt };

namespace attr {
inline constexpr Attr<bool> normalize_variance{"normalize_variance"};
inline constexpr Attr<EpsMode> eps_mode{"eps_mode", "INSIDE_SQRT OUTSIDE_SQRT"};
}  // namespace attr

namespace ops {
/// Along `axis`.
extern const OpDef &Softmax, &LogSoftmax;
/// (data, axes): subtracts the mean over the axes and, with `normalize_variance`, divides by the
/// standard deviation. LayerNorm is an MVN, a Multiply and an Add.
extern const OpDef& MVN;
/// (data, gamma, beta, mean, variance), the last four being vectors over axis 1.
extern const OpDef& BatchNormInference;
}  // namespace ops

}  // namespace decant
