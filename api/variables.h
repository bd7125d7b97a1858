#pragma once

#include <map>
#include <string>
#include <vector>

#include "decant/api/model.h"

namespace decant {

/// The current values of a model's variables, by id. One that is absent has its initial value.
using State = std::map<std::string, Tensor>;

/// Turns a graph's ReadValue and Assign nodes into further inputs and outputs, so that plugins
/// need no notion of state, and carries a request's state through those ports.
class Variables {
 public:
  explicit Variables(Graph& graph);

  const Ports& ports() const { return ports_; }

  /// The model's own inputs, then what the variables need.
  Tensors with_state(std::span<const Tensor> inputs, const State& state) const;
  /// Moves the variables' new values from the end of `outputs` into `state`.
  void take_state(Tensors& outputs, State& state) const;

 private:
  Ports ports_;
};

}  // namespace decant
