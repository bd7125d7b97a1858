#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "decant/frontends/onnx/model.h"
#include "decant/ir/algebra.h"
#include "decant/ir/error.h"

namespace decant::onnx {

class Scope;

/// One ONNX node as its importer sees it. It notes what is read: an input or an attribute that the
/// importer leaves unread is an error, never a silent default.
class NodeReader {
 public:
  NodeReader(const NodeDef& node, int64_t opset, Scope& scope);

  /// The opset of the node's domain.
  int64_t opset() const { return opset_; }
  Scope& scope() const { return scope_; }
  Region& region() const;

  Expr input(size_t index);
  /// Absent if the node leaves it out.
  Expr optional_input(size_t index);
  /// The inputs from `first` on, none of which may be left out.
  Exprs inputs(size_t first = 0);
  /// What was a list attribute until `opset` and is an input since. Absent if not given.
  Expr ints_or_input(std::string_view attribute, size_t index, int64_t opset);
  size_t output_count() const { return node_.outputs.size(); }
  bool wants_output(size_t index) const;

  /// Null if the node does not have the attribute.
  template <class T>
  const T* find(std::string_view name) {
    const AttributeValue* value = find_value(name, kind_of<T>());
    return value ? &std::get<T>(*value) : nullptr;
  }
  template <class T>
  const T& get(std::string_view name) {
    const T* value = find<T>(name);
    require(value != nullptr, "it lacks the attribute '{}'", name);
    return *value;
  }
  template <class T>
  T get(std::string_view name, const std::type_identity_t<T>& fallback) {
    const T* value = find<T>(name);
    return value ? *value : fallback;
  }

  int64_t integer(std::string_view name, int64_t fallback) { return get<int64_t>(name, fallback); }
  /// Defaults are floats, as the attributes themselves are.
  double real(std::string_view name, float fallback) { return get<double>(name, fallback); }
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback) != 0; }
  /// An attribute that counts something and must be at least 1.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  /// One of `choices`; the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  /// `choice`, as the enumerator at the choice's position.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> choices) {
    return static_cast<Enum>(choice_index(name, choices));
  }
  /// An attribute that holds a `TensorProto.DataType`, of which 0 means the default.
  ElementType element_type(std::string_view name, std::optional<ElementType> fallback = {});
  /// For an attribute that has no bearing on inference.
  void ignore(std::string_view name);

  /// Fails if an input or an attribute has not been read.
  void require_all_read() const;

 private:
  template <class T, size_t Index = 0>
  static constexpr size_t kind_of() {
    if constexpr (std::is_same_v<T, std::variant_alternative_t<Index, AttributeValue>>) {
      return Index;
    } else {
      return kind_of<T, Index + 1>();
    }
  }

  const AttributeValue* take(std::string_view name);
  const AttributeValue* find_value(std::string_view name, size_t kind);
  size_t choice_index(std::string_view name, std::initializer_list<std::string_view> choices);

  const NodeDef& node_;
  int64_t opset_;
  Scope& scope_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

}  // namespace decant::onnx
