#include "decant/backends/openvino/port_maps.h"

#include "decant/ir/ops/control_flow.h"

namespace decant::openvino {
namespace {

using Element = pugi::xml_node;
using Numbers = std::initializer_list<std::pair<const char*, long long>>;

constexpr int64_t no_port = -1;

void put(Element element, Numbers numbers) {
  for (const auto& [key, number] : numbers) {
    element.append_attribute(key).set_value(number);
  }
}

Element map_port(Element map, const char* direction, int64_t outer_port, int64_t inner_layer) {
  const Element entry = map.append_child(direction);
  put(entry, {{"external_port_id", outer_port}, {"internal_layer_id", inner_layer}});
  return entry;
}

void write_if(Element layer, const Node& node, const WriteBody& write_body) {
  int64_t next_input = 1;
  for (const std::string branch : {"then", "else"}) {
    const Element map = layer.append_child((branch + "_port_map").c_str());
    const Graph& body = *node[branch == "then" ? attr::then_body : attr::else_body];
    const BodyIds ids = write_body(layer.append_child((branch + "_body").c_str()), body);
    for (const int64_t parameter : ids.parameters) {
      map_port(map, "input", next_input++, parameter);
    }
    int64_t next_output = std::ssize(node.inputs());
    for (const int64_t result : ids.results) {
      map_port(map, "output", next_output++, result);
    }
  }
}

void write_loop(Element layer, const Node& node, const WriteBody& write_body) {
  const Element map = layer.append_child("port_map");
  Element back_edges = layer.append_child("back_edges");
  const BodyIds ids = write_body(layer.append_child("body"), *node[attr::body]);
  map_port(map, "input", no_port, ids.parameters[0]).append_attribute("purpose") =
      "current_iteration";
  for (size_t i = 1; i < ids.parameters.size(); ++i) {
    map_port(map, "input", i + 1, ids.parameters[i]);
  }
  map_port(map, "output", no_port, ids.results[0]).append_attribute("purpose") =
      "execution_condition";
  for (size_t i = 1; i < ids.results.size(); ++i) {
    const Element entry = map_port(map, "output", node.inputs().size() + i - 1, ids.results[i]);
    if (i <= node[attr::carried]) {
      put(back_edges.append_child("edge"),
          {{"from-layer", ids.results[i]}, {"to-layer", ids.parameters[i]}});
    } else {
      put(entry, {{"axis", 0}, {"start", 0}, {"end", -1}, {"stride", 1}, {"part_size", 1}});
    }
  }
}

}  // namespace

void write_bodies(Element layer, const Node& node, const WriteBody& write_body) {
  (node.is(ops::If) ? write_if : write_loop)(layer, node, write_body);
}

}  // namespace decant::openvino
