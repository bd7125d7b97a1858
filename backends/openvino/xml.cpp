#include "decant/backends/openvino/xml.h"

#include <algorithm>

#include "decant/backends/openvino/elements.h"
#include "decant/backends/openvino/lowering.h"
#include "decant/backends/openvino/port_maps.h"
#include "decant/ir/extension.h"
#include "decant/ir/layout.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/strings.h"
#include "decant/ir/unique_names.h"
#include "decant/passes/compress.h"

namespace decant::openvino {
namespace {

std::string name_list(const Strings& names) {
  std::string list;
  for (const std::string& name : names) {
    if (!list.empty()) list += ',';
    for (const char letter : name) {
      if (letter == ',') list += '\\';
      list += letter;
    }
  }
  return list;
}

Strings port_names(const Node& port) {
  Strings names = port.aliases;
  if (!port.name.empty()) names.push_back(port.name);
  return names;
}

/// The Result or the Parameter whose names and layout a tensor carries in IR, or null.
const Node* port_owning(const Value* value) {
  const auto is_result = [](const Use& use) { return use.node->is(ops::Result); };
  const auto result = std::ranges::find_if(value->uses(), is_result);
  if (result != value->uses().end()) return result->node;
  return value->producer()->is(ops::Parameter) ? value->producer() : nullptr;
}

/// Unless told not to, OpenVINO multiplies by the reciprocal, whose last bit can tip a rounding.
bool must_stay_a_division(const Node& node) {
  const auto rounds = [](const Node* user) {
    return user->is(ops::Round) || user->is(ops::Floor) || user->is(ops::Ceiling);
  };
  if (!node.is(ops::Divide) || !is_float(node.output()->element())) return false;
  return std::ranges::any_of(node.output()->uses(), rounds, &Use::node);
}

void write_mark(Element owner, const std::string& name, const std::string& value = {}) {
  const Element mark = child(owner, "rt_info").append_child("attribute");
  put(mark, "name", name);
  put(mark, "version", 0);
  if (!value.empty()) put(mark, name, value);
}

/// Writes the `layers` and `edges` of one graph or body.
class GraphWriter {
 public:
  GraphWriter(const Graph& graph, const WeightsFile& weights)
      : graph_(graph), weights_(weights), ids_(graph.id_limit()), layer_names_(layer_names(graph)) {
    order_.assign(graph.parameters().begin(), graph.parameters().end());
    for (const Node& node : graph.nodes()) {
      if (!node.is(ops::Parameter) && !node.is(ops::Result)) order_.push_back(&node);
    }
    order_.insert(order_.end(), graph.results().begin(), graph.results().end());
    for (size_t id = 0; id < order_.size(); ++id) {
      ids_[order_[id]->id()] = id;
    }
    for (const auto* ports : {&graph.parameters(), &graph.results()}) {
      for (const Node* port : *ports) {
        for (const std::string& name : port_names(*port)) {
          tensor_names_.reserve(name);
        }
      }
    }
  }

  BodyIds write(Element parent) {
    Element layers = parent.append_child("layers");
    Element edges = parent.append_child("edges");
    for (const Node* node : order_) {
      with_context([&] { write_layer(layers.append_child("layer"), *node); }, "{}", *node);
      for (size_t input = 0; input < node->inputs().size(); ++input) {
        write_edge(edges.append_child("edge"), *node, input);
      }
    }
    const int64_t count = std::ssize(order_);
    return {iota(0, std::ssize(graph_.parameters())),
            iota(count - std::ssize(graph_.results()), count)};
  }

 private:
  void write_layer(Element layer, const Node& node) {
    const int opset = opset_for(node);
    put(layer, "id", ids_[node.id()]);
    put(layer, "name", layer_names_[node.id()]);
    put(layer, "type", std::string(node.op().ir_name));
    put(layer, "version", is_extension(node.op()) ? "extension" : concat("opset{}", opset));
    if (node.is(ops::Result) && !node.name.empty()) {
      put(layer, "output_names", name_list(port_names(node)));
    }
    if (!has_body(node.attrs())) write_data(layer, node, opset);

    int64_t port_id = 0;
    for (const Value* input : node.inputs()) {
      write_port(child(layer, "input"), port_id++, input);
    }
    for (const Value* output : node.outputs()) {
      const Element port = write_port(child(layer, "output"), port_id++, output);
      const Strings names = names_of(output);
      if (!names.empty()) put(port, "names", name_list(names));
      const Node* owner = port_owning(output);
      const Layout layout = owner ? layout_of(*owner) : Layout();
      if (!layout.empty()) write_mark(port, "layout", to_string(layout));
    }
    write_metadata(layer, node.metadata);
    if (must_stay_a_division(node)) write_mark(layer, "nonconvertable_divide");
    if (!has_body(node.attrs())) return;
    write_bodies(layer, node, [&](Element element, const Graph& body) {
      return GraphWriter(body, weights_).write(element);
    });
  }

