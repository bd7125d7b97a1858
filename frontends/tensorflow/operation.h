#pragma once

#include "decant/ir/algebra.h"

namespace decant::tensorflow {

/// One of TensorFlow's ops as its importer sees it. It notes which attributes are read: one that is
/// left unread is an error, never a silent default.
class Operation {
 public:
  Operation(Region& region, Exprs inputs, const Attributes& attributes)
      : region(region), inputs(std::move(inputs)), attributes_(attributes) {}

  Expr input(size_t index) const;
  Expr optional_input(size_t index) const { return index < inputs.size() ? inputs[index] : Expr(); }
  /// An input of integers, as i64.
  Expr indices(size_t index) const { return cast(input(index), ElementType::i64); }
  /// The elements of an input that must be constant.
  Ints constant_ints(size_t index) const;
  int64_t constant_int(size_t index) const;

  /// Without a fallback, the attribute must be there.
  template <class T>
  T get(std::string_view name, const std::optional<T>& fallback = {}) {
    const AttrValue* value = find(name, attr_kind<T>(), fallback.has_value());
    return value ? std::get<T>(*value) : *fallback;
  }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  double real(std::string_view name, std::optional<float> fallback = {});
  bool flag(std::string_view name, bool fallback = false);
  ElementType type(std::string_view name, std::optional<ElementType> fallback = {});
  /// Empty if the op does not have it.
  Ints list(std::string_view name);
  /// One of `choices`, which stand between blanks; the first is the default.
  std::string_view choice(std::string_view name, std::string_view choices);
  /// For an attribute that has no bearing on the result.
  void ignore(std::string_view name) { read_.push_back(name); }

  /// Element types and the number of inputs need not be read: the inputs tell them.
  void require_all_read() const;

  Region& region;
  Exprs inputs;

 private:
  const AttrValue* find(std::string_view name, size_t kind, bool is_optional);

  const Attributes& attributes_;
  std::vector<std::string_view> read_;
};

}  // namespace decant::tensorflow
