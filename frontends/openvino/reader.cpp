#include "decant/frontends/openvino/reader.h"

#include <algorithm>
#include <filesystem>

#include "decant/frontends/openvino/graph_reader.h"
#include "decant/frontends/openvino/legacy.h"

namespace decant::openvino {
namespace {

/// Flattens nested maps into keys with slashes.
void read_model_metadata(pugi::xml_node map, const std::string& prefix, Metadata& metadata) {
  constexpr int max_depth = 16;
  if (std::ranges::count(prefix, '/') > max_depth) return;
  for (const pugi::xml_node entry : map.children()) {
    const bool is_named = std::string_view(entry.name()) == "info";
    const std::string key = prefix + (is_named ? entry.attribute("name").value() : entry.name());
    if (const pugi::xml_attribute value = entry.attribute("value")) {
      metadata.emplace_back(key, value.value());
    }
    read_model_metadata(entry, key + "/", metadata);
  }
}

/// A port's names, led by `own` if that is among them or there are none. Otherwise the first is
/// the one that OpenVINO shows: the first in alphabetical order. In v10, `own` is always a name.
Strings ordered_names(Strings names, const std::string& own, bool is_v10) {
  if (names.empty() || (is_v10 && std::ranges::count(names, own) == 0)) names.push_back(own);
  std::ranges::sort(names, {},
                    [&](const std::string& name) { return std::pair(name != own, name); });
  return names;
}

pugi::xml_node nth_port(pugi::xml_node ports, size_t position) {
  return *std::next(ports.children("port").begin(), static_cast<int64_t>(position));
}

/// A v10 model that computes in f16 takes and gives f32.
ElementType port_type(ElementType inner, bool is_v10) {
  return is_v10 && inner == ElementType::f16 ? ElementType::f32 : inner;
}

/// A tensor's names. Its layer lends it one if it has none, and in v10 always.
Strings tensor_names(const Topology::Entry& layer, size_t output, bool is_v10,
                     pugi::xml_node result = {}) {
  std::string layer_name = layer.element.attribute("name").value();
  if (layer.output_count > 1) layer_name += concat(".{}", output);
  Strings names = parse_names(result.attribute("output_names").value());
  if (names.empty() && output < layer.output_count) {
    names = parse_names(nth_port(layer.element.child("output"), output).attribute("names").value());
  }
  return ordered_names(names, layer_name, is_v10);
}

Layout layout_at(const Topology::Entry& layer, size_t output) {
  if (output >= layer.output_count) return {};
  const pugi::xml_node marks = nth_port(layer.element.child("output"), output).child("rt_info");
  return Layout(marks.find_child_by_attribute("name", "layout").attribute("layout").value());
}

std::string variable_of(const Topology::Entry& layer) {
  return layer.element.child("data").attribute("variable_id").value();
}

Outline outline_of(const Topology& topology, bool is_v10) {
  Outline outline;
  outline.tensors.resize(topology.tensor_count);
  outline.nodes.resize(topology.layers.size());
  std::multimap<std::string, size_t> assigned;
  for (const Topology::Entry& layer : topology.layers) {
    if (layer.type == "assign") assigned.emplace(variable_of(layer), layer.first_tensor);
    if (layer.type == "result") outline.outputs.push_back(topology.tensor_of(layer.inputs[0]));
    if (layer.type != "parameter") continue;
    const ValueType inner = GraphReader::declared_type(layer);
    outline.tensors[layer.first_tensor] = tensor_names(layer, 0, is_v10);
    outline.inputs.push_back(
        {layer.first_tensor, {port_type(inner.element, is_v10), inner.shape}, layout_at(layer, 0)});
  }
  for (const size_t position : topology.order) {
    const Topology::Entry& layer = topology.layers[position];
    if (layer.type == "parameter" || layer.type == "result") continue;
    Outline::Operation& node = outline.nodes[position];
    node = {layer.element.attribute("name").value(), layer.element.attribute("type").value()};
    for (const Topology::Source& source : layer.inputs) {
      node.inputs.push_back(topology.tensor_of(source));
    }
    for (size_t i = 0; i < std::max<size_t>(layer.output_count, 1); ++i) {
      node.outputs.push_back(layer.first_tensor + i);
      outline.tensors[node.outputs.back()] = tensor_names(layer, i, is_v10);
    }
    if (layer.type != "readvalue") continue;
    for (auto [assign, end] = assigned.equal_range(variable_of(layer)); assign != end; ++assign) {
      node.inputs.push_back(assign->second);
    }
  }
  return outline;
}

pugi::xml_node parse_net(pugi::xml_document& document, const std::string& path) {
  const std::string text = File::open(path)->read_text();
  const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
  require(parsed, "the XML is damaged or cut short at byte {}: {}; save or download it again",
          parsed.offset, parsed.description());
  const pugi::xml_node net = document.child("net");
  require(net, "this is not OpenVINO IR: its root element is <{}>, not <net>",
          document.document_element().name());
  const int64_t version = integer_attribute(net, "version");
  const bool is_legacy = version >= 2 && version <= 7;
  require(is_legacy || version == 10 || version == 11,
          "this is IR version {}, and Decant reads 2 to 7, 10 and 11; convert the model's source",
          version);
  if (is_legacy) modernize_frame(net);
  require(!net.child("pre-process"),
          "the legacy <pre-process> block is not supported; convert the model's source");
  return net;
}

}  // namespace

Graph read_model(const std::string& xml_path, const ReadOptions& options) {
  pugi::xml_document document;
  const pugi::xml_node net = parse_net(document, xml_path);

  const std::string bin_path = std::filesystem::path(xml_path).replace_extension(".bin");
  Region region;
  Graph& graph = region.graph();
  graph.name = net.attribute("name").value();
  graph.source_files = {xml_path, bin_path};
  read_model_metadata(net.child("rt_info"), "", graph.metadata);

  Weights weights(bin_path);
  const GraphReader reader(net, weights);
  const bool is_v10 = integer_attribute(net, "version") == 10;
  const Outline outline = outline_of(reader.topology(), is_v10);
  require(!outline.outputs.empty(), "the model has no Result layer");
  const Part part(outline, options, graph);
  reader.check_supported(part);

  const Exprs values = reader.import(region, part);
  const std::vector<const Topology::Entry*> own_results = reader.results();
  for (size_t i = 0; i < values.size(); ++i) {
    Node* result =
        graph.add_result("", cast(values[i], port_type(values[i].type(), is_v10)).value());
    const auto& [tensor, given_name] = part.outputs()[i];
    Strings names = outline.tensors[tensor];
    if (given_name.empty()) {
      const Topology::Entry& layer = *own_results[i];
      const Topology::Entry& producer = reader.topology().layers[layer.inputs[0].layer];
      names = tensor_names(producer, layer.inputs[0].output, is_v10, layer.element);
      set_layout(*result, layout_at(producer, layer.inputs[0].output));
    } else if (std::ranges::count(names, given_name) == 0) {
      names.push_back(given_name);
    }
    result->name = names[0];
    result->aliases.assign(names.begin() + 1, names.end());
  }
  return std::move(graph);
}

}  // namespace decant::openvino
