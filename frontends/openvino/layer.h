#pragma once

#include <pugixml.hpp>
#include <set>
#include <string>
#include <vector>

#include "decant/frontends/openvino/weights.h"
#include "decant/ir/algebra.h"

namespace decant::openvino {

/// One `layer` element as its importer sees it. It notes which attributes are read: one that is
/// left unread is an error, never a silent default.
class Layer {
 public:
  Layer(Region& region, pugi::xml_node element, Exprs inputs, Weights& weights)
      : region(region), element(element), inputs(std::move(inputs)), weights(weights) {}

  Expr input(size_t index) const;
  /// Absent if the layer has fewer inputs.
  Expr optional_input(size_t index) const { return index < inputs.size() ? inputs[index] : Expr(); }
  /// The elements of an input that must be constant.
  Ints constant_ints(size_t index) const;

  /// Without a fallback, the attribute must be there.
  template <class T>
  T get(const Attr<T>& key, const std::optional<std::type_identity_t<T>>& fallback = {}) {
    const std::optional<AttrValue> value = read(key);
    require(value || fallback, "the attribute '{}' is missing", key.name);
    return value ? static_cast<T>(std::get<StoredAs<T>>(*value)) : *fallback;
  }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  /// An integer that must be at least 1.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = {});
  double real(std::string_view name, std::optional<double> fallback = {});
  bool flag(std::string_view name, bool fallback = false);
  /// Empty if the layer does not have it.
  Ints list(std::string_view name);
  /// One of `choices`, which stand between blanks; the first is the default.
  std::string_view choice(std::string_view name, std::string_view choices);
  /// For an attribute that has no bearing on the result.
  void ignore(std::string_view name) { read_.emplace(name); }

  /// Those of `op`'s attributes that the layer has and that are still unread, over `defaults`.
  Attributes attributes_for(const OpDef& op, Attributes defaults = {});
  /// The layer as a node of `op`, with `inputs` and `attributes_for`.
  Exprs as(const OpDef& op, const Attributes& defaults = {});

  void require_all_read() const;

  Region& region;
  pugi::xml_node element;
  Exprs inputs;
  Weights& weights;

 private:
  std::optional<AttrValue> read(const AttrSpec& spec);

  std::set<std::string, std::less<>> read_;
};

}  // namespace decant::openvino
