#include "decant/frontends/tensorflow/reader.h"

#include <algorithm>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/interface.h"
#include "decant/frontends/tensorflow/scope.h"
#include "decant/frontends/tensorflow/support.h"
#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/strings.h"

namespace decant::tensorflow {
namespace {

/// A model's inputs and then its outputs, by their own names and by those of their tensors.
struct Ports {
  Strings names;
  Strings tensors;
  size_t input_count = 0;

  void add(const std::string& name, const std::string& tensor) {
    names.push_back(name);
    tensors.push_back(tensor);
  }
};

/// The ports are in the order of their names, as TensorFlow flattens a dictionary.
Ports signature_ports(const proto::MetaGraph& model, const std::string& wanted) {
  std::map<std::string, const proto::Signature*> signatures;
  for (const proto::MetaGraph::NamedSignature& entry : model.signature_def()) {
    if (!entry.key().starts_with("__saved_model")) signatures[entry.key()] = &entry.value();
  }
  Strings offered;
  for (const auto& [name, signature] : signatures) {
    offered.push_back(name);
  }
  const proto::Signature& signature = *signatures[offered[pick_signature(offered, wanted)]];
  Ports ports{.input_count = static_cast<size_t>(signature.inputs_size())};
  for (const auto* side : {&signature.inputs(), &signature.outputs()}) {
    std::map<std::string, std::string> tensors;
    for (const proto::Signature::Port& port : *side) {
      require(!port.value().name().empty(), "'{}' is sparse or ragged, which is not supported",
              port.key());
      tensors[port.key()] = port.value().name();
    }
    for (const auto& [name, tensor] : tensors) {
      ports.add(name, tensor);
    }
  }
  return ports;
}

bool gives_result(const std::string& op) {
  constexpr std::string_view others[] = {"Assert",      "Const",   "NoOp",
                                         "Placeholder", "PrintV2", "SaveV2"};
  return std::ranges::count(others, op) == 0 && !op.starts_with("Assign");
}

/// Every placeholder, and every result that nothing reads.
Ports frozen_ports(const proto::Graph& graph) {
  Ports ports;
  std::set<std::string_view> read;
  for (const proto::Node& node : graph.node()) {
    for (std::string_view input : node.input()) {
      input.remove_prefix(input.starts_with('^') ? 1 : 0);
      read.insert(input.substr(0, input.find(':')));
    }
    // Freezing leaves a placeholder behind for each value of the control flow that it lowers.
    if (node.op() == "Placeholder" && !node.name().starts_with("unused_control_flow_input")) {
      ports.add(node.name(), node.name());
    }
  }
  ports.input_count = ports.names.size();
  for (const proto::Node& node : graph.node()) {
    if (read.contains(node.name()) || !gives_result(node.op())) continue;
    ports.add(node.name(), node.name());
    for (size_t port = 1; port < split(output_names(node.op()), ' ').size(); ++port) {
      ports.add(concat("{}:{}", node.name(), port), concat("{}:{}", node.name(), port));
    }
  }
  return ports;
}

ValueType declared_type(const Vertex& input) {
  const auto read = [&] {
    const proto::Value* shape = find_attribute(*input.source, "shape");
    return ValueType{type_of(attribute(*input.source, "dtype").type()),
                     shape ? shape_of(shape->shape()) : Shape::unranked()};
  };
  return with_context(read, "input '{}'", input.name);
}

/// A network as an Outline, whose tensors are `edges`.
struct OutlinedNetwork {
  OutlinedNetwork(const Network& network, const Ports& ports) {
    for (size_t i = 0; i < ports.names.size(); ++i) {
      const Edge edge = network.results()[i];
      const size_t port = tensor(edge);
      Strings& names = outline.tensors[port];
      if (std::ranges::count(names, ports.names[i]) == 0)
        names.insert(names.end() - 1, ports.names[i]);
      if (i >= ports.input_count) outline.outputs.push_back(port);
      if (i < ports.input_count) outline.inputs.push_back({port, declared_type(*edge.vertex)});
    }
    for (const Vertex& vertex : network.vertices()) {
      Outline::Operation& node =
          outline.nodes.emplace_back(Outline::Operation{vertex.name, std::string(vertex.op)});
      for (const Edge& input : vertex.inputs) {
        node.inputs.push_back(tensor(input));
      }
    }
    auto node = outline.nodes.begin();
    for (const Vertex& vertex : network.vertices()) {
      list_outputs(vertex, *node++);
    }
  }

  size_t tensor(const Edge& edge) {
    const auto [entry, is_new] = positions.try_emplace(edge, edges.size());
    if (is_new) {
      edges.push_back(edge);
      outline.tensors.push_back({to_string(edge)});
    }
    return entry->second;
  }

  void list_outputs(const Vertex& vertex, Outline::Operation& node) {
    if (std::ranges::count(outline.inputs, tensor({&vertex, 0}), &Outline::Input::tensor) > 0)
      return;
    const size_t last = std::prev(positions.upper_bound({&vertex, SIZE_MAX}))->first.port;
    for (size_t port = 0; port <= last; ++port) {
      node.outputs.push_back(tensor({&vertex, port}));
    }
  }

  Outline outline;
  Edges edges;
  std::map<Edge, size_t> positions;
};

}  // namespace

Graph read_model(const std::string& path, const ReadOptions& options) {
  Model model(path, options.tags);
  const proto::Graph& source = model.contents().graph_def();
  const bool is_frozen = !model.contents().has_meta_info_def();
  require(!is_frozen || options.signature.empty(),
          "this is a frozen graph, which has no signatures");
  const Ports ports =
      is_frozen ? frozen_ports(source) : signature_ports(model.contents(), options.signature);
  Network network(source, ports.tensors, model.library());
  const OutlinedNetwork outlined(network, ports);
  const Outline& outline = outlined.outline;

  Region region;
  const Part part(outline, options, region.graph());
  require_supported(model, network, outline, part);

  Scope scope(model, network, region);
  for (size_t tensor = 0; tensor < outline.tensors.size(); ++tensor) {
    if (Value* input = part.input_for(tensor)) scope.bind(outlined.edges[tensor], {region, input});
  }
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    for (size_t i = 0; i < outline.nodes[node].inputs.size(); ++i) {
      if (Value* input = part.input_at(node, i))
        scope.bind(network.detach(node, i), {region, input});
    }
  }
  Exprs outputs;
  for (const Part::Output& output : part.outputs()) {
    outputs.push_back(scope.value(outlined.edges[output.tensor]));
  }
  const Strings output_names(ports.names.begin() + ports.input_count, ports.names.end());
  add_results(region.graph(), outline, part, output_names, outputs);
  region.graph().source_files = model.files();
  return std::move(region.graph());
}

Strings supported_ops() {
  std::set<std::string_view> ops{"PartitionedCall", "StatefulPartitionedCall"};
  for (const auto& some : {imported_ops(), Scope::own_ops()}) {
    ops.insert(some.begin(), some.end());
  }
  return {ops.begin(), ops.end()};
}

}  // namespace decant::tensorflow
