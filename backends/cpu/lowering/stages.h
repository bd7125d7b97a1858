// The roundings to bytes that follow a node, which its kernel can do in registers.
#pragma once

#include <limits>

#include "decant/backends/cpu/lowering/tail.h"

namespace decant::cpu {

// The nodes from a value to the bytes that it is quantized to:
// round(clamp(value * scale + bias + addend * addend_step, low, high)) + zero_point.
struct Stage {
  Tail tail;
  Value* addend = nullptr;
  float addend_step = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  float zero_point = 0;
};

// Quantizers put a rounding after every op, so several may follow one node. The last one here is
// the first whose bytes are needed in memory. Only that one may have an addend.
std::vector<Stage> stages_after(const Lowering& lowering, const Node& node, int64_t axis);

std::vector<const Node*> nodes_of(const std::vector<Stage>& stages);

// All that the stages do after the first one's scale and bias. There must be a stage.
std::shared_ptr<const Quantization> quantization_of(const std::vector<Stage>& stages,
                                                    WeightStore& store);

}  // namespace decant::cpu
