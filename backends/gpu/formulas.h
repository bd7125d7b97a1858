#pragma once

// Elementwise ops as WGSL expressions.

#include "decant/ir/graph.h"

namespace decant::gpu {

/// The node's result, given an expression for each input. Empty if shaders cannot compute it as the
/// op defines it.
std::string formula(const Node& node, const Strings& operands);
bool has_formula(const Node& node);

/// The functions that formulas and kernels may call.
std::string_view formula_functions();

}  // namespace decant::gpu
