#include "decant/passes/compress.h"

#include <algorithm>
#include <cmath>

#include "decant/ir/convert.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/io.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/shapes.h"
#include "decant/ir/parallel.h"
#include "decant/passes/half_kernels.h"
#include "decant/passes/rewrite.h"

namespace decant {
namespace {

constexpr float overflow_threshold = 65520;
constexpr float smallest_normal = 0x1p-14F;
/// Below this, f16 keeps four bits or fewer.
constexpr float nearly_lost = 0x1p-20F;
/// From here on, f16 skips whole numbers.
constexpr float first_gap = 2048;

/// Calls `visit(floats, index of the first)` on blocks that fit the cache.
template <class Visit>
void for_each_block(const Constant& constant, int64_t first, int64_t count, Visit visit) {
  constexpr int64_t block = 32 * 1024;
  const auto buffer = std::make_unique_for_overwrite<float[]>(std::min(block, count));
  for (int64_t done = 0; done < count; done += block) {
    const std::span floats(buffer.get(), std::min(block, count - done));
    constant.read((first + done) * sizeof(float), std::as_writable_bytes(floats));
    visit(floats, done);
  }
}

class HalvedSource final : public ByteSource {
 public:
  explicit HalvedSource(Constant floats) : floats_(std::move(floats)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    auto* halves = reinterpret_cast<uint16_t*>(out.data());
    for_each_block(floats_, offset / 2, out.size() / 2, [&](std::span<float> floats, int64_t done) {
      round_to_half(floats, halves + done);
    });
  }

 private:
  Constant floats_;
};

bool sums_products(const Node& node) {
  return node.is(ops::MatMul) || node.is(ops::Convolution) || node.is(ops::GroupConvolution) ||
         node.is(ops::ConvolutionBackpropData) || node.is(ops::GroupConvolutionBackpropData);
}

/// In weights, small elements matter only in proportion to the large ones beside them.
bool is_weights(const Value* value) {
  return std::ranges::all_of(value->uses(), [&](const Use& use) {
    return sums_products(*use.node) || (use.node->is(ops::Gather) && value->rank() > 1);
  });
}

/// Whether an input's effect on the node is a step function.
bool is_stepwise(const Node& node, size_t input) {
  if (node.is(ops::ShapeOf) || sums_products(node)) return false;
  if (input >= node.op().traits.first_exact_input || has_body(node.attrs())) return true;
  for (const OpDef* op : {&ops::Floor, &ops::Ceiling, &ops::Round, &ops::Mod, &ops::FloorMod,
                          &ops::Range, &ops::Sin, &ops::Cos, &ops::Tan}) {
    if (node.is(*op)) return true;
  }
  return node.op().traits.elementwise && !is_float(node.output()->element());
}

/// By node id: whether a step function depends on the node, with no layer of weights between.
std::vector<bool> find_sensitive(const Graph& graph) {
  std::vector<bool> sensitive(graph.id_limit());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool passes_on =
        sensitive[node->id()] && !node->is(ops::ShapeOf) && !sums_products(*node);
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (passes_on || is_stepwise(*node, i)) sensitive[node->input(i)->producer()->id()] = true;
    }
  }
  return sensitive;
}

bool loses_whole_numbers(const Constant& constant) {
  bool all_whole = true;
  bool changes = false;
  for_each_block(constant, 0, constant.size(), [&](std::span<float> floats, int64_t) {
    const Tensor block(ElementType::f32, {std::ssize(floats)}, floats.data());
    all_whole &= std::ranges::all_of(floats, [](float x) { return x == std::floor(x); });
    changes |= !std::ranges::equal(floats, to_vector<float>(convert(block, ElementType::f16)));
  });
  return all_whole && changes;
}

bool survives_f16(const Value* value) {
  const Constant& constant = *value->constant();
  const bool weights = is_weights(value);
  Magnitudes total;
  for_each_block(constant, 0, constant.size(), [&](std::span<float> floats, int64_t) {
    const Magnitudes block = measure(floats, weights ? nearly_lost : smallest_normal);
    total = {std::max(total.largest, block.largest), total.non_zero + block.non_zero,
             total.tiny + block.tiny};
  });
  if (total.non_zero == 0) return true;
  if (total.largest >= overflow_threshold || total.largest < smallest_normal) return false;
  if (total.largest > first_gap && loses_whole_numbers(constant)) return false;
  return total.tiny <= (weights ? total.non_zero / 2 : 0);
}

void store_as_f16(Graph& graph, Node* node) {
  const Constant& floats = *node->output()->constant();
  Builder builder(graph, node);
  builder.name = node->name + "_compressed";
  Value* halves =
      builder.constant({ElementType::f16, floats.dims(), std::make_shared<HalvedSource>(floats)});
  builder.name = node->name;
  Value* restored = builder.convert(halves, ElementType::f32);
  restored->producer()->metadata.emplace_back(decompression_mark, "");
  graph.replace(node->output(), restored);
  graph.erase(node);
}

}  // namespace

Constant as_f16(const Constant& floats) {
  for_each_block(floats, 0, floats.size(), [&](std::span<float> block, int64_t) {
    const float largest = measure(block, 0).largest;
    require(largest < overflow_threshold, "it holds {}, which is too large for f16", largest);
  });
  return {ElementType::f16, floats.dims(), std::make_shared<HalvedSource>(floats)};
}

void compress_to_f16(Graph& graph) {
  change_bodies(graph, compress_to_f16);
  const std::vector<bool> sensitive = find_sensitive(graph);
  std::vector<Node*> candidates;
  for (Node& node : graph.nodes()) {
    if (!node.is(ops::Const) || sensitive[node.id()]) continue;
    const Constant& constant = *node.output()->constant();
    if (constant.type() == ElementType::f32 && constant.size() > 1) candidates.push_back(&node);
  }
  parallel_for(candidates.size(), [&](size_t i) {
    if (!survives_f16(candidates[i]->output())) candidates[i] = nullptr;
  });
  for (Node* node : candidates) {
    if (node) store_as_f16(graph, node);
  }
}

}  // namespace decant
