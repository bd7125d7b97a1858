#pragma once

#include "decant/ir/op.h"

// Where values enter and leave a graph.

namespace decant {

namespace attr {
inline constexpr Attr<ElementType> element_type{"element_type"};
inline constexpr Attr<Shape> shape{"shape"};
/// For a sequence or an optional: the element types nested in it, outermost first.
inline constexpr Attr<Strings> item_types{"item_types"};
/// The shape of the innermost of those items.
inline constexpr Attr<Shape> item_shape{"item_shape"};
inline constexpr Attr<Constant> value{"value"};
}  // namespace attr

namespace ops {
extern const OpDef& Parameter;
extern const OpDef& Const;
/// Has no output.
extern const OpDef& Result;
}  // namespace ops

/// The attributes that declare `type`, and back.
Attributes parameter_attributes(const ValueType& type);
ValueType declared_type(const Attributes& attrs);

}  // namespace decant
