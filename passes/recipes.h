#pragma once

#include <optional>
#include <vector>

#include "decant/ir/graph.h"

// Constants that are computed from others block by block, each time they are read, so that
// changing a weight takes no memory. Each function declines once recipes nest too deeply.

namespace decant {

/// An f32 constant with element i multiplied by `factors[i / run % factors.size()]`.
std::optional<Constant> scaled(const Constant& weights, std::vector<float> factors, int64_t run);

/// The output of an elementwise node whose inputs are all constant. Inputs that are smaller than
/// the output are kept in memory.
std::optional<Constant> computed_elementwise(const Node& node);

}  // namespace decant
