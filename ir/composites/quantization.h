#pragma once

#include "decant/ir/algebra.h"

namespace decant {

/// real = (stored - zero_point) * scale. Both broadcast against the data; the zero point may be
/// absent.
struct Quantization {
  Expr scale;
  Expr zero_point;

  /// With a vector of parameters running along one axis of data of this rank.
  Quantization along(int64_t axis, int64_t rank) const;

  Expr dequantize(Expr stored) const;
  /// Rounds ties to even, then adds the zero point, then saturates.
  Expr quantize(Expr real, ElementType type) const;
};

bool is_single(Expr parameter);
/// A scale or a zero point, shaped to broadcast against data of this rank.
Expr spread(Expr parameter, int64_t axis, int64_t rank);
Expr less_zero_point(Expr stored, Expr zero_point, ElementType type);

}  // namespace decant
