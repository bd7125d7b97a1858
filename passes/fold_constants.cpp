#include <algorithm>

#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/io.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"
#include "decant/passes/recipes.h"

namespace decant {
namespace {

constexpr uint64_t kib = 1024;
constexpr uint64_t mib = 1024 * kib;
constexpr uint64_t unlimited = UINT64_MAX;

/// A result of this size is always folded: it costs about as much as the node that makes it.
constexpr uint64_t trivial_bytes = 4 * kib;
/// From this size on, an elementwise result is computed when it is read.
constexpr uint64_t lazy_bytes = 64 * kib;

struct Limits {
  /// A result may be as large as its inputs, or this large.
  uint64_t growth;
  /// The largest inputs that are loaded to compute a result.
  uint64_t loaded;
  /// What all results together may hold in memory.
  uint64_t memory;
};

constexpr Limits for_writing{1 * mib, 2 * mib, 32 * mib};
constexpr Limits for_running{16 * mib, unlimited, unlimited};

uint64_t bytes_of(const Value* value) {
  return element_count(value->shape().to_ints()) * element_size(value->element());
}

uint64_t total_bytes(const Values& values) {
  uint64_t total = 0;
  for (const Value* value : values) {
    total += bytes_of(value);
  }
  return total;
}

bool is_constant(const Value* value) { return value->constant() != nullptr; }
bool has_fixed_shape(const Value* value) { return value->shape().is_static(); }
bool is_empty(const Value* value) { return has_fixed_shape(value) && bytes_of(value) == 0; }
bool holds_tensors(const Value* value) { return value->element() > ElementType::string; }

bool can_compute(const Node& node) {
  return !node.inputs().empty() && !node.op().traits.impure && !has_body(node.attrs()) &&
         std::ranges::all_of(node.inputs(), is_constant);
}

bool expands_weights(const Node& node) {
  return node.is(ops::Convert) && is_float(node.output()->element()) &&
         bit_width(node.input(0)->element()) < bit_width(node.output()->element());
}

class Folder {
 public:
  explicit Folder(const OptimizeOptions& options)
      : expand_weights_(options.for_execution),
        limits_(options.for_execution ? for_running : for_writing) {}

  Values operator()(Builder& builder, const Node& node) {
    if (node.is(ops::Const) || node.op().traits.has_effect) return {};
    if (std::ranges::any_of(node.outputs(), holds_tensors)) return {};
    Values folded;
    for (const Constant& result : results_of(node)) {
      folded.push_back(builder.constant(result));
    }
    return folded;
  }

 private:
  std::vector<Constant> results_of(const Node& node) {
    if (std::ranges::all_of(node.outputs(), is_constant)) {
      std::vector<Constant> known;
      for (const Value* output : node.outputs()) {
        known.push_back(*output->constant());
      }
      return known;
    }
    if (std::ranges::all_of(node.outputs(), is_empty) && !node.is(ops::Parameter)) {
      std::vector<Constant> nothing;
      for (const Value* output : node.outputs()) {
        nothing.emplace_back(Tensor(output->element(), output->shape().to_ints()));
      }
      return nothing;
    }
    if (!can_compute(node) || (expands_weights(node) && !expand_weights_)) return {};

    if (expand_weights_) {
      if (const std::optional<Constant> weights = computed_dequantization(node)) return {*weights};
    }

    const uint64_t input_bytes = total_bytes(node.inputs());
    if (!std::ranges::all_of(node.outputs(), has_fixed_shape)) {
      // The result's size depends on the data, but grows with that of the inputs.
      return input_bytes <= trivial_bytes ? compute_now(node) : std::vector<Constant>{};
    }
    const uint64_t output_bytes = total_bytes(node.outputs());
    const bool grows = output_bytes > std::max(input_bytes, limits_.growth);
    if (grows && !expands_weights(node)) return {};
    if (node.op().traits.elementwise && output_bytes >= lazy_bytes) return compute_later(node);
    if (transpose_order(&node) && output_bytes >= lazy_bytes) return transpose_later(node);
    if (input_bytes > limits_.loaded || !reserve(output_bytes)) return {};
    return compute_now(node);
  }

  bool reserve(uint64_t bytes) {
    if (bytes <= trivial_bytes) return true;
    if (bytes > limits_.memory) return false;
    limits_.memory -= bytes;
    return true;
  }

  std::vector<Constant> compute_later(const Node& node) {
    for (const Value* input : node.inputs()) {
      const bool stretches = input->constant()->size() != product(node.output()->shape().dims());
      if (stretches && !reserve(bytes_of(input))) return {};
    }
    const std::optional<Constant> recipe = computed_elementwise(node);
    return recipe ? std::vector{*recipe} : std::vector<Constant>{};
  }

  std::vector<Constant> transpose_later(const Node& node) const {
    if (is_absorbed_by_product(node)) return {};
    if (expand_weights_ || is_object(node.output()->element())) return compute_now(node);
    // Weights that another node shares would have to be stored twice.
    if (node.input(0)->uses().size() > 1) return {};
    const auto recipe = transposed(*node.input(0)->constant(), *transpose_order(&node));
    return recipe ? std::vector{*recipe} : std::vector<Constant>{};
  }

  static std::vector<Constant> compute_now(const Node& node) {
    Tensors inputs;
    for (const Value* input : node.inputs()) {
      inputs.push_back(input->constant()->load());
    }
    const Tensors results = evaluate(node.op(), inputs, node.attrs());
    return {results.begin(), results.end()};
  }

  bool expand_weights_;
  Limits limits_;
};

}  // namespace

Rule constant_folding(const OptimizeOptions& options) { return {nullptr, Folder(options)}; }

}  // namespace decant
