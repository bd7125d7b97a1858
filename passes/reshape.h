#pragma once

#include <vector>

#include "decant/ir/graph.h"

namespace decant {

/// The shape that an input was exported with, and the one that it should take.
struct ShapeChange {
  /// Whether an axis that the exporter has fixed gets another size.
  bool changes_fixed_axis(int64_t axis) const;
  bool changes_fixed_axes() const;

  Shape own;
  Shape wanted;
  int64_t batch_axis = 0;
};

/// Declares the inputs anew and infers all types again.
void set_input_shapes(Graph& graph, const std::vector<Shape>& shapes);

/// When to prove that each sample of a new batch gets what it would get alone.
enum class BatchProof { after_rewrites, everywhere };

/// Gives each input its wanted shape, after rewriting the constants in which the exporter has
/// recorded the old sizes:
/// - a Reshape's target, if it keeps a changed axis whole or merges it with others;
/// - the batch of 1 in a constant that is concatenated to the samples.
/// Fails, naming the node, where neither is provably right.
void reshape_inputs(Graph& graph, const std::vector<ShapeChange>& changes,
                    BatchProof proof = BatchProof::after_rewrites);

}  // namespace decant
