#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "decant/passes/rewrite.h"

namespace decant {

struct OptimizeOptions {
  /// The graph is about to run rather than to be written: compressed weights are expanded, and
  /// folding may hold large results in memory.
  bool for_execution = false;
  /// Told the name of each pass over the main graph, and the share of them that has run.
  std::function<void(std::string_view pass, double done)> before_pass;
};

/// A step that keeps a graph's results, up to the rounding of floating-point arithmetic.
struct Pass {
  std::string_view name;
  /// Tells whether it changed the graph.
  std::function<bool(Graph&)> run;
};

/// The passes of `optimize`, in order.
std::vector<Pass> standard_passes(const OptimizeOptions& options = {});

/// Runs the standard passes on a graph and its bodies, and verifies the result.
void optimize(Graph& graph, const OptimizeOptions& options = {});

// The parts of those passes.

/// Replaces what is known before the graph runs by constants, within limits on growth and memory.
Rule constant_folding(const OptimizeOptions& options);
/// Drop ops that do nothing, and merge neighbours that one op can stand for.
std::vector<Rule> simplifying_rules();
/// Recognize GELU, Swish, HSwish and LayerNorm that an exporter has spelled out.
std::vector<Rule> activation_rules();
Rule attention_rule();
/// Move BatchNorm and constant scales into the weights before them.
std::vector<Rule> scale_folding_rules();
/// Move the scales, the order of channels and, where no padding forbids it, the mean that an input
/// passes through into the convolution after them.
std::vector<Rule> input_folding_rules();
/// Moves a Transpose of compressed weights to the constants that they are stored as.
Rule stored_transposes_rule();
/// Cancels Transposes against each other across ops that work in any order of axes. The graph must
/// have been through `simplifying`, which also cleans up after each step.
bool sink_transposes(Graph& graph, const std::vector<Rule>& simplifying);
/// Merges nodes that compute the same thing.
bool merge_duplicates(Graph& graph);

}  // namespace decant
