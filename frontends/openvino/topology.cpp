#include "decant/frontends/openvino/topology.h"

#include <unordered_map>

#include "decant/ir/error.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

constexpr size_t unconnected = SIZE_MAX;

/// The position of each port of a layer among its inputs or its outputs, by id.
using PortPositions = std::unordered_map<int64_t, size_t>;

PortPositions port_positions(pugi::xml_node ports) {
  PortPositions positions;
  for (const pugi::xml_node port : ports.children("port")) {
    const int64_t id = integer_attribute(port, "id");
    require(positions.emplace(id, positions.size()).second, "two ports have the id {}", id);
  }
  return positions;
}

size_t position_of(const PortPositions& positions, pugi::xml_node edge, const char* attribute) {
  const int64_t id = integer_attribute(edge, attribute);
  const auto found = positions.find(id);
  require(found != positions.end(), "an edge has {}=\"{}\", which does not exist", attribute, id);
  return found->second;
}

std::vector<size_t> needed_in_order(const std::vector<Topology::Entry>& layers) {
  enum class State { new_, open, done };
  std::vector<State> states(layers.size());
  std::vector<size_t> order;
  std::vector<Topology::Source> path;  // Each open layer, with the next input to visit.
  for (size_t root = 0; root < layers.size(); ++root) {
    const bool is_sink = layers[root].type == "result" || layers[root].type == "assign";
    if (is_sink && states[root] == State::new_) path.push_back({root, 0});
    while (!path.empty()) {
      auto& [layer, next_input] = path.back();
      states[layer] = State::open;
      if (next_input == layers[layer].inputs.size()) {
        states[layer] = State::done;
        order.push_back(layer);
        path.pop_back();
        continue;
      }
      const size_t source = layers[layer].inputs[next_input++].layer;
      if (source == unconnected) {
        fail("no edge leads to input {} of {}", next_input - 1, describe(layers[layer].element));
      }
      if (states[source] == State::open)
        fail("{} depends on itself", describe(layers[source].element));
      if (states[source] == State::new_) path.push_back({source, 0});
    }
  }
  return order;
}

}  // namespace

Topology::Topology(pugi::xml_node parent) {
  PortPositions layer_positions;
  std::vector<PortPositions> inputs;
  std::vector<PortPositions> outputs;
  for (const pugi::xml_node element : parent.child("layers").children("layer")) {
    const auto add_layer = [&] {
      const int64_t id = integer_attribute(element, "id");
      require(layer_positions.emplace(id, layers.size()).second, "another layer has its id {}", id);
      inputs.push_back(port_positions(element.child("input")));
      outputs.push_back(port_positions(element.child("output")));
      layers.push_back({element, lower_case(element.attribute("type").value()), id,
                        std::vector<Source>(inputs.back().size(), {unconnected, 0}), tensor_count,
                        outputs.back().size()});
      require(layers.back().type != "result" || inputs.back().size() == 1,
              "expected 1 input, found {}", inputs.back().size());
      // An Assign without a port has a tensor too, by which its ReadValue keeps it in a part.
      tensor_count += std::max<size_t>(outputs.back().size(), 1);
    };
    with_context(add_layer, "{}", describe(element));
  }
  for (const pugi::xml_node edge : parent.child("edges").children("edge")) {
    const size_t from = position_of(layer_positions, edge, "from-layer");
    const size_t to = position_of(layer_positions, edge, "to-layer");
    Source& source = layers[to].inputs[position_of(inputs[to], edge, "to-port")];
    if (source.layer != unconnected) {
      fail("two edges lead to one input of {}", describe(layers[to].element));
    }
    source = {from, position_of(outputs[from], edge, "from-port")};
  }
  order = needed_in_order(layers);
}

std::string describe(pugi::xml_node layer) {
  return concat("layer '{}' ({})", layer.attribute("name").value(),
                layer.attribute("type").value());
}

int64_t integer_attribute(pugi::xml_node element, const char* name) {
  return with_context([&] { return parse_integer(element.attribute(name).value()); },
                      "attribute '{}' of <{}>", name, element.name());
}

Strings parse_names(std::string_view list) {
  Strings names(1);
  for (size_t i = 0; i < list.size(); ++i) {
    if (list.substr(i).starts_with("\\,")) {
      names.back() += list[++i];
    } else if (list[i] == ',') {
      names.emplace_back();
    } else {
      names.back() += list[i];
    }
  }
  std::erase(names, "");
  return names;
}

}  // namespace decant::openvino
