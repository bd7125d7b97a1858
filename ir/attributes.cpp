#include "decant/ir/attributes.h"

#include <fmt/format.h>

#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

template <class List, class Parse>
List parse_list(std::string_view text, Parse parse) {
  List list;
  for (const std::string_view item : split(text, ',')) {
    list.emplace_back(parse(item));
  }
  return list;
}

int64_t parse_choice(std::string_view text, std::string_view choices) {
  const std::vector<std::string_view> spellings = split(choices, ' ');
  const auto found = std::ranges::find(spellings, lower_case(trim(text)), lower_case);
  require(found != spellings.end(), "expected one of [{}], found '{}'", choices, text);
  return found - spellings.begin();
}

/// IR keeps a dimension's bounds, but has no place for its symbol.
std::string print_bounds(const Shape& shape) {
  if (!shape.has_rank()) return "...";
  Strings dims;
  for (const Dim& dim : shape.dims()) {
    dims.push_back(to_string(dim.is_static() ? dim : Dim::unknown(dim.bounds())));
  }
  return join(dims, ",");
}

}  // namespace

Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Attribute> list) : list_(list) {}
Attributes::Attributes(const Attributes& other) = default;
Attributes::Attributes(Attributes&& other) noexcept = default;
Attributes& Attributes::operator=(const Attributes& other) = default;
Attributes& Attributes::operator=(Attributes&& other) noexcept = default;
Attributes::~Attributes() = default;

bool Attributes::operator==(const Attributes& other) const { return list_ == other.list_; }

const AttrValue* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Attribute::name);
  return found == list_.end() ? nullptr : &found->value;
}

const AttrValue& Attributes::at(std::string_view name) const {
  const AttrValue* value = find(name);
  require(value != nullptr, "the attribute '{}' is missing", name);
  return *value;
}

Attributes& Attributes::set(Attribute attribute) {
  const auto found = std::ranges::find(list_, attribute.name, &Attribute::name);
  if (found == list_.end()) {
    list_.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
  return *this;
}

bool has_body(const Attributes& attrs) {
  return std::ranges::any_of(
      attrs, [](const Attribute& entry) { return std::holds_alternative<Body>(entry.value); });
}

AttrSpec AttrSpec::spelled(std::string_view name_in_ir) const {
  AttrSpec spec = *this;
  spec.ir_name = name_in_ir;
  return spec;
}

AttrSpec AttrSpec::since(int opset) const {
  AttrSpec spec = *this;
  spec.first_opset = opset;
  return spec;
}

bool AttrSpec::is_default(const AttrValue& value) const {
  return fallback && fallback->value == value;
}

std::string AttrSpec::print(const AttrValue& value) const {
  if (!choices.empty()) return std::string(split(choices, ' ').at(std::get<int64_t>(value)));
  return std::visit(
      [&]<class T>(const T& typed) -> std::string {
        if constexpr (std::is_same_v<T, Constant> || std::is_same_v<T, Body>) {
          fail("the attribute '{}' has no spelling as plain text", name);
        } else if constexpr (std::is_same_v<T, Shape>) {
          return print_bounds(typed);
        } else if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
          return fmt::format("{}", fmt::join(typed, ","));
        } else {
          return concat("{}", typed);
        }
      },
      value);
}

AttrValue AttrSpec::parse(std::string_view text) const {
  if (!choices.empty()) return parse_choice(text, choices);
  switch (kind) {
    case attr_kind<bool>():
      return parse_bool(text);
    case attr_kind<int64_t>():
      return parse_integer(text);
    case attr_kind<double>():
      return parse_real(text);
    case attr_kind<std::string>():
      return std::string(text);
    case attr_kind<Ints>():
      return parse_list<Ints>(text, parse_integer);
    case attr_kind<Reals>():
      return parse_list<Reals>(text, parse_real);
    case attr_kind<Strings>():
      return parse_list<Strings>(text, trim);
    case attr_kind<ElementType>():
      return parse_element_type(text);
    case attr_kind<Shape>():
      return parse_shape(text);
    default:
      fail("the attribute '{}' has no spelling as plain text", name);
  }
}

}  // namespace decant
