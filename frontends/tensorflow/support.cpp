#include "decant/frontends/tensorflow/support.h"

#include <algorithm>

#include "decant/frontends/tensorflow/importers.h"
#include "decant/frontends/tensorflow/interface.h"
#include "decant/frontends/tensorflow/loops.h"
#include "decant/frontends/tensorflow/scope.h"

namespace decant::tensorflow {
namespace {

using Vertices = std::vector<const Vertex*>;

/// What runs only for its effect is left out, as checks and logging can be. A write cannot.
bool writes_state(std::string_view op) {
  return op.starts_with("Assign") || op.starts_with("ResourceScatter") ||
         op.starts_with("ResourceApply") || op == "ResourceStridedSliceAssign" ||
         op.starts_with("LookupTableInsert") || op.starts_with("LookupTableRemove");
}

Strings functions_of(const Vertex& vertex) {
  Strings names;
  if (vertex.op == "IdentityN" || !vertex.source) return names;
  for (const proto::Node::Attribute& entry : vertex.source->attr()) {
    if (entry.value().has_func()) names.push_back(entry.value().func().name());
    for (const proto::Value::FunctionName& branch : entry.value().list().func()) {
      names.push_back(branch.name());
    }
  }
  return names;
}

/// These vertices and all that they read.
std::set<const Vertex*> upstream(Vertices open, bool follows_controls) {
  std::set<const Vertex*> reached;
  while (!open.empty()) {
    const Vertex* vertex = open.back();
    open.pop_back();
    if (!reached.insert(vertex).second) continue;
    for (const Edge& input : vertex->inputs) {
      open.push_back(input.vertex);
    }
    if (follows_controls) std::ranges::copy(vertex->controls, std::back_inserter(open));
  }
  return reached;
}

class Survey {
 public:
  explicit Survey(Model& model) : model_(model) {}

  /// Notes the gaps in a vertex and its functions, and tells whether it has none.
  bool visit(const Vertex& vertex, bool is_needed) {
    const bool is_known = has_importer(vertex.op) || std::ranges::count(own_ops_, vertex.op) > 0;
    if (is_needed ? !is_known : writes_state(vertex.op)) {
      ++gaps.try_emplace(std::string(vertex.op), UnsupportedOps::Gap{vertex.name})
            .first->second.count;
      return false;
    }
    bool is_supported = true;
    for (const std::string& function : functions_of(vertex)) {
      is_supported &= visit(function, is_needed);
    }
    return is_supported;
  }

  UnsupportedOps::Gaps gaps;

 private:
  bool visit(const std::string& function, bool is_needed) {
    const auto [verdict, is_new] = verdicts_.try_emplace({function, is_needed}, true);
    if (!is_new) return verdict->second;
    const Nesting level(model_.nesting);
    const Network& network = model_.function(function);
    Vertices results;
    for (const Edge& result : is_needed ? network.results() : Edges{}) {
      results.push_back(result.vertex);
    }
    const std::set<const Vertex*> needed = upstream(results, false);
    for (const Vertex& vertex : network.vertices()) {
      verdict->second &= visit(vertex, needed.contains(&vertex));
    }
    return verdict->second;
  }

  Model& model_;
  std::vector<std::string_view> own_ops_ = Scope::own_ops();
  std::map<std::pair<std::string, bool>, bool> verdicts_;
};

}  // namespace

void require_supported(Model& model, const Network& network, const Outline& outline,
                       const Part& part) {
  Vertices controls;
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    if (part.needs(node))
      std::ranges::copy(network.vertices()[node].controls, std::back_inserter(controls));
  }
  const std::set<const Vertex*> run_before = upstream(controls, true);

  Survey survey(model);
  std::vector<size_t> blocking;
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    const Vertex& vertex = network.vertices()[node];
    if (!part.needs(node) && !run_before.contains(&vertex)) continue;
    // A model cannot end inside a branch or a loop.
    const bool opens_scope = vertex.op == "Enter" || vertex.op == "Switch";
    if (!survey.visit(vertex, part.needs(node)) || opens_scope) blocking.push_back(node);
  }
  require_no_gaps(survey.gaps, outline, part, blocking);
}

}  // namespace decant::tensorflow
