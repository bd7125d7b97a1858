#pragma once

#include "decant/ir/algebra.h"

namespace decant {

/// NumPy's einsum, as transposes, sums and matrix products. The operands' ranks must be known.
Expr einsum(std::string equation, const Exprs& operands);

}  // namespace decant
