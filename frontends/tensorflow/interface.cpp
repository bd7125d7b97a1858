#include "decant/frontends/tensorflow/interface.h"

#include <algorithm>
#include <set>

namespace decant::tensorflow {
namespace {

/// The tensors that these lead to, with themselves.
std::vector<bool> downstream(const Outline& outline, std::vector<size_t> open) {
  std::vector<std::vector<size_t>> readers(outline.tensors.size());
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    for (const size_t tensor : outline.nodes[node].inputs) {
      if (tensor != Outline::none) readers[tensor].push_back(node);
    }
  }
  std::vector<bool> reached(outline.tensors.size());
  while (!open.empty()) {
    const size_t tensor = open.back();
    open.pop_back();
    if (tensor == Outline::none || reached[tensor]) continue;
    reached[tensor] = true;
    for (const size_t node : readers[tensor]) {
      std::ranges::copy(outline.nodes[node].outputs, std::back_inserter(open));
    }
  }
  return reached;
}

/// The last computed tensors that no blocking node leads to.
Strings outputs_before(const Outline& outline, const Part& part,
                       const std::vector<size_t>& blocking) {
  std::vector<size_t> sources;
  std::vector<size_t> barriers;
  for (size_t tensor = 0; tensor < outline.tensors.size(); ++tensor) {
    if (part.input_for(tensor)) sources.push_back(tensor);
  }
  for (const size_t node : blocking) {
    std::ranges::copy(outline.nodes[node].outputs, std::back_inserter(barriers));
  }
  const std::vector<bool> is_fed = downstream(outline, sources);
  const std::vector<bool> is_blocked = downstream(outline, barriers);

  std::set<size_t> ends;
  for (const Part::Output& output : part.outputs()) {
    ends.insert(output.tensor);
  }
  for (size_t node = 0; node < outline.nodes.size(); ++node) {
    const auto& [name, type, inputs, outputs] = outline.nodes[node];
    const auto blocked = [&](size_t tensor) {
      return tensor != Outline::none && is_blocked[tensor];
    };
    if (part.needs(node) && std::ranges::any_of(outputs, blocked))
      ends.insert(inputs.begin(), inputs.end());
  }
  Strings names;
  for (const size_t tensor : ends) {
    if (tensor != Outline::none && is_fed[tensor] && !is_blocked[tensor] &&
        !part.input_for(tensor)) {
      names.push_back(outline.tensors[tensor][0]);
    }
  }
  return names;
}

}  // namespace

size_t pick_signature(const Strings& offered, const std::string& wanted) {
  if (wanted.empty() && offered.size() == 1) return 0;
  const std::string name = wanted.empty() ? "serving_default" : wanted;
  const auto found = std::ranges::find(offered, name);
  require(!offered.empty(), "the model has no signatures; export it with one");
  require(found != offered.end(),
          "the model has no signature '{}'; choose with --signature among: {}", name,
          join(offered));
  return found - offered.begin();
}

void add_results(Graph& graph, const Outline& outline, const Part& part, const Strings& own_names,
                 const Exprs& values) {
  require(!values.empty(), "the model has no outputs");
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& [tensor, given_name] = part.outputs()[i];
    Node* result =
        graph.add_result(given_name.empty() ? own_names[i] : given_name, values[i].value());
    if (std::ranges::count(part.outputs(), tensor, &Part::Output::tensor) > 1) continue;
    if (part.input_for(tensor)) continue;
    result->aliases = outline.tensors[tensor];
    std::erase(result->aliases, result->name);
  }
}

void require_no_gaps(const UnsupportedOps::Gaps& gaps, const Outline& outline, const Part& part,
                     const std::vector<size_t>& blocking) {
  if (gaps.empty()) return;
  const Strings cut = outputs_before(outline, part, blocking);
  const std::string remedy = "export it with other ops";
  if (cut.empty()) throw UnsupportedOps(gaps, remedy);
  throw UnsupportedOps(gaps, concat("convert what comes before them with --output '{}', {}",
                                    join(cut, ","), remedy));
}

}  // namespace decant::tensorflow
