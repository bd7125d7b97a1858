#include "decant/frontends/openvino/layer.h"

#include "decant/ir/strings.h"

namespace decant::openvino {

Expr Layer::input(size_t index) const {
  require(index < inputs.size(), "input {} is missing", index);
  return inputs[index];
}

Ints Layer::constant_ints(size_t index) const {
  const std::optional<Ints> numbers = input(index)->ints();
  require(numbers.has_value(), "input {} must be a constant of integers", index);
  return *numbers;
}

int64_t Layer::integer(std::string_view name, std::optional<int64_t> fallback) {
  return get(Attr<int64_t>{name}, fallback);
}

int64_t Layer::count(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t number = integer(name, fallback);
  require(number >= 1 && number <= INT32_MAX, "'{}' is {}, which is out of range", name, number);
  return number;
}

double Layer::real(std::string_view name, std::optional<double> fallback) {
  return get(Attr<double>{name}, fallback);
}

bool Layer::flag(std::string_view name, bool fallback) { return get(Attr<bool>{name}, fallback); }

Ints Layer::list(std::string_view name) { return get(Attr<Ints>{name}, Ints{}); }

std::string_view Layer::choice(std::string_view name, std::string_view choices) {
  return split(choices, ' ')[get(Attr<int64_t>{name, choices}, 0)];
}

std::optional<AttrValue> Layer::read(const AttrSpec& spec) {
  const std::string key(spec.ir_name);
  const pugi::xml_attribute found = element.child("data").attribute(key.c_str());
  if (!found) return std::nullopt;
  read_.insert(key);
  return with_context([&] { return spec.parse(found.value()); }, "attribute '{}'", key);
}

Attributes Layer::attributes_for(const OpDef& op, Attributes defaults) {
  for (const AttrSpec& spec : op.backend_attrs) {
    if (spec.first_opset == AttrSpec::never || read_.contains(spec.ir_name)) continue;
    if (std::optional<AttrValue> value = read(spec)) defaults.set({spec.name, std::move(*value)});
  }
  return defaults;
}

Exprs Layer::as(const OpDef& op, const Attributes& defaults) {
  Values values;
  for (const Expr& given : inputs) {
    values.push_back(region.adopt(given).value());
  }
  Exprs outputs;
  for (Value* output : region.builder().node(op, values, attributes_for(op, defaults))->outputs()) {
    outputs.emplace_back(region, output);
  }
  return outputs;
}

void Layer::require_all_read() const {
  for (const pugi::xml_attribute attribute : element.child("data").attributes()) {
    require(read_.contains(attribute.name()), "the attribute {}=\"{}\" is not supported",
            attribute.name(), attribute.value());
  }
}

}  // namespace decant::openvino
