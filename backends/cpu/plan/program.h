// A compiled graph, before any input shape is known.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "decant/backends/plugin/view.h"
#include "decant/ir/op.h"

namespace decant::cpu {

class Planner;

using ValueId = int;
using ValueIds = std::vector<ValueId>;

// One node with concrete shapes, which its op has accepted. No output is empty.
struct Call {
  const Inference& known;  // the attributes, and the contents of inputs as far as they are known
  const Views& inputs;
  const std::vector<Ints>& output_dims;

  const Attributes& attrs() const { return known.attrs; }
  const Ints& dims() const { return output_dims[0]; }
};

// Plans one node with kernels, or declines, which leaves it to the reference implementation.
using Rule = std::function<std::optional<Views>(Planner&, const Call&)>;

// Plans several nodes that were fused, or one whose weights were packed. It checks the shapes.
using FusedPlan = std::function<Views(Planner&, const Views& inputs)>;

// The channels that images take up in a concatenation of images, which can then copy nothing.
struct Placement {
  ValueId whole;
  int64_t first_channel;
  int64_t all_channels;
};

struct Program;

struct Operation {
  std::string name;
  ValueIds inputs;
  ValueIds outputs;
  std::optional<Placement> placement;  // of the first output

  // Either this,
  FusedPlan fused;
  // or a node as it stands in the graph.
  const OpDef* op = nullptr;
  Attributes attrs;
  Rule rule;
  // The compiled bodies of an If or a Loop.
  std::map<const Graph*, std::shared_ptr<const Program>> bodies;
};

// Contents that are known before a run, in the forms that kernels and shape inference take.
struct Known {
  explicit Known(const Tensor& tensor) : tensor(tensor), type(ValueType::of(tensor)) {}

  Tensor tensor;
  ValueType type;
};

struct ProgramValue {
  std::shared_ptr<const Known> constant;
  // The index of the last operation that reads the value; past all of them for a result.
  size_t last_use = 0;
};

struct Program {
  std::vector<ProgramValue> values;
  std::vector<Operation> operations;
  ValueIds parameters;
  ValueIds results;
  std::shared_ptr<const void> weights;  // owns the memory that constants and operations point to
};

}  // namespace decant::cpu
