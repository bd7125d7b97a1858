// ONNX asks for nodes in running order, but graph editors often leave them otherwise.

#include <algorithm>
#include <queue>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "decant/frontends/onnx/model.h"
#include "decant/ir/error.h"

namespace decant::onnx {
namespace {

using Names = std::vector<std::string_view>;

/// The names that a sub-graph takes from the graphs around it.
Names outer_names(const GraphDef& graph) {
  Names names(graph.outputs.begin(), graph.outputs.end());
  std::unordered_set<std::string_view> own;
  for (const PortDef& input : graph.inputs) {
    own.insert(input.name);
  }
  for (const auto& [name, constant] : graph.initializers) {
    own.insert(name);
  }
  for (const NodeDef& node : graph.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    std::ranges::copy(names_read_by(node), std::back_inserter(names));
  }
  std::erase_if(names, [&](std::string_view name) { return own.contains(name); });
  return names;
}

/// Pairs of a producer's position and a reader's.
using Edges = std::vector<std::pair<size_t, size_t>>;

Edges find_edges(const std::vector<NodeDef>& nodes) {
  std::unordered_map<std::string_view, size_t> producers(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      require(name.empty() || producers.emplace(name, i).second,
              "two outputs are named '{}'; each value needs a name of its own", name);
    }
  }
  Edges edges;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(nodes[i])) {
      const auto producer = producers.find(name);
      if (producer != producers.end()) edges.emplace_back(producer->second, i);
    }
  }
  return edges;
}

}  // namespace

Names names_read_by(const NodeDef& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const AttributeDef& attribute : node.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) {
      std::ranges::copy(outer_names(**subgraph), std::back_inserter(names));
    }
  }
  return names;
}

void sort_nodes(std::vector<NodeDef>& nodes) {
  const Edges edges = find_edges(nodes);
  if (std::ranges::all_of(edges, [](const auto& edge) { return edge.first < edge.second; })) return;

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  for (const auto& [producer, reader] : edges) {
    readers[producer].push_back(reader);
    ++awaited[reader];
  }
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<NodeDef> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    require(awaited[i] == 0, "node '{}' depends on a cycle of nodes", nodes[i].name);
  }
  nodes = std::move(sorted);
}

}  // namespace decant::onnx
