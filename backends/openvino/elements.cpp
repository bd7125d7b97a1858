#include "decant/backends/openvino/elements.h"

#include "decant/ir/ops/io.h"
#include "decant/ir/strings.h"
#include "decant/ir/unique_names.h"

namespace decant::openvino {
namespace {

struct StringWriter final : pugi::xml_writer {
  void write(const void* data, size_t size) override {
    text.append(static_cast<const char*>(data), size);
  }

  std::string text;
};

}  // namespace

void put(Element element, std::string_view key, const std::string& text) {
  require(text.find('\0') == std::string::npos, "XML cannot hold a name with a zero byte");
  element.append_attribute(std::string(key).c_str()).set_value(text.c_str());
}

void put(Element element, const char* key, int64_t number) {
  element.append_attribute(key).set_value(static_cast<long long>(number));
}

Element child(Element parent, const char* name) {
  const Element found = parent.child(name);
  return found ? found : parent.append_child(name);
}

std::string precision_of(ElementType type) {
  using enum ElementType;
  if (type == boolean) return "BOOL";
  if (type == u1) return "BIN";
  if (type >= f16 && type <= f64) return concat("FP{}", bit_width(type));
  return upper_case(to_string(type));
}

std::string text_of(const pugi::xml_document& document) {
  StringWriter writer;
  document.save(writer);
  return std::move(writer.text);
}

Strings layer_names(const Graph& graph) {
  UniqueNames taken;
  Strings names(graph.id_limit());
  for (const Node* parameter : graph.parameters()) {
    names[parameter->id()] = taken.claim(parameter->name.empty() ? "Parameter" : parameter->name);
  }
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->is(ops::Parameter)) continue;
    const std::string name = node->name.empty() ? std::string(node->op().name) : node->name;
    names[node->id()] = taken.claim(node->is(ops::Result) ? name + "/sink_port_0" : name);
  }
  return names;
}

}  // namespace decant::openvino
