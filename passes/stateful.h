#pragma once

#include "decant/ir/graph.h"

// Turning what a program would carry from one inference to the next into a model's own variables.

namespace decant {

/// Replaces an input, and the output that is fed back to it, by a variable that starts as zeros.
/// Its id is the two names joined, as in OpenVINO.
void make_stateful(Graph& graph, Node* parameter, Node* result);

/// Makes each recurrent layer and each loop go on from the state in which it last ended. That state
/// starts as zeros or, without `from_zeros`, as what the model gives the layer.
void keep_recurrent_states(Graph& graph, bool from_zeros);

}  // namespace decant
