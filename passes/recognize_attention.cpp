#include <algorithm>

#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/normalization.h"
#include "decant/passes/optimize.h"
#include "decant/passes/patterns.h"

namespace decant {
namespace {

/// factor * product + mask
struct Scores {
  const Node* product = nullptr;
  double factor = 1;
  Value* mask = nullptr;
};

Scores match_product(Value* value, Value* mask) {
  const Scaled scaled = strip_scale(value);
  return {made_only_by(scaled.base, ops::MatMul), scaled.factor, mask};
}

Scores match_scores(Value* value) {
  const Node* sum = made_only_by(value, ops::Add);
  if (!sum) return match_product(value, nullptr);
  const Scores scores = match_product(sum->input(0), sum->input(1));
  return scores.product ? scores : match_product(sum->input(1), sum->input(0));
}

bool has_rank(const Value* value, int64_t rank) {
  return value->shape().has_rank() && value->rank() == rank;
}

/// A mask that stretched the scores would change the output's shape.
bool fits_within(const Value* mask, const Shape& scores) {
  if (!mask->shape().has_rank()) return false;
  return std::ranges::equal(broadcast(scores, mask->shape()).dims(), scores.dims(), may_equal);
}

Value* swap_last_axes(Builder& builder, Value* x) {
  Ints order = iota(0, x->rank());
  std::iter_swap(order.end() - 2, order.end() - 1);
  return builder.transpose(x, order);
}

Value* recognize_attention(Builder& builder, Node& root) {
  const Node* softmax = made_only_by(root.input(0), ops::Softmax);
  Value* value = root.input(1);
  if (!softmax || root[attr::transpose_a] || root[attr::transpose_b]) return nullptr;
  if (!has_rank(value, 3) && !has_rank(value, 4)) return nullptr;
  const int64_t rank = value->rank();

  const Scores scores = match_scores(softmax->input(0));
  if (!scores.product || (*scores.product)[attr::transpose_a]) return nullptr;
  const Scaled query = strip_scale(scores.product->input(0));
  const Scaled key = strip_scale(scores.product->input(1));
  if (!has_rank(query.base, rank) || !has_rank(key.base, rank)) return nullptr;
  if (scores.mask && !fits_within(scores.mask, scores.product->output()->shape())) return nullptr;
  if (normalize_axis((*softmax)[attr::axis], rank) != rank - 1) return nullptr;

  Value* keys = (*scores.product)[attr::transpose_b] ? key.base : swap_last_axes(builder, key.base);
  Value* mask = scores.mask ? builder.unsqueeze(scores.mask, iota(0, rank - scores.mask->rank()))
                            : builder.scalar_like(0, value);
  Value* scale = builder.scalar_like(scores.factor * query.factor * key.factor, value);
  return builder.op(ops::ScaledDotProductAttention, {query.base, keys, value, mask, scale});
}

}  // namespace

Rule attention_rule() { return {ops::MatMul, recognize_attention}; }

}  // namespace decant
