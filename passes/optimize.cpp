#include "decant/passes/optimize.h"

namespace decant {
namespace {

Pass rule_pass(std::string_view name, std::vector<Rule> rules) {
  return {name, [rules = std::move(rules)](Graph& graph) { return rewrite(graph, rules); }};
}

void run_passes(Graph& graph, const std::vector<Pass>& passes, const OptimizeOptions& options) {
  change_bodies(graph, [&](Graph& body) { run_passes(body, passes, {}); });
  for (size_t i = 0; i < passes.size(); ++i) {
    if (options.before_pass) options.before_pass(passes[i].name, 1.0 * i / passes.size());
    passes[i].run(graph);
  }
}

}  // namespace

std::vector<Pass> standard_passes(const OptimizeOptions& options) {
  std::vector<Rule> simplifying = simplifying_rules();
  simplifying.push_back(constant_folding(options));
  std::vector<Rule> recognizing = activation_rules();
  recognizing.push_back(attention_rule());
  return {
      {"remove_dead_nodes", remove_dead_nodes},
      // Before folding expands the weights for a device.
      rule_pass("transpose_weights", {stored_transposes_rule()}),
      rule_pass("simplify", simplifying),
      {"merge_duplicates", merge_duplicates},
      // Before scales are folded, which would hide those that belong to a pattern.
      rule_pass("recognize", recognizing),
      {"sink_transposes", [=](Graph& graph) { return sink_transposes(graph, simplifying); }},
      rule_pass("fold_preprocessing", input_folding_rules()),
      rule_pass("fold_scales", scale_folding_rules()),
      rule_pass("simplify", simplifying),
      {"merge_duplicates", merge_duplicates},
  };
}

void optimize(Graph& graph, const OptimizeOptions& options) {
  run_passes(graph, standard_passes(options), options);
  verify(graph);
}

}  // namespace decant
