#pragma once

#include <functional>

#include "decant/ir/algebra.h"

namespace decant::tensorflow {

/// Counts one level of recursion through a model's control flow, and fails if there are too many.
class Nesting {
 public:
  explicit Nesting(int& levels) : levels_(levels) {
    constexpr int limit = 200;
    require(levels < limit, "control flow calls itself, or nests more than {} deep", limit);
    ++levels_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --levels_; }

 private:
  int& levels_;
};

/// Builds something in a region from the values that a loop carries.
using LoopPart = std::function<Exprs(Region& region, const Exprs& values)>;

/// `while (condition(values)) values = body(values)`. TensorFlow carries everything that a loop
/// uses. Here a value that never changes is not carried, so that weights stay constants, and a list
/// that is filled in order is collected, so that no step copies it.
Exprs while_loop(Region& region, const Exprs& initial, const LoopPart& condition,
                 const LoopPart& body);

}  // namespace decant::tensorflow
