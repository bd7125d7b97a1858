#include <algorithm>
#include <map>

#include "decant/ir/op.h"
#include "decant/ir/strings.h"

namespace decant {
namespace {

/// By lower-case name. A function, so that it exists before the first op is defined.
std::map<std::string, OpDef>& registry() {
  static std::map<std::string, OpDef> ops;
  return ops;
}

}  // namespace

const AttrSpec* OpDef::find_attr(std::string_view attribute) const {
  const auto found = std::ranges::find(backend_attrs, attribute, &AttrSpec::name);
  return found == backend_attrs.end() ? nullptr : &*found;
}

const OpDef& define(OpDef op) {
  if (op.ir_name.empty()) op.ir_name = op.name;
  std::string key = lower_case(op.name);
  const auto [entry, is_new] = registry().emplace(std::move(key), std::move(op));
  require(is_new, "the op {} is defined twice", entry->second.name);
  return entry->second;
}

const OpDef* find_op(std::string_view name) {
  const auto found = registry().find(lower_case(name));
  return found == registry().end() ? nullptr : &found->second;
}

std::vector<const OpDef*> all_ops() {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : registry()) {
    ops.push_back(&op);
  }
  return ops;
}

Attributes complete_attributes(const OpDef& op, const Attributes& given) {
  for (const Attribute& attribute : given) {
    const AttrSpec* spec = op.find_attr(attribute.name);
    require(spec != nullptr, "{} has no attribute '{}'", op.name, attribute.name);
    require(spec->kind == attribute.value.index(), "the attribute '{}' has the wrong type",
            attribute.name);
  }
  Attributes complete;
  for (const AttrSpec& spec : op.backend_attrs) {
    const AttrValue* value = given.find(spec.name);
    require(value || spec.fallback, "the attribute '{}' is missing", spec.name);
    complete.set({spec.name, value ? *value : spec.fallback->value});
  }
  return complete;
}

}  // namespace decant
