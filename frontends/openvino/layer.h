#pragma once

#include <pugixml.hpp>
#include <set>
#include <string>
#include <vector>

#include "decant/ir/builder.h"

namespace decant::openvino {

/// The `.bin` of a model, opened when the first constant needs it.
class Weights {
 public:
  explicit Weights(std::string path) : path_(std::move(path)) {}

  Constant constant(ElementType type, const Ints& dims, uint64_t offset, uint64_t size);

 private:
  Tensor read_strings(const Ints& dims, uint64_t offset, uint64_t size) const;

  std::string path_;
  std::shared_ptr<const File> file_;
};

/// One `layer` element while it is imported: a Builder that also knows the layer's inputs and
/// attributes, and which of those have been read.
class Layer : public Builder {
 public:
  Layer(Graph& graph, pugi::xml_node element, Values inputs, Weights& weights, int depth);

  /// The layer's attribute, if it has it.
  template <class T>
  std::optional<T> find(const Attr<T>& key) {
    const std::optional<AttrValue> value = read(key);
    if (!value) return std::nullopt;
    return static_cast<T>(std::get<StoredAs<T>>(*value));
  }
  template <class T>
  T get(const Attr<T>& key) {
    const std::optional<T> value = find(key);
    require(value.has_value(), "the attribute '{}' is missing", key.name);
    return *value;
  }
  template <class T>
  T get(const Attr<T>& key, std::type_identity_t<T> fallback) {
    return find(key).value_or(std::move(fallback));
  }
  /// Marks an attribute that has no bearing on the result as read.
  void ignore(std::string_view attribute) { read_.emplace(attribute); }

  /// Those of `op`'s attributes that the layer has and that are still unread, over `defaults`.
  Attributes attributes_for(const OpDef& op, Attributes defaults = {});
  /// The layer as a node of `op`, with its inputs and attributes.
  Values as(const OpDef& op, const Attributes& defaults = {});

  Value* input(size_t index) const;
  /// The elements of an input that must be constant.
  Ints constant_ints(size_t index) const;

  /// Fails on an attribute that nothing has read.
  void check_all_read() const;

  pugi::xml_node element;
  Values inputs;
  Weights& weights;
  /// How many bodies lie around this layer.
  int depth;

 private:
  std::optional<AttrValue> read(const AttrSpec& spec);

  std::set<std::string, std::less<>> read_;
};

/// How to import the revisions of an op that differ from the graph's op of that name, or an op
/// that the graph expresses by others.
struct Upgrade {
  std::string_view type;
  int first_opset;
  int last_opset;
  Values (*import)(Layer&);
};
inline constexpr int latest_opset = 17;

std::vector<Upgrade> revision_upgrades();

}  // namespace decant::openvino
