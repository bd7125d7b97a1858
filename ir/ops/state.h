#pragma once

#include "decant/ir/op.h"

// Variables, which keep a value from one inference of a request to the next. Core turns them into
// inputs and outputs before a plugin sees the graph, so these ops have no `evaluate`.

namespace decant {

namespace attr {
inline constexpr Attr<std::string> variable_id{"variable_id"};
inline constexpr Attr<ElementType> variable_type{"variable_type"};
inline constexpr Attr<Shape> variable_shape{"variable_shape"};
}  // namespace attr

namespace ops {
/// (initial value?): what the last inference assigned; at first the initial value, or zeros.
extern const OpDef& ReadValue;
/// (value): sets the variable for the next inference, and gives the value.
extern const OpDef& Assign;
}  // namespace ops

}  // namespace decant
