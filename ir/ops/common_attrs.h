#pragma once

#include "decant/ir/op.h"

// The attribute keys that several families share.

namespace decant::attr {

inline constexpr Attr<int64_t> axis{"axis"};
inline constexpr Attr<double> alpha{"alpha"};
inline constexpr Attr<double> epsilon{"epsilon"};
inline constexpr Attr<ElementType> output_type{"output_type"};
inline constexpr Attr<ElementType> index_element_type{"index_element_type"};

}  // namespace decant::attr
