#include "decant/frontends/tensorflow/network.h"

#include <algorithm>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/tensors.h"
#include "decant/ir/strings.h"

namespace decant::tensorflow {
namespace {

constexpr int max_call_depth = 100;
constexpr size_t max_vertices = 2'000'000;
constexpr uint64_t max_port = 1 << 16;

/// In a function, a port is one of the op's named outputs and an index within that.
size_t port_of(std::string_view op, const std::vector<std::string_view>& parts) {
  if (parts.size() < 2) return 0;
  uint64_t port = parse_unsigned(parts.back());
  if (parts.size() > 2) {
    const std::vector<std::string_view> outputs = split(output_names(op), ' ');
    port += std::ranges::find(outputs, parts[1]) - outputs.begin();
  }
  require(port < max_port, "there is no output {}", port);
  return port;
}

}  // namespace

const Vertex* Vertex::loop_condition() const {
  const bool ends_loop = op == "Switch" && inputs.size() == 2 && inputs[1].vertex->op == "LoopCond";
  return ends_loop ? inputs[1].vertex : nullptr;
}

std::string to_string(const Edge& edge) { return concat("{}:{}", edge.vertex->name, edge.port); }

std::string to_string(const Vertex& vertex) {
  return concat("node '{}' ({})", vertex.name, vertex.op);
}

Edge origin_of(Edge edge) {
  // The bound only ends a cycle.
  for (size_t step = 0; step < max_vertices; ++step) {
    const Vertex& vertex = *edge.vertex;
    if (!vertex.op.starts_with("Identity") || edge.port >= vertex.inputs.size()) break;
    edge = vertex.inputs[edge.port];
  }
  return edge;
}

Library library_of(const proto::Graph& graph) {
  Library library;
  for (const proto::Function& function : graph.library().function()) {
    library.emplace(function.signature().name(), &function);
  }
  return library;
}

const proto::Function& find_function(const Library& library, std::string_view name) {
  const auto found = library.find(name);
  require(found != library.end(), "the file has no function '{}'", name);
  return *found->second;
}

Network::Network(const proto::Graph& graph, const Strings& roots, const Library& library)
    : library_(library) {
  Frame& frame = add_frame(graph.node(), 0);
  for (const proto::Node& node : graph.node()) {
    require(names_.reserve(node.name()), "two nodes are named '{}'", node.name());
  }
  for (const std::string& root : roots) {
    results_.push_back(find(frame, root));
  }
  connect_all();
}

Network::Network(const proto::Function& function, const Library& library) : library_(library) {
  for (const proto::Function::Argument& argument : function.signature().input_arg()) {
    arguments_.push_back({&vertices_.emplace_back(Vertex{argument.name(), "Placeholder"}), 0});
  }
  results_ = call(function, arguments_, 1, effects_);
  connect_all();
}

Edge Network::detach(size_t vertex, size_t input) {
  Edge& edge = vertices_[vertex].inputs[input];
  return edge = {&vertices_.emplace_back(Vertex{edge.vertex->name, "Placeholder"}), 0};
}

Network::Frame& Network::add_frame(const google::protobuf::RepeatedPtrField<proto::Node>& nodes,
                                   int depth) {
  require(depth <= max_call_depth, "functions call themselves, or nest more than {} deep",
          max_call_depth);
  Frame& frame = frames_.emplace_back(Frame{.depth = depth});
  for (const proto::Node& node : nodes) {
    frame.nodes.emplace(node.name(), Frame::Entry{&node});
  }
  return frame;
}

Edges Network::call(const proto::Function& function, const Edges& arguments, int depth,
                    std::vector<const Vertex*>& effects) {
  const proto::Function::Signature& signature = function.signature();
  require(signature.input_arg_size() == std::ssize(arguments),
          "the function '{}' takes {} arguments, but is given {}", signature.name(),
          signature.input_arg_size(), arguments.size());
  Frame& frame = add_frame(function.node_def(), depth);
  for (size_t i = 0; i < arguments.size(); ++i) {
    frame.arguments.emplace(signature.input_arg(i).name(), arguments[i]);
  }
  for (const proto::Function::Source& effect : function.control_ret()) {
    effects.push_back(find(frame, effect.value()).vertex);
  }
  Edges results;
  for (const proto::Function::Argument& output : signature.output_arg()) {
    const auto source =
        std::ranges::find(function.ret(), output.name(), &proto::Function::Source::key);
    require(source != function.ret().end(), "the function '{}' does not set its output '{}'",
            signature.name(), output.name());
    results.push_back(find(frame, source->value()));
  }
  return results;
}

Edge Network::find(Frame& frame, std::string_view reference) {
  if (const auto argument = frame.arguments.find(reference); argument != frame.arguments.end()) {
    return argument->second;
  }
  const std::vector<std::string_view> parts = split(reference, ':');
  const auto found = frame.nodes.find(parts.empty() ? reference : parts[0]);
  require(found != frame.nodes.end(), "there is no tensor '{}'", reference);
  auto& [source, vertex] = found->second;
  if (!vertex) {
    require(vertices_.size() < max_vertices, "the model has more than {} nodes", max_vertices);
    const std::string name = frame.depth == 0 ? source->name() : names_.claim(source->name());
    vertex = &vertices_.emplace_back(Vertex{name, source->op(), source});
    unconnected_.emplace_back(&frame, vertex);
  }
  return {vertex, port_of(source->op(), parts)};
}

void Network::connect(Frame& frame, Vertex& vertex) {
  for (const std::string_view input : vertex.source->input()) {
    if (input.starts_with('^')) {
      vertex.controls.push_back(find(frame, input.substr(1)).vertex);
    } else {
      vertex.inputs.push_back(find(frame, input));
    }
  }
  const bool is_partitioned = vertex.op.ends_with("PartitionedCall");
  if (!is_partitioned && !library_.contains(vertex.op)) return;
  const proto::Function& function = find_function(
      library_, is_partitioned ? attribute(*vertex.source, "f").func().name() : vertex.op);
  vertex.inputs = call(function, vertex.inputs, frame.depth + 1, vertex.controls);
  vertex.op = "IdentityN";
}

void Network::connect_all() {
  while (!unconnected_.empty()) {
    const auto next = unconnected_.back();
    unconnected_.pop_back();
    with_context([&] { connect(*next.first, *next.second); }, "{}", *next.second);
  }
  frames_.clear();
}

}  // namespace decant::tensorflow
