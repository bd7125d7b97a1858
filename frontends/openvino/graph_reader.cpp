#include "decant/frontends/openvino/graph_reader.h"

#include <map>

#include "decant/ir/ops/io.h"
#include "decant/ir/strings.h"

namespace decant::openvino {
namespace {

constexpr int max_depth = 64;

/// 0 for anything but "opsetN". The old names for a few ops' sets stand for opset6.
int opset_of(pugi::xml_node layer) {
  const std::string version = lower_case(trim(layer.attribute("version").value()));
  if (version == "experimental" || version == "extension") return 6;
  for (int opset = 1; opset <= latest_opset; ++opset) {
    if (version == "opset" + std::to_string(opset)) return opset;
  }
  return 0;
}

std::multimap<std::string, Upgrade> index_upgrades() {
  std::multimap<std::string, Upgrade> index;
  for (const auto& family : {revision_upgrades()}) {
    for (const Upgrade& upgrade : family) {
      index.emplace(lower_case(upgrade.type), upgrade);
    }
  }
  return index;
}

/// Empty if we have no way to import the layer.
std::function<Values(Layer&)> find_importer(pugi::xml_node layer) {
  static const std::multimap<std::string, Upgrade> upgrades = index_upgrades();
  const std::string type = lower_case(layer.attribute("type").value());
  const int opset = opset_of(layer);
  for (auto [entry, end] = upgrades.equal_range(type); entry != end; ++entry) {
    const Upgrade& upgrade = entry->second;
    if (opset >= upgrade.first_opset && opset <= upgrade.last_opset) return upgrade.import;
  }
  const OpDef* op = find_op(type);
  if (!op || op->opset == 0 || opset < op->opset) return {};
  return [op](Layer& same) { return same.as(*op); };
}

struct UnsupportedFinder final : pugi::xml_tree_walker {
  struct Count {
    std::string example;
    int layers = 0;
  };

  bool for_each(pugi::xml_node& element) override {
    if (std::string_view(element.name()) != "layer" || find_importer(element)) return true;
    const std::string op =
        concat("{} ({})", element.attribute("type").value(), element.attribute("version").value());
    ++found.try_emplace(op, Count{element.attribute("name").value()}).first->second.layers;
    return true;
  }

  std::map<std::string, Count> found;
};

}  // namespace

GraphReader::GraphReader(pugi::xml_node parent, Weights& weights, int depth)
    : topology_(parent), weights_(weights), depth_(depth) {
  require(depth <= max_depth, "bodies nest more than {} deep", max_depth);
}

std::vector<const Topology::Entry*> GraphReader::layers_of(std::string_view type) const {
  std::vector<const Topology::Entry*> found;
  for (const Topology::Entry& layer : topology_.layers) {
    if (layer.type == type) found.push_back(&layer);
  }
  return found;
}

ValueType GraphReader::declared_type(const Topology::Entry& parameter) {
  const pugi::xml_node data = parameter.element.child("data");
  const auto parse = [&] {
    require(data.attribute("shape"), "the attribute 'shape' is missing");
    return ValueType{parse_element_type(data.attribute("element_type").value()),
                     parse_shape(data.attribute("shape").value())};
  };
  return with_context(parse, "{}", describe(parameter.element));
}

Values GraphReader::import(Graph& graph, const Values& parameter_values) const {
  std::vector<Values> outputs(topology_.layers.size());
  auto next_parameter = parameter_values.begin();
  for (const Topology::Entry* parameter : parameters()) {
    outputs[parameter - topology_.layers.data()] = {*next_parameter++};
  }
  for (const size_t position : topology_.order) {
    const Topology::Entry& entry = topology_.layers[position];
    if (entry.type == "parameter") continue;
    const auto import_entry = [&] {
      Values inputs;
      for (const auto& [layer, output] : entry.inputs) {
        require(output < outputs[layer].size(),
                "it reads output {} of {}, which has no such output", output,
                describe(topology_.layers[layer].element));
        inputs.push_back(outputs[layer][output]);
      }
      if (entry.type != "result") return import_layer(graph, entry, std::move(inputs));
      require(inputs.size() == 1, "expected 1 input, found {}", inputs.size());
      return inputs;
    };
    outputs[position] = with_context(import_entry, "{}", describe(entry.element));
  }
  Values result_values;
  for (const Topology::Entry* result : results()) {
    result_values.push_back(outputs[result - topology_.layers.data()][0]);
  }
  return result_values;
}

Values GraphReader::import_layer(Graph& graph, const Topology::Entry& entry, Values inputs) const {
  const size_t first_new_id = graph.id_limit();
  Layer layer(graph, entry.element, std::move(inputs), weights_, depth_);
  Values outputs = find_importer(entry.element)(layer);
  layer.check_all_read();

  auto output = outputs.begin();
  for (const pugi::xml_node port : entry.element.child("output").children("port")) {
    if (output == outputs.end()) break;
    std::ranges::move(parse_names(port.attribute("names").value()),
                      std::back_inserter((*output++)->names));
  }
  if (!outputs.empty() && outputs[0]->producer()->id() >= first_new_id) {
    outputs[0]->producer()->metadata = read_marks(entry.element);
  }
  return outputs;
}

void check_supported(pugi::xml_node net) {
  UnsupportedFinder finder;
  net.traverse(finder);
  if (finder.found.empty()) return;
  std::string report = "the model uses ops that Decant does not support:";
  for (const auto& [op, count] : finder.found) {
    report += concat("\n  {}: {} layer{}, such as '{}'", op, count.layers,
                     count.layers == 1 ? "" : "s", count.example);
  }
  fail("{}\nConvert the model's source instead, or export it without these ops.", report);
}

Metadata read_marks(pugi::xml_node owner) {
  Metadata marks;
  for (const pugi::xml_node entry : owner.child("rt_info").children()) {
    const std::string name = entry.attribute("name").value();
    if (std::string_view(entry.name()) == "user_data") {
      marks.emplace_back(name, entry.attribute("value").value());
    } else if (name == "layout" || name == "decompression") {
      marks.emplace_back(name, entry.attribute(name.c_str()).value());
    }
  }
  return marks;
}

}  // namespace decant::openvino