  void write_data(Element layer, const Node& node, int opset) const {
    if (node.is(ops::Const)) {
      const Element data = layer.append_child("data");
      const WeightsFile::Range range = weights_.range_of(node);
      put(data, "element_type", to_string(node.output()->element()));
      put(data, "shape", AttrSpec(attr::shape).print(node.output()->shape()));
      put(data, "offset", range.offset);
      put(data, "size", range.size);
      return;
    }
    for (const AttrSpec& spec : node.op().backend_attrs) {
      if (spec.first_opset > opset) continue;
      put(child(layer, "data"), spec.ir_name, spec.print(node.attrs().at(spec.name)));
    }
  }

  static Element write_port(Element ports, int64_t id, const Value* value) {
    Element port = ports.append_child("port");
    put(port, "id", id);
    put(port, "precision", precision_of(value->element()));
    if (!value->shape().has_rank()) return port;
    for (const Dim& dim : value->shape().dims()) {
      const long long size = dim.is_static() ? dim.value() : -1;
      port.append_child("dim").text().set(size);
    }
    return port;
  }

  static void write_metadata(Element layer, const Metadata& metadata) {
    for (const auto& [key, value] : metadata) {
      if (key == decompression_mark) {
        write_mark(layer, key);
      } else if (key != "layout") {
        const Element entry = child(layer, "rt_info").append_child("user_data");
        put(entry, "name", key);
        put(entry, "value", value);
      }
    }
  }

  /// OpenVINO calls a port by any one of its tensor's names, so it gets no others.
  Strings names_of(const Value* value) {
    if (const Node* port = port_owning(value)) return port_names(*port);
    Strings names;
    for (const std::string& name : value->names) {
      // A backslash would escape the comma after it.
      if (!name.ends_with('\\') && tensor_names_.reserve(name)) names.push_back(name);
    }
    return names;
  }

  void write_edge(Element edge, const Node& node, size_t input) const {
    const Value* value = node.input(input);
    put(edge, "from-layer", ids_[value->producer()->id()]);
    put(edge, "from-port", value->producer()->inputs().size() + value->index());
    put(edge, "to-layer", ids_[node.id()]);
    put(edge, "to-port", input);
  }

  const Graph& graph_;
  const WeightsFile& weights_;
  std::vector<const Node*> order_;
  std::vector<int64_t> ids_;  ///< By node id.
  Strings layer_names_;       ///< By node id.
  UniqueNames tensor_names_;
};

/// A key with slashes is a path through nested maps.
void write_model_metadata(Element net, const Metadata& metadata) {
  for (const auto& [key, value] : metadata) {
    Element entry = child(net, "rt_info");
    for (const std::string_view part : split(key, '/')) {
      const std::string name(part);
      const Element parent = entry;
      entry = parent.find_child_by_attribute("info", "name", name.c_str());
      if (entry) continue;
      entry = Element(parent).append_child("info");
      put(entry, "name", name);
    }
    if (!entry.attribute("value")) put(entry, "value", value);
  }
}

/// Version 10 has no notes, and no size may be dynamic. Its readers infer the sizes anew.
void strip_to_v10(Element element) {
  element.remove_child("rt_info");
  element.remove_attribute("output_names");
  if (std::string_view(element.name()) == "dim" && element.text().as_llong() < 0)
    element.text() = 1;
  for (const Element inner : element.children()) {
    strip_to_v10(inner);
  }
}

}  // namespace

std::string xml_text(const Graph& graph, const WeightsFile& weights, int version) {
  pugi::xml_document document;
  const Element net = document.append_child("net");
  put(net, "name", graph.name);
  put(net, "version", version);
  GraphWriter(graph, weights).write(net);
  write_model_metadata(net, graph.metadata);
  if (version == 10) strip_to_v10(net);
  return text_of(document);
}

}  // namespace decant::openvino
