#pragma once

#include <optional>
#include <vector>

#include "decant/ir/builder.h"

// Ops that do not care how their operands' axes are ordered. An order is that of a Transpose: new
// axis i is old axis order[i].

namespace decant {

Ints inverse_order(const Ints& order);
/// The one order that does what `first` and then `second` do.
Ints compose_orders(const Ints& first, const Ints& second);
/// Whether a Transpose leaves every element, and the first axis, in its place. A batch of 1 may
/// grow.
bool moves_only_unit_axes(const Shape& shape, const Ints& order);

/// The axes that a node works on, and which of them each of its tensors has.
struct Frame {
  /// Some of the frame's axes, ascending.
  using Axes = Ints;

  /// The order of a tensor with `axes`, given that of the frame.
  static Ints narrow(const Ints& frame_order, const Axes& axes);
  /// An order of the frame that gives such a tensor `order`.
  Ints widen(const Ints& order, const Axes& axes) const;

  int64_t rank;
  /// For the first inputs, which hold data. Later ones are arguments.
  std::vector<Axes> inputs;
  /// For every output; nothing if they hold no data.
  std::optional<Axes> outputs;
};

/// Nothing for a node that depends on the order of its axes.
std::optional<Frame> frame_of(const Node& node);
/// The axes of its frame that the node names, such as those that it reduces or slices.
Ints axes_worked_along(const Node& node, const Frame& frame);
/// Whether devices run the node as well in this order as they do now.
bool suits(const Node& node, const Ints& frame_order);
/// Builds the node anew in another order, between Transposes that keep its results as they were.
Values reordered(Builder& builder, const Node& node, const Frame& frame, const Ints& frame_order);

/// Whether a value is a constant, or elementwise arithmetic on constants, as compressed weights
/// are.
bool is_stored(const Value* value);

}  // namespace decant
