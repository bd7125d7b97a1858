#include "decant/frontends/openvino/reader.h"

#include <algorithm>
#include <filesystem>

#include "decant/frontends/openvino/graph_reader.h"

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

void describe_port(Node& port, const Strings& names, pugi::xml_node element) {
  port.name = names[0];
  port.aliases.assign(names.begin() + 1, names.end());
  port.metadata = read_marks(element);
}

/// A v10 model that computes in f16 takes and gives f32.
ElementType port_type(ElementType inner, bool is_v10) {
  return is_v10 && inner == ElementType::f16 ? ElementType::f32 : inner;
}

Exprs declare_parameters(Region& region, const GraphReader& reader, const ReadOptions& options,
                         bool is_v10) {
  const std::vector<const Topology::Entry*> layers = reader.parameters();
  const auto port_of = [](const Topology::Entry* layer) {
    return layer->element.child("output").child("port");
  };
  const auto names_of = [&](const Topology::Entry* layer) {
    return ordered_names(parse_names(port_of(layer).attribute("names").value()),
                         layer->element.attribute("name").value(), is_v10);
  };
  std::vector<InputDeclaration> declared;
  for (const Topology::Entry* layer : layers) {
    const ValueType inner = GraphReader::declared_type(*layer);
    declared.push_back({names_of(layer)[0], {port_type(inner.element, is_v10), inner.shape}});
  }
  Exprs inputs;
  for (Value* input : declare_inputs(region.graph(), declared, options)) {
    const Topology::Entry* layer = layers[inputs.size()];
    describe_port(*input->producer(), names_of(layer), port_of(layer));
    inputs.push_back(cast({region, input}, GraphReader::declared_type(*layer).element));
  }
  return inputs;
}

Strings output_names(const Topology& topology, const Topology::Entry& result, bool is_v10) {
  const auto [layer, output] = result.inputs[0];
  const pugi::xml_node producer = topology.layers[layer].element;
  const pugi::xml_node ports = producer.child("output");
  std::string layer_name = producer.attribute("name").value();
  if (ports.first_child() != ports.last_child()) layer_name += concat(".{}", output);

  const Strings on_tensor = parse_names(nth_port(ports, output).attribute("names").value());
  const Strings on_result = parse_names(result.element.attribute("output_names").value());
  return ordered_names(on_result.empty() ? on_tensor : on_result, layer_name, is_v10);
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
  require(version == 10 || version == 11,
          "this is IR version {}, and Decant reads versions 10 and 11; convert the model's source",
          version);
  require(!net.child("pre-process"),
          "the legacy <pre-process> block is not supported; convert the model's source");
  return net;
}

}  // namespace

Graph read_model(const std::string& xml_path, const ReadOptions& options) {
  pugi::xml_document document;
  const pugi::xml_node net = parse_net(document, xml_path);
  check_supported(net);

  const std::string bin_path = std::filesystem::path(xml_path).replace_extension(".bin");
  Region region;
  Graph& graph = region.graph();
  graph.name = net.attribute("name").value();
  graph.source_files = {xml_path, bin_path};
  read_model_metadata(net.child("rt_info"), "", graph.metadata);

  Weights weights(bin_path);
  const GraphReader reader(net, weights);
  const bool is_v10 = integer_attribute(net, "version") == 10;
  const Exprs values = reader.import(region, declare_parameters(region, reader, options, is_v10));
  require(!values.empty(), "the model has no Result layer");
  auto value = values.begin();
  for (const Topology::Entry* layer : reader.results()) {
    const Expr inner = *value++;
    describe_port(*graph.add_result("", cast(inner, port_type(inner.type(), is_v10)).value()),
                  output_names(reader.topology(), *layer, is_v10),
                  layer->element.child("input").child("port"));
  }
  return std::move(graph);
}

}  // namespace decant::openvino
