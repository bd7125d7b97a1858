#pragma once

#include "decant/ir/ops/window.h"

namespace decant::ops {

/// -> (values, indices). An index is flat over the input's axes from `axis` on. A window that
/// holds only padding gives the type's lowest finite value.
extern const OpDef& MaxPool;
/// Unless `exclude_pad`, the divisor counts padding, but never what `ceil` adds past it.
extern const OpDef& AvgPool;

}  // namespace decant::ops
