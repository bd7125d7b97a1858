#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decant/ir/graph.h"

namespace decant {

/// What the user says of one input. Without a name it means the model's input at its position.
struct InputOverride {
  std::string name;
  std::optional<Shape> shape;
};

/// What every frontend is told beside the file.
struct ReadOptions {
  /// Empty, or one entry for each of the model's inputs. Their order becomes the inputs' order.
  std::vector<InputOverride> inputs;
};

struct InputDeclaration {
  std::string name;
  ValueType type;
};

/// Adds the model's inputs to an empty graph, as the user's options change them, before any node
/// is inferred from the old shapes. The result is in the order of `declared`.
Values declare_inputs(Graph& graph, const std::vector<InputDeclaration>& declared,
                      const ReadOptions& options);

}  // namespace decant
