#pragma once

#include <functional>
#include <vector>

#include "decant/ir/builder.h"

namespace decant {

/// Replaces a pattern that ends in one node. `apply` matches, checks, and builds in front of that
/// node. It returns one value per output (null for an unused one), or nothing to decline.
struct Rule {
  /// For an op with one output: null declines.
  Rule(const OpDef& root, Value* (*apply)(Builder&, Node&));
  /// A null `root` offers the rule every node.
  Rule(const OpDef* root, std::function<Values(Builder&, Node&)> apply)
      : root(root), apply(std::move(apply)) {}

  const OpDef* root;
  std::function<Values(Builder&, Node&)> apply;
};

/// Applies the rules until none fires, and tells whether any did. The driver moves names, infers
/// types that may have improved, and removes what a rewrite leaves unused. It does not enter
/// bodies.
bool rewrite(Graph& graph, const std::vector<Rule>& rules);

/// Removes the nodes that no output depends on. Inputs stay.
bool remove_dead_nodes(Graph& graph);

/// Replaces each body that a node of `graph` holds by a copy that `change` has worked on.
void change_bodies(Graph& graph, const std::function<void(Graph&)>& change);

}  // namespace decant
