#pragma once

#include "decant/ir/convert.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/strided.h"

// What the unary and binary families share.

namespace decant::elementwise {

/// The types that an op takes.
enum class Domain { numbers, reals, integers, booleans };

/// Reference arithmetic is done in three types that hold all the others exactly. Calls `action`
/// with a value of the one that serves `type`.
template <Domain domain, class Action>
void with_wide_type(ElementType type, Action&& action) {
  constexpr bool has_floats = domain == Domain::numbers || domain == Domain::reals;
  if constexpr (has_floats) {
    if (domain == Domain::reals || is_float(type)) return action(double{});
  }
  if constexpr (domain == Domain::numbers || domain == Domain::integers) {
    if (type == ElementType::u64) return action(uint64_t{});
  }
  if constexpr (domain != Domain::reals) action(int64_t{});
}

/// The broadcast type of all inputs, which must share an element type of the domain.
ValueType infer_broadcast(const Inference& in, Domain domain);

/// An input in the type `wide`, stretched to the output's shape.
Tensor operand(const Evaluation& run, size_t input, ElementType wide);

/// Sets the output's symbolic values from those of the inputs, if some input has them.
void follow_values(const Inference& in, ValueType& output, Dim (*rule)(const Dims& operands));

}  // namespace decant::elementwise
