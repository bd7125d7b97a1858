#pragma once

// Convolutions of channels-first data in any number of groups.

#include "decant/ir/algebra.h"

namespace decant {

/// The weights are [outputs, inputs / groups, kernel...].
Expr convolution(Expr x, Expr weights, int64_t groups, const Attributes& window);

/// The weights are [inputs, outputs / groups, kernel...]. `before` and `after` say how much to
/// crop from each spatial axis, and replace the window's padding; a negative count adds zeros.
Expr deconvolution(Expr x, Expr weights, int64_t groups, Attributes window, Expr before,
                   Expr after);

/// Adds a bias per channel, unless it is absent.
Expr plus_bias(Expr y, Expr bias);

}  // namespace decant
