#pragma once

// What the readers of TensorFlow's and TFLite's files do alike at a model's boundary.

#include "decant/ir/algebra.h"
#include "decant/ir/outline.h"

namespace decant::tensorflow {

/// The position of the signature that is `wanted`; by default the one for serving or the only one.
size_t pick_signature(const Strings& offered, const std::string& wanted);

/// Adds a result for each of the part's outputs. `own_names` are those of the uncut model's.
void add_results(Graph& graph, const Outline& outline, const Part& part, const Strings& own_names,
                 const Exprs& values);

/// Fails with the gaps, if there are any, and with the outputs of the largest part that has none of
/// the `blocking` nodes.
void require_no_gaps(const UnsupportedOps::Gaps& gaps, const Outline& outline, const Part& part,
                     const std::vector<size_t>& blocking);

}  // namespace decant::tensorflow
