#pragma once

#include <memory>
#include <optional>
#include <string>

#include "decant/ir/constant.h"
#include "decant/ir/shape.h"

namespace decant {

/// Tensors up to this size have their contents followed through shape inference.
inline constexpr int64_t max_tracked_elements = 64;

/// Everything that is known of a tensor before the graph runs.
struct ValueType {
  ElementType element = ElementType::f32;
  Shape shape;
  /// The elements of a small integer or boolean tensor, as far as they are known.
  std::optional<Dims> values;
  /// The elements, if they are all known.
  std::optional<Constant> constant;
  /// The type of a sequence's or an optional's items.
  std::shared_ptr<const ValueType> item;

  static ValueType of(const Constant& constant);

  /// The same kind of element in another shape, with nothing known of the contents.
  ValueType with_shape(Shape other) const { return {element, std::move(other), {}, {}, item}; }
  /// Whether the type is one whose `values` are followed: small, static, integer or boolean.
  bool can_have_values() const;
};

using ValueTypes = std::vector<ValueType>;

/// "f32[batch,3]"
std::string to_string(const ValueType& type);

/// The most telling type of which both are instances. Fails if their elements differ.
ValueType generalize(const ValueType& a, const ValueType& b);

}  // namespace decant
