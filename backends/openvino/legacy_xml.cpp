#include <algorithm>

#include "decant/backends/openvino/elements.h"
#include "decant/backends/openvino/legacy.h"
#include "decant/ir/ops/io.h"

namespace decant::openvino {
namespace {

/// The inputs first, and the layers of the outputs last: their order is that of the ports.
std::vector<const Node*> layers_in_order(const Graph& graph) {
  std::vector<const Node*> last;
  for (const Node* result : graph.results()) {
    last.push_back(result->input(0)->producer());
  }
  std::vector<const Node*> layers(graph.parameters().begin(), graph.parameters().end());
  for (const Node& node : graph.nodes()) {
    if (node.is(legacy_layer()) && std::ranges::count(last, &node) == 0) layers.push_back(&node);
  }
  layers.insert(layers.end(), last.begin(), last.end());
  return layers;
}

std::span<Value* const> data_inputs(const Node& node) {
  const size_t blobs = node.is(ops::Parameter) ? 0 : node[layer::blobs].size();
  return std::span(node.inputs()).first(node.inputs().size() - blobs);
}

Element write_port(Element ports, int64_t id, const Value* value) {
  Element port = ports.append_child("port");
  put(port, "id", id);
  for (const int64_t size : value->shape().to_ints()) {
    port.append_child("dim").text().set(static_cast<long long>(size));
  }
  return port;
}

void write_layer(Element element, const Node& node, const WeightsFile& weights, bool as_halves) {
  const bool is_input = node.is(ops::Parameter);
  const ElementType type = node.output()->element();
  const std::string precision = precision_of(as_halves && is_float(type) ? ElementType::f16 : type);
  put(element, "type", is_input ? "Input" : node[layer::type]);
  put(element, "precision", precision);
  for (size_t i = 0; !is_input && i < node[layer::data].size(); i += 2) {
    put(child(element, "data"), node[layer::data][i], node[layer::data][i + 1]);
  }
  int64_t port = 0;
  for (const Value* input : data_inputs(node)) {
    write_port(child(element, "input"), port++, input);
  }
  put(write_port(child(element, "output"), port, node.output()), "precision", precision);
  for (size_t i = port; i < node.inputs().size(); ++i) {
    const Element blob = child(element, "blobs").append_child(node[layer::blobs][i - port].c_str());
    const WeightsFile::Range range = weights.range_of(*node.input(i)->producer());
    put(blob, "offset", range.offset);
    put(blob, "size", range.size);
    put(blob, "precision", precision_of(node.input(i)->element()));
  }
}

}  // namespace

std::string legacy_xml_text(const Graph& graph, const WeightsFile& weights, bool as_halves) {
  pugi::xml_document document;
  Element net = document.append_child("net");
  put(net, "name", graph.name);
  put(net, "version", 7);
  Element layers = net.append_child("layers");
  Element edges = net.append_child("edges");

  const Strings names = layer_names(graph);
  std::vector<int64_t> ids(graph.id_limit());
  int64_t next_id = 0;
  for (const Node* node : layers_in_order(graph)) {
    const Element element = layers.append_child("layer");
    put(element, "id", ids[node->id()] = next_id++);
    put(element, "name", names[node->id()]);
    with_context([&] { write_layer(element, *node, weights, as_halves); }, "{}", *node);
    int64_t port = 0;
    for (const Value* input : data_inputs(*node)) {
      const Element edge = edges.append_child("edge");
      put(edge, "from-layer", ids[input->producer()->id()]);
      put(edge, "from-port", data_inputs(*input->producer()).size());
      put(edge, "to-layer", ids[node->id()]);
      put(edge, "to-port", port++);
    }
  }
  return text_of(document);
}

}  // namespace decant::openvino
