#pragma once

#include <functional>

#include "decant/ir/algebra.h"

namespace decant {

/// Builds one branch in the region that it is given. It may use any Expr from outside.
using Branch = std::function<Exprs(Region& region)>;

/// The results of the branch that the condition picks. If the condition is known the other is never
/// built, so it need not be valid for the shapes at hand.
Exprs choose(Region& region, Expr condition, const Branch& if_true, const Branch& if_false);

/// Builds a loop's body, given the iteration's number as an i64 scalar and the carried values. It
/// returns the values to carry on, then any others to collect. It may use any Expr from outside.
using Step = std::function<Exprs(Expr iteration, const Exprs& carried)>;

/// Runs `step` `count` times. Gives the last carried values, then each collected value stacked
/// along a new first axis.
Exprs repeat(Region& region, Expr count, const Exprs& initial, const Step& step);

/// Calls `part` for each index below `count`, which is at least 1, and joins what it gives along
/// the first axes. The parts may differ in length.
Exprs join_parts(Expr count, const std::function<Exprs(Expr index)>& part);

/// Whether a loop collects values along a new first axis, or along the first that they have.
enum class Collection { stack, concatenate };

/// `repeat` while a condition holds: `condition` at first, and then the one that each step returns
/// in front of its other results. A `count` of -1 sets no limit.
Exprs loop(Region& region, Expr count, Expr condition, const Exprs& initial, const Step& step,
           Collection collection = Collection::stack);

}  // namespace decant
