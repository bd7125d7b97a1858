#include "decant/ir/read_options.h"

#include <algorithm>
#include <unordered_set>

namespace decant {
namespace {

std::string list_inputs(const std::vector<InputDeclaration>& declared) {
  Strings inputs;
  for (const InputDeclaration& input : declared) {
    inputs.push_back(concat("'{}' {}", input.name, input.type));
  }
  return inputs.empty() ? "none" : join(inputs);
}

size_t position_of(const std::string& name, const std::vector<InputDeclaration>& declared) {
  const auto found = std::ranges::find(declared, name, &InputDeclaration::name);
  require(found != declared.end(), "the model has no input named '{}'; its inputs are {}", name,
          list_inputs(declared));
  return found - declared.begin();
}

ValueType overridden(const InputDeclaration& input, const InputOverride& given) {
  if (!given.shape) return input.type;
  const Shape& own = input.type.shape;
  require(!own.has_rank() || !given.shape->has_rank() || own.rank() == given.shape->rank(),
          "input '{}' has the shape {}, but {} was given; give one size per axis", input.name, own,
          *given.shape);
  return input.type.with_shape(*given.shape);
}

}  // namespace

Values declare_inputs(Graph& graph, const std::vector<InputDeclaration>& declared,
                      const ReadOptions& options) {
  std::unordered_set<std::string_view> names;
  for (const InputDeclaration& input : declared) {
    require(names.insert(input.name).second, "two inputs are named '{}'", input.name);
  }

  Values inputs(declared.size());
  const size_t count = options.inputs.empty() ? declared.size() : options.inputs.size();
  for (size_t i = 0; i < count; ++i) {
    const InputOverride given = options.inputs.empty() ? InputOverride{} : options.inputs[i];
    const size_t position = given.name.empty() ? i : position_of(given.name, declared);
    require(position < declared.size(), "{} inputs were described, but the model's inputs are {}",
            count, list_inputs(declared));
    const InputDeclaration& input = declared[position];
    require(!inputs[position], "input '{}' is described twice", input.name);
    inputs[position] = graph.add_parameter(input.name, overridden(input, given));
  }
  for (size_t i = 0; i < declared.size(); ++i) {
    require(inputs[i] != nullptr, "input '{}' is not listed; list all of the model's inputs: {}",
            declared[i].name, list_inputs(declared));
  }
  return inputs;
}

}  // namespace decant
