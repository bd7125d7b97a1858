#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "decant/backends/cpu/compute/byte_product.h"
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

// This many products of two centered bytes cannot overflow 32 bits.
inline constexpr int64_t kMostIntegerDepth = INT32_MAX / (383 * 383);

// The forms that a product's weights may take besides f32 panels.
struct WeightOptions {
  // Integer weights may stay as small as the model has them.
  bool may_compress = false;
  bool bf16 = false;
  // The product may be integer arithmetic that is written in floats, and must not round more.
  bool exact = false;
};

// Whether the matrix is bytes with one step and one zero point per column, and shallow enough for
// integer sums.
bool holds_bytes(const WeightMatrix& matrix);
// Whether, besides, they need no zero points once they are signed.
bool holds_centered_bytes(const WeightMatrix& matrix);

// Gives out places for a model's weights at once, and fills them all later, in parallel. Weights
// go from their file to their place through a small buffer, so there is never a second copy.
class WeightStore {
 public:
  explicit WeightStore(const Kernels& kernels) : kernels_(kernels) {}

  Tensor load(const Constant& constant);
  // Several matrices of one depth stand side by side, each from the start of a panel.
  PackedWeights pack(const std::vector<WeightMatrix>& matrices, const WeightOptions& options = {});

  // The rows of a matrix that lies by columns may form several `runs`, each of which fills up its
  // last quad with zeros.
  ByteWeights pack_bytes(const WeightMatrix& matrix, int64_t runs = 1);
  // A copy that is readable to the end of the last panel.
  const float* by_column(std::span<const float> numbers);

  // Reads everything, and returns what owns the memory.
  std::shared_ptr<const void> fill(ThreadPool& pool);

 private:
  // Takes some rows of one f32 panel of a matrix, and stores them in their final form.
  using Sink = std::function<void(int64_t column, Range rows, float* panel)>;

  void store_floats(const std::vector<WeightMatrix>& matrices, const Ints& starts,
                    PackedWeights& weights);
  void store_codes(const std::vector<WeightMatrix>& matrices, const Ints& starts,
                   PackedWeights& weights);
  template <typename T>
  T* allocate_columns(int64_t count);
  void schedule(const WeightMatrix& matrix, Sink sink);

  const Kernels& kernels_;
  std::shared_ptr<BumpAllocator> memory_ = std::make_shared<BumpAllocator>();
  std::vector<std::function<void()>> jobs_;
  // Layers that share their weights share the panels too.
  using Origin =
      std::tuple<std::shared_ptr<const ByteSource>, std::array<int64_t, 4>, bool, Arithmetic>;
  std::map<Origin, Rows> packed_;
};

}  // namespace decant::cpu
