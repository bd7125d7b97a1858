#include "decant/ir/read_options.h"

#include <algorithm>
#include <unordered_set>

#include "decant/ir/builder.h"
#include "decant/ir/convert.h"
#include "decant/ir/strings.h"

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

Tensor parse_element(const std::string& text, ElementType type) {
  if (type == ElementType::string) return Tensor::of({}, Strings{text});
  if (type == ElementType::boolean) return Tensor::of({}, std::vector{parse_bool(text)});
  if (is_float(type)) return convert(Tensor::of({}, Reals{parse_real(text)}), type);
  require(is_integer(type), "a {} cannot be given a value", type);
  if (type == ElementType::u64) return Tensor::of({}, std::vector{parse_unsigned(text)});
  const int64_t number = parse_integer(text);
  Tensor element = convert(Tensor::of({}, Ints{number}), type);
  require(to_integer(element) == number, "{} does not fit in {}", number, type);
  return element;
}

Tensor frozen_value(const ValueType& own, const InputOverride& given) {
  const Strings& texts = *given.value;
  const Shape shape = given.shape.value_or(own.shape);
  require(!given.shape || shape.is_static(), "a value needs a fixed shape, found {}", shape);
  Ints dims = texts.size() == 1 && !shape.has_rank() ? Ints{} : Ints{std::ssize(texts)};
  if (shape.is_static()) dims = shape.to_ints();
  require(element_count(dims) == std::ssize(texts) && shape.accepts(dims),
          "{} numbers do not fill its shape {}", texts.size(), shape);
  const Tensor value(given.type.value_or(own.element), dims);
  for (size_t i = 0; i < texts.size(); ++i) {
    copy_elements(parse_element(texts[i], value.type()), 0, value, i);
  }
  return value.type() == own.element ? value : convert(value, own.element);
}

Value* declare(Graph& graph, const InputDeclaration& input, const InputOverride& given,
               const ReadOptions& options) {
  const Shape& own = input.type.shape;
  if (given.shape && given.shape->has_rank() && own.has_rank()) {
    require(own.rank() == given.shape->rank(),
            "it has the shape {}, but {} was given; give one size per axis", own, *given.shape);
  }
  if (given.value) {
    Builder builder(graph);
    builder.name = input.name;
    return builder.constant(frozen_value(input.type, given));
  }
  const Shape shape =
      options.choose_shape ? options.choose_shape(input, given) : given.shape.value_or(own);
  Value* parameter = graph.add_parameter(input.name, input.type.with_shape(shape));
  parameter->producer()->aliases = input.aliases;
  set_layout(*parameter->producer(), input.layout);
  return parameter;
}

}  // namespace

Values declare_inputs(Graph& graph, const std::vector<InputDeclaration>& declared,
                      const ReadOptions& options) {
  std::unordered_set<std::string_view> names;
  for (const InputDeclaration& input : declared) {
    require(names.insert(input.name).second, "two inputs are named '{}'", input.name);
  }

  std::vector<std::optional<InputOverride>> overrides(declared.size());
  Ints order;
  for (const InputOverride& given : options.inputs) {
    require(!given.name.empty() || options.inputs.size() == declared.size(),
            "{} inputs were described, but the model's inputs are {}", options.inputs.size(),
            list_inputs(declared));
    const size_t position = given.name.empty() ? order.size() : position_of(given.name, declared);
    require(!overrides[position], "input '{}' is described twice", declared[position].name);
    overrides[position] = given;
    order.push_back(position);
  }
  if (order.size() < declared.size()) order = iota(0, std::ssize(declared));

  Values inputs(declared.size());
  for (const int64_t i : order) {
    const InputOverride given = overrides[i].value_or(InputOverride{});
    inputs[i] = with_context([&] { return declare(graph, declared[i], given, options); },
                             "input '{}'", declared[i].name);
  }
  return inputs;
}

}  // namespace decant
