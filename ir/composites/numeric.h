#pragma once

// Casts and activations.

#include "decant/ir/algebra.h"

namespace decant {

/// The finite values that a type of at most 32 bits holds.
struct ValueRange {
  double lowest;
  double highest;
};
ValueRange range_of(ElementType type);

/// `cast`, with what lies beyond the type's range (infinities too) moved to the nearer end of it.
Expr saturating_cast(Expr x, ElementType type);

bool is_float8(ElementType type);

/// GELU, exact or through tanh.
Expr gelu(Expr x, bool approximate);

/// x * sigmoid(alpha * x)
Expr swish(Expr x, double alpha);

/// max(0, min(1, alpha * x + beta))
Expr hard_sigmoid(Expr x, double alpha, double beta);

/// `x * factor`, without a node for a factor of 1.
Expr scaled(Expr x, double factor);

}  // namespace decant
