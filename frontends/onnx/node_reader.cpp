#include "decant/frontends/onnx/node_reader.h"

#include <algorithm>

#include "decant/frontends/onnx/scope.h"

namespace decant::onnx {
namespace {

/// In the order of AttributeValue's alternatives.
constexpr std::string_view kind_names[] = {
    "of another kind",  "an integer",        "a float",  "a string", "a list of integers",
    "a list of floats", "a list of strings", "a tensor", "a type",   "a graph",
    "a reference",
};
static_assert(std::size(kind_names) == std::variant_size_v<AttributeValue>);

}  // namespace

NodeReader::NodeReader(const NodeDef& node, int64_t opset, Scope& scope)
    : node_(node),
      opset_(opset),
      scope_(scope),
      inputs_read_(node.inputs.size()),
      attributes_read_(node.attributes.size()) {}

Region& NodeReader::region() const { return scope_.region(); }

Expr NodeReader::input(size_t index) {
  const Expr x = optional_input(index);
  require(static_cast<bool>(x), "input {} is missing", index);
  return x;
}

Expr NodeReader::optional_input(size_t index) {
  if (index >= node_.inputs.size()) return {};
  inputs_read_[index] = true;
  return scope_.find(node_.inputs[index]);
}

Exprs NodeReader::inputs(size_t first) {
  Exprs all;
  for (size_t index = first; index < node_.inputs.size(); ++index) {
    all.push_back(input(index));
  }
  return all;
}

Expr NodeReader::ints_or_input(std::string_view attribute, size_t index, int64_t opset) {
  if (opset_ >= opset) return optional_input(index);
  const Ints* numbers = find<Ints>(attribute);
  return numbers ? region().ints(*numbers) : Expr();
}

bool NodeReader::wants_output(size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

int64_t NodeReader::count(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t number = fallback ? integer(name, *fallback) : get<int64_t>(name);
  require(number >= 1 && number <= INT32_MAX,
          "the attribute '{}' must be a positive count, found {}", name, number);
  return number;
}

std::string_view NodeReader::choice(std::string_view name,
                                    std::initializer_list<std::string_view> choices) {
  return std::data(choices)[choice_index(name, choices)];
}

ElementType NodeReader::element_type(std::string_view name, std::optional<ElementType> fallback) {
  const int64_t code = fallback ? integer(name, 0) : get<int64_t>(name);
  return fallback && code == 0 ? *fallback : element_type_of_code(code);
}

void NodeReader::ignore(std::string_view name) { take(name); }

void NodeReader::require_all_read() const {
  for (size_t i = 0; i < node_.inputs.size(); ++i) {
    require(inputs_read_[i] || !scope_.find(node_.inputs[i]),
            "input {} ('{}') is not supported for this op at opset {}", i, node_.inputs[i], opset_);
  }
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    require(attributes_read_[i] || !scope_.resolve(node_.attributes[i].value),
            "the attribute '{}' is not supported for this op at opset {}", node_.attributes[i].name,
            opset_);
  }
}

const AttributeValue* NodeReader::take(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeDef::name);
  if (found == node_.attributes.end()) return nullptr;
  attributes_read_[found - node_.attributes.begin()] = true;
  return scope_.resolve(found->value);
}

const AttributeValue* NodeReader::find_value(std::string_view name, size_t kind) {
  const AttributeValue* value = take(name);
  if (value && value->index() != kind) {
    fail("the attribute '{}' must be {}, but is {}", name, kind_names[kind],
         kind_names[value->index()]);
  }
  return value;
}

size_t NodeReader::choice_index(std::string_view name,
                                std::initializer_list<std::string_view> choices) {
  const std::string* given = find<std::string>(name);
  if (!given || given->empty()) return 0;
  const auto* found = std::ranges::find(choices, *given);
  if (found == choices.end()) {
    fail("the attribute '{}' is '{}', but must be one of {}", name, *given,
         join(Strings(choices.begin(), choices.end())));
  }
  return found - choices.begin();
}

}  // namespace decant::onnx
