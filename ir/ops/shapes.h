#pragma once

#include "decant/ir/ops/common_attrs.h"

// Ops that read, change or fill a shape.

namespace decant {

/// `numpy` stretches the data to exactly the target; `bidirectional` stretches the target too.
enum class BroadcastMode { numpy, bidirectional };

namespace attr {
inline constexpr Attr<bool> special_zero{"special_zero"};
inline constexpr Attr<BroadcastMode> broadcast_mode{"mode", "numpy bidirectional"};
}  // namespace attr

namespace ops {
/// The shape as a vector of `output_type`.
extern const OpDef& ShapeOf;
/// (data, target). One -1 takes what is left; with `special_zero`, 0 keeps the data's size.
extern const OpDef& Reshape;
/// (data, axes?). The axes must have size 1. Without the input, or with an empty one, every axis
/// of size 1 goes.
extern const OpDef& Squeeze;
/// (data, axes). The axes are positions in the output.
extern const OpDef& Unsqueeze;
/// (data, target shape)
extern const OpDef& Broadcast;
/// (start, stop, step), each a scalar. Gives a vector of `output_type`.
extern const OpDef& Range;
}  // namespace ops

/// An element of a shape tensor as the size of an axis. One that may be negative, such as
/// Reshape's -1, tells nothing.
Dim as_size(const Dim& value);

}  // namespace decant
