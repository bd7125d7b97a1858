#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "decant/backends/cpu/compute/product.h"
#include "decant/backends/cpu/system/memory.h"
#include "decant/ir/constant.h"

namespace decant::cpu {

// The right side of a product, as it lies within an f32 constant.
struct WeightMatrix {
  Constant constant;
  int64_t first = 0;  // the element at which it starts
  int64_t depth = 0;
  int64_t columns = 0;
  // The constant holds one column after another. Each then runs through the channels and, within
  // each, through this many taps; packed, the taps are the outer of the two.
  bool by_columns = false;
  int64_t taps = 1;
  // By column; empty for ones and zeros.
  std::span<const float> scale;
  std::span<const float> bias;
};

// Gives out places for a model's weights at once, and fills them all later, in parallel. Weights
// go from their file to their place through a small buffer, so there is never a second copy.
class WeightStore {
 public:
  explicit WeightStore(const Kernels& kernels) : kernels_(kernels) {}

  Tensor load(const Constant& constant);
  // Several matrices of one depth stand side by side, each from the start of a panel.
  PackedWeights pack(const std::vector<WeightMatrix>& matrices);

  // Reads everything, and returns what owns the memory.
  std::shared_ptr<const void> fill(ThreadPool& pool);

 private:
  void schedule_columns(const WeightMatrix& matrix, Rows panels);
  void schedule_rows(const WeightMatrix& matrix, Rows panels);

  const Kernels& kernels_;
  std::shared_ptr<BumpAllocator> memory_ = std::make_shared<BumpAllocator>();
  std::vector<std::function<void()>> jobs_;
  // Layers that share their weights share the panels too.
  std::map<std::tuple<std::shared_ptr<const ByteSource>, int64_t, int64_t, int64_t, bool, int64_t>,
           Rows>
      packed_;
};

}  // namespace decant::cpu
