#include "decant/ir/extension.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace decant {
namespace {

std::mutex mutex;
std::list<OpDef> extensions;

const OpDef* find_unlocked(std::string_view name) {
  const auto found = std::ranges::find_if(
      extensions, [&](const OpDef& op) { return op.name == name || op.ir_name == name; });
  return found == extensions.end() ? nullptr : &*found;
}

}  // namespace

void define_extension(OpDef op) {
  require(!op.name.empty() && op.infer && op.evaluate,
          "the op '{}' must have a name, an `infer` and an `evaluate`", op.name);
  if (op.ir_name.empty()) op.ir_name = op.name.substr(op.name.rfind('.') + 1);
  op.opset = 0;
  const std::scoped_lock lock(mutex);
  const OpDef* earlier = find_unlocked(op.ir_name);
  if (earlier && earlier->evaluate == op.evaluate) return;
  require(!earlier && !find_op(op.ir_name), "there is already an op named {}", op.ir_name);
  extensions.push_back(std::move(op));
}

const OpDef* find_extension(std::string_view name) {
  const std::scoped_lock lock(mutex);
  return find_unlocked(name);
}

bool is_extension(const OpDef& op) { return op.opset == 0 && find_extension(op.name) == &op; }

AttrValue as_attribute(const AttrSpec& spec, AttrValue value) {
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* text = std::get_if<std::string>(&value);
  if (integer && spec.kind == attr_kind<bool>()) return *integer != 0;
  if (integer && spec.kind == attr_kind<double>()) return static_cast<double>(*integer);
  if (text && !spec.choices.empty()) return spec.parse(*text);
  return value;
}

}  // namespace decant
