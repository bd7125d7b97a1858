#include "decant/ir/element_type.h"

#include <algorithm>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"
#include "decant/ir/tensor.h"

namespace decant {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

// In the order of ElementType.
constexpr Description descriptions[] = {
    {"boolean", 8}, {"u1", 1},       {"u2", 2},         {"u4", 4},     {"u8", 8},
    {"u16", 16},    {"u32", 32},     {"u64", 64},       {"i2", 2},     {"i4", 4},
    {"i8", 8},      {"i16", 16},     {"i32", 32},       {"i64", 64},   {"nf4", 4},
    {"f4e2m1", 4},  {"f8e4m3", 8},   {"f8e4m3fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8},
    {"f8e8m0", 8},  {"bf16", 16},    {"f16", 16},       {"f32", 32},   {"f64", 64},
    {"string", 0},  {"sequence", 0}, {"optional", 0},
};
static_assert(std::size(descriptions) == static_cast<size_t>(ElementType::optional) + 1);

const Description& describe(ElementType type) { return descriptions[static_cast<size_t>(type)]; }

}  // namespace

std::string to_string(ElementType type) { return std::string(describe(type).name); }

std::optional<ElementType> find_element_type(std::string_view name) {
  const auto* found = std::ranges::find(descriptions, lower_case(trim(name)), &Description::name);
  if (found == std::end(descriptions)) return std::nullopt;
  return static_cast<ElementType>(found - descriptions);
}

ElementType parse_element_type(std::string_view name) {
  const std::optional<ElementType> type = find_element_type(name);
  require(type.has_value(), "expected an element type such as f32, i64 or boolean, found '{}'",
          name);
  return *type;
}

int bit_width(ElementType type) { return describe(type).bits; }

size_t element_size(ElementType type) {
  if (type == ElementType::string) return sizeof(std::string);
  if (is_object(type)) return sizeof(Tensor);
  return (bit_width(type) + 7) / 8;
}

bool is_float(ElementType type) { return type >= ElementType::nf4 && type <= ElementType::f64; }
bool is_integer(ElementType type) { return type >= ElementType::u1 && type <= ElementType::i64; }
bool is_signed(ElementType type) { return type >= ElementType::i2 && type <= ElementType::f64; }

}  // namespace decant
