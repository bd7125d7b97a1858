// The elementwise nodes after a product or a convolution that its kernel can do on the way.
#pragma once

#include "decant/backends/cpu/lowering/lowering.h"

namespace decant::cpu {

// activation(value * scale + bias + addend), with the scale and the bias by channel.
struct Tail {
  // Starts with nothing but the node. Its result must have a rank, and a static size on `axis`.
  Tail(const Node& node, int64_t axis);

  // Each takes the nodes that come next, if they fit. They must be called in this order.
  Tail& take_affine(const Lowering& lowering);
  Tail& take_addend(const Lowering& lowering);
  Tail& take_activation(const Lowering& lowering);

  // The fusion that computes `result` from `inputs` and, after those, the addend.
  Fusion fusion(Values inputs, FusedPlan plan) const;

  std::vector<const Node*> nodes;
  Value* result;
  int64_t axis;
  std::vector<float> scale;  // empty for ones
  std::vector<float> bias;   // empty for zeros
  Value* addend = nullptr;
  Unary activation;
};

// Plans a result of the shape `dims` by `produce(addend, activation)`. An addend that turns out to
// broadcast is not passed on, and gets a step of its own together with the activation.
View plan_with_tail(Planner& planner, const Ints& dims, const View& addend, Unary activation,
                    FunctionRef<View(const View&, Unary)> produce);

}  // namespace decant::cpu
