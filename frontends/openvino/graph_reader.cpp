#include "decant/frontends/openvino/graph_reader.h"

#include <map>

#include "decant/frontends/openvino/importers.h"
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

ImportFunction importer_of(pugi::xml_node layer) {
  return find_importer(layer.attribute("type").value(), opset_of(layer));
}

struct UnsupportedFinder final : pugi::xml_tree_walker {
  struct Count {
    std::string example;
    int layers = 0;
  };

  bool for_each(pugi::xml_node& element) override {
    if (std::string_view(element.name()) != "layer" || importer_of(element)) return true;
    const std::string op =
        concat("{} ({})", element.attribute("type").value(), element.attribute("version").value());
    ++found.try_emplace(op, Count{element.attribute("name").value()}).first->second.layers;
    return true;
  }

  std::map<std::string, Count> found;
};

}  // namespace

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

Exprs GraphReader::import(Region& region, const Exprs& parameter_values) const {
  require(region.depth() <= max_depth, "bodies nest more than {} deep", max_depth);
  std::vector<Exprs> outputs(topology_.layers.size());
  auto next_parameter = parameter_values.begin();
  for (const Topology::Entry* parameter : parameters()) {
    outputs[parameter - topology_.layers.data()] = {*next_parameter++};
  }
  for (const size_t position : topology_.order) {
    const Topology::Entry& entry = topology_.layers[position];
    if (entry.type == "parameter") continue;
    const auto import_entry = [&] {
      Exprs inputs;
      for (const auto& [layer, output] : entry.inputs) {
        require(output < outputs[layer].size(),
                "it reads output {} of {}, which has no such output", output,
                describe(topology_.layers[layer].element));
        inputs.push_back(outputs[layer][output]);
      }
      if (entry.type != "result") return import_layer(region, entry, std::move(inputs));
      require(inputs.size() == 1, "expected 1 input, found {}", inputs.size());
      return inputs;
    };
    outputs[position] = with_context(import_entry, "{}", describe(entry.element));
  }
  Exprs result_values;
  for (const Topology::Entry* result : results()) {
    result_values.push_back(outputs[result - topology_.layers.data()][0]);
  }
  return result_values;
}

Exprs GraphReader::import_layer(Region& region, const Topology::Entry& entry, Exprs inputs) const {
  const size_t first_new_id = region.graph().id_limit();
  region.builder().name = entry.element.attribute("name").value();
  for (Expr& input : inputs) {
    input = region.adopt(input);
  }
  Layer layer(region, entry.element, std::move(inputs), weights_);
  Exprs outputs = importer_of(entry.element)(layer);
  layer.require_all_read();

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
