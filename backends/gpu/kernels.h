#pragma once

// How each op runs on the GPU. Each file under kernels/ holds one family's rows.

#include <functional>

#include "decant/backends/gpu/shader.h"
#include "decant/ir/graph.h"

namespace decant::gpu {

class Planner;

/// One node with concrete shapes, which its op has accepted. Its first output is not empty.
struct Call {
  Planner& planner;
  const Node& node;
  /// The attributes, and the contents of the inputs that are arguments.
  const Inference& known;
  const ValueTypes& outputs;

  View input(size_t index) const;
  Ints dims(size_t output = 0) const { return outputs[output].shape.to_ints(); }
  /// Runs a shader that computes the first output, together with the elementwise nodes after it.
  Views finish(Shader& shader, double flops = 0) const;
};

struct Kernel {
  const OpDef* op;
  /// The inputs from this one on are arguments, which the host must know when it plans.
  size_t first_argument;
  /// Gives a view of each output, or nothing if `finish` has dealt with them.
  std::function<Views(const Call&)> plan;
  /// Null if it takes every node whose tensors have a rank and types that shaders hold.
  bool (*accepts)(const Node&) = nullptr;
  /// Whether its constants may be stored as f16.
  bool reads_f16 = false;
};
using Kernels = std::vector<Kernel>;

inline constexpr size_t no_arguments = SIZE_MAX;
bool is_f32(const Node& node);

Kernels movement_kernels();
Kernels product_kernels();
Kernels reduction_kernels();

/// Null if the GPU cannot run the node.
const Kernel* find_kernel(const Node& node);

}  // namespace decant::gpu
