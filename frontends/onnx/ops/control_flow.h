#pragma once

#include <functional>

#include "decant/frontends/onnx/algebra.h"

namespace decant::onnx {

/// Builds a loop's body, given the iteration's number as an i64 scalar and the carried values. It
/// returns the values to carry on, then any others to collect. It may use any Expr from outside.
using Step = std::function<Exprs(Expr iteration, const Exprs& carried)>;

/// Runs `step` `count` times. Gives the last carried values, then each collected value stacked
/// along a new first axis.
Exprs repeat(Region& region, Expr count, const Exprs& initial, const Step& step);

}  // namespace decant::onnx
