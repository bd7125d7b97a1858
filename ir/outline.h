#pragma once

// Cutting a model before it is imported, so that what is cut away need not be supported. A frontend
// describes its file as an Outline, and imports the Part that the user's options choose.

#include <map>
#include <unordered_map>

#include "decant/ir/read_options.h"

namespace decant {

/// How a source model's nodes connect. Tensors and nodes go by their positions in these lists.
struct Outline {
  /// In place of a tensor that is left out.
  static constexpr size_t none = SIZE_MAX;

  struct Operation {
    std::string name;
    std::string type;
    /// After the true inputs may come other tensors that the node cannot do without.
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };
  struct Input {
    size_t tensor;
    ValueType type;
    Layout layout;
  };

  /// The names of each tensor, of which the first is the one to show.
  std::vector<Strings> tensors;
  /// In any order.
  std::vector<Operation> nodes;
  std::vector<Input> inputs;
  std::vector<size_t> outputs;
  /// Listing just the model's own inputs, or just its own outputs, leaves their order as it is.
  bool keeps_port_order = false;
};

/// The nodes between the inputs and the outputs that the options ask for.
class Part {
 public:
  struct Output {
    size_t tensor;
    /// The user's name for it; empty for one of the model's own outputs, left as they are.
    std::string given_name;
  };

  /// Adds the part's inputs to an empty graph, by `declare_inputs`.
  Part(const Outline& outline, const ReadOptions& options, Graph& graph);

  bool needs(size_t node) const { return needed_[node]; }
  /// What stands for a tensor that is an input of the part; null for any other.
  Value* input_for(size_t tensor) const;
  /// What one input of one node reads instead of its tensor; null unless the cut runs right there.
  Value* input_at(size_t node, size_t input) const;
  const std::vector<Output>& outputs() const { return outputs_; }

 private:
  std::vector<bool> needed_;
  std::unordered_map<size_t, Value*> by_tensor_;
  std::map<std::pair<size_t, size_t>, Value*> by_edge_;
  std::vector<Output> outputs_;
};

/// The one refusal of all ops that a frontend cannot import.
class UnsupportedOps : public Error {
 public:
  struct Gap {
    std::string first_node;
    size_t count = 0;
  };
  /// By op.
  using Gaps = std::map<std::string, Gap>;

  /// `remedy` is the format's own; cutting is always mentioned.
  UnsupportedOps(Gaps gaps, std::string_view remedy);

  const Gaps& gaps() const { return gaps_; }

 private:
  Gaps gaps_;
};

}  // namespace decant
