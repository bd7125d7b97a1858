#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "decant/ir/graph.h"
#include "decant/ir/layout.h"

namespace decant {

struct Outline;

/// What the user says of one input. Without a name it means the model's input at its position.
struct InputOverride {
  /// An input; or a tensor, `node`, `node:output` or `input:node` at which to cut the model.
  std::string name;
  std::optional<Shape> shape;
  std::optional<ElementType> type;
  /// The elements, as text, of a constant that takes the input's place.
  std::optional<Strings> value;
};

struct InputDeclaration {
  std::string name;
  ValueType type;
  Strings aliases;
  Layout layout;
};

/// What every frontend is told beside the file.
struct ReadOptions {
  /// A list of all inputs also sets their order. An input that is not listed stays as it is.
  std::vector<InputOverride> inputs;
  /// Tensors, nodes or `node:output`s that take the place of the model's outputs.
  Strings outputs;
  /// The tags of the graph to read from a SavedModel.
  Strings tags;
  /// Which of a SavedModel's or a TFLite model's signatures to read.
  std::string signature;

  // Set by Decant's own callers.

  /// Shown the whole model before any of it is imported.
  std::function<void(const Outline&)> observe;
  /// The type that an inner tensor has in the uncut model, if that can be told.
  std::function<std::optional<ValueType>(const std::string& tensor)> infer_inner;
  /// The shape to declare an input with, in place of the one given. Called for the inputs in order.
  std::function<Shape(const InputDeclaration&, const InputOverride&)> choose_shape;
};

/// Adds the model's inputs to an empty graph, as the user's options change them, before any node
/// is inferred from the old shapes. The result is in the order of `declared`; a frozen input is a
/// constant. Element types stay the model's own. For a model that can be cut, see `Part`.
Values declare_inputs(Graph& graph, const std::vector<InputDeclaration>& declared,
                      const ReadOptions& options);

}  // namespace decant
