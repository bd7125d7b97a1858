#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "decant/ir/constant.h"
#include "decant/ir/shape.h"

namespace decant {

class Graph;

/// A sub-graph. It sees nothing of the graph around it but what its parameters are given.
using Body = std::shared_ptr<const Graph>;
using Reals = std::vector<double>;
using Strings = std::vector<std::string>;

/// An enum is stored as its int64_t.
using AttrValue = std::variant<bool, int64_t, double, std::string, Ints, Reals, Strings,
                               ElementType, Shape, Constant, Body>;

template <class T>
using StoredAs =
    std::conditional_t<std::is_enum_v<T> && !std::is_same_v<T, ElementType>, int64_t, T>;

/// The position of T among AttrValue's alternatives.
template <class T, size_t Index = 0>
constexpr size_t attr_kind() {
  if constexpr (std::is_same_v<StoredAs<T>, std::variant_alternative_t<Index, AttrValue>>) {
    return Index;
  } else {
    return attr_kind<T, Index + 1>();
  }
}

/// The typed key of an attribute. The keys live in namespace `attr`, beside their ops.
template <class T>
struct Attr {
  std::string_view name;
  /// For an enum: its spellings in order, between blanks.
  std::string_view choices;
};

struct Attribute {
  template <class T>
  Attribute(const Attr<T>& key, std::type_identity_t<T> typed)
      : name(key.name),
        value(std::in_place_index<attr_kind<T>()>, static_cast<StoredAs<T>>(std::move(typed))) {}
  /// `name` must be that of a key, or live as long.
  Attribute(std::string_view name, AttrValue value) : name(name), value(std::move(value)) {}

  bool operator==(const Attribute&) const = default;

  std::string_view name;
  AttrValue value;
};

/// A node's attributes: `attrs[attr::axis]`. Those of a node in a graph are complete and in the
/// order of its op's `backend_attrs`.
class Attributes {
 public:
  Attributes();
  Attributes(std::initializer_list<Attribute> list);
  // Out of line, because a variant's copy is much code.
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(const Attributes& other);
  Attributes& operator=(Attributes&& other) noexcept;
  ~Attributes();

  template <class T>
  decltype(auto) operator[](const Attr<T>& key) const {
    const auto& stored = std::get<StoredAs<T>>(at(key.name));
    if constexpr (std::is_same_v<StoredAs<T>, T>) {
      return stored;
    } else {
      return static_cast<T>(stored);
    }
  }

  template <class T>
  bool has(const Attr<T>& key) const {
    return find(key.name) != nullptr;
  }

  const AttrValue* find(std::string_view name) const;
  const AttrValue& at(std::string_view name) const;
  /// Adds the attribute, or replaces the one of that name.
  Attributes& set(Attribute attribute);

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }
  size_t size() const { return list_.size(); }

  bool operator==(const Attributes& other) const;

 private:
  std::vector<Attribute> list_;
};

bool has_body(const Attributes& attrs);

/// One row of an op's `backend_attrs`: the only place where an attribute's type, default and
/// spelling are declared. The text form and the IR reader and writer all work from these rows.
struct AttrSpec {
  /// An attribute that must be given.
  template <class T>
  AttrSpec(const Attr<T>& key)
      : name(key.name), choices(key.choices), kind(attr_kind<T>()), ir_name(key.name) {}

  template <class T>
  AttrSpec(const Attr<T>& key, std::type_identity_t<T> default_value) : AttrSpec(key) {
    fallback = std::make_shared<const Attribute>(key, std::move(default_value));
  }

  /// IR has another name for the attribute.
  AttrSpec spelled(std::string_view name_in_ir) const;
  /// IR has the attribute from this op set on. Earlier revisions behave as its default says.
  AttrSpec since(int opset) const;
  /// For `since`: the attribute is our own, and serves only types that IR lacks.
  static constexpr int never = 1000;

  bool is_default(const AttrValue& value) const;
  /// The value as IR spells it, lists joined by commas. Not for constants and bodies.
  std::string print(const AttrValue& value) const;
  AttrValue parse(std::string_view text) const;

  std::string_view name;
  std::string_view choices;
  size_t kind;
  std::string_view ir_name;
  int first_opset = 1;
  std::shared_ptr<const Attribute> fallback;
};

}  // namespace decant
