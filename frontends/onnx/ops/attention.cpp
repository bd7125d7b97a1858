// The standard attention ops, and the parts that they share with ONNX Runtime's.

#include "decant/frontends/onnx/ops/attention.h"

#include <cmath>

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/windows.h"
#include "decant/frontends/onnx/scope.h"
#include "decant/ir/composites/flow.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/ops/convolution.h"
#include "decant/ir/ops/elementwise.h"
#include "decant/ir/ops/matmul.h"
#include "decant/ir/ops/movement.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// [batch, length, heads, size] from [batch, length, heads * size].
Expr with_head_axis(Expr x, int64_t heads) {
  return reshape(with_rank(x, 3), {sizes_of(x, 0, 2), heads, size_of(x, 2) / heads});
}

Expr scale_factor(Expr query, double scale) {
  if (scale != 0) return query.region().scalar(scale, query.type());
  return as_scalar(cast(1 / sqrt(cast(size_of(query, -1), f64)), query.type()));
}

/// A mask may stop short of the last keys, which are then left out.
void apply_mask(Attention& attention, Expr mask) {
  if (mask.type() == boolean) {
    mask = where(mask, mask.region().scalar(0, attention.query.type()), -INFINITY);
  }
  if (mask.rank() > 0 && mask.shape()[-1] != attention.key.shape()[2]) {
    const Expr missing = size_of(attention.key, 2) - size_of(mask, -1);
    const Expr after = vector_of(mask.region(), {Ints(mask.rank() - 1, 0), missing});
    mask = build(ops::Pad, {mask, Ints(mask.rank(), 0), after, -INFINITY});
  }
  attention.add_bias(mask);
}

Exprs attention(NodeReader& node) {
  const ElementType type = node.input(0).type();
  const bool is_packed = node.input(0).rank() == 3;
  const auto heads = [&](size_t input, std::string_view count) {
    node.ignore(count);
    return is_packed ? split_heads(node.input(input), node.count(count))
                     : with_rank(node.input(input), 4);
  };
  const Expr past_key = node.optional_input(4);
  const Expr key = after_past(past_key, heads(1, "kv_num_heads"));
  const Expr value = after_past(node.optional_input(5), heads(2, "kv_num_heads"));

  const ElementType precision = node.element_type("softmax_precision", type);
  const ElementType computed = bit_width(precision) > bit_width(type) ? precision : type;
  Attention core{cast(heads(0, "q_num_heads"), computed), cast(key, computed),
                 cast(value, computed), node.real("scale", 0), node.real("softcap", 0)};
  if (const Expr mask = node.optional_input(3)) apply_mask(core, mask);
  if (node.flag("is_causal")) {
    core.restrict_to(core.distances(past_key ? size_of(past_key, 2) : Operand(0)) >= 0);
  }
  if (const Expr lengths = node.optional_input(6)) {
    core.restrict_to(arange(size_of(key, 2)) < along_axis(lengths, 0, 4));
  }

  const Expr y = cast(is_packed ? merge_heads(core.result()) : core.result(), type);
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage <= 3, "'qk_matmul_output_mode' must be 0 to 3, found {}", stage);
  if (!node.wants_output(3)) return {y, key, value};
  Expr scores = core.scores();
  if (stage >= 1) scores = core.capped(scores);
  if (stage >= 2) scores = plus_optional(scores, core.bias);
  if (stage == 3) scores = softmax(scores, -1);
  return {y, key, value, cast(scores, type)};
}

Expr flex_attention(NodeReader& node) {
  const ElementType type = node.input(0).type();
  const ElementType precision = node.element_type("softmax_precision", type == f64 ? f64 : f32);
  const auto operand = [&](size_t input) {
    return cast(with_rank(node.input(input), 4), precision);
  };
  const auto modified = [&](std::string_view name, Expr x) {
    const Subgraph* body = node.find<Subgraph>(name);
    if (!body) return x;
    require((*body)->outputs.size() == 1, "'{}' must have one output", name);
    return node.scope().import_nested(**body, {x}, node.region())[0];
  };
  const Attention core{operand(0), operand(1), operand(2), node.real("scale", 0)};
  const Expr weights = softmax(modified("score_mod", core.scores()), -1);
  return cast(core.weighted_values(modified("prob_mod", weights)), type);
}

Expr rotary_embedding(NodeReader& node) {
  const Expr x = node.input(0);
  const bool is_packed = x.rank() == 3;
  node.ignore("num_heads");
  const Expr heads = is_packed ? split_heads(x, node.count("num_heads")) : x;
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const Expr pairs = rotated > 0 ? node.region().ints({rotated / 2}) : size_of(heads, 3) / 2;
  const auto table = [&](size_t input) {
    const Expr ids = node.optional_input(3);
    return slice(ids ? gather(node.input(input), ids, 0) : node.input(input), 2, 0, pairs);
  };
  const Expr y = rotate_pairs(heads, table(1), table(2), node.flag("interleaved"));
  return is_packed ? merge_heads(y) : y;
}

/// Each head's state is a matrix [key size, value size] that every token decays and adds to.
Exprs linear_attention(NodeReader& node) {
  const int64_t heads = node.count("kv_num_heads");
  const int64_t query_heads = node.count("q_num_heads");
  require(query_heads % heads == 0, "{} query heads cannot share {} key heads", query_heads, heads);
  const std::string_view rule =
      node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  node.ignore("chunk_size");

  const Expr packed_query = with_head_axis(widened(node.input(0)), query_heads);
  const Expr key = with_head_axis(widened(node.input(1)), heads);
  const Expr value = with_head_axis(widened(node.input(2)), heads);
  const Expr query = reshape(packed_query * scale_factor(key, node.real("scale", 0)),
                             {sizes_of(key, 0, 3), query_heads / heads, size_of(key, 3)});
  const Expr decay =
      rule.starts_with("gated") ? exp(with_head_axis(widened(node.input(4)), heads)) : Expr();
  const Expr rate = rule.ends_with("delta") ? unsqueeze(widened(node.input(5)), {3}) : Expr();
  const Expr past = node.optional_input(3);
  const Expr initial = past ? cast(past, key.type())
                            : filled(node.region(), 0, key.type(),
                                     {size_of(key, 0), sizes_of(key, 2), size_of(value, 3)});

  const Exprs results =
      repeat(node.region(), size_of(key, 1), {initial}, [&](Expr time, const Exprs& carried) {
        const auto now = [&](Expr x) { return gather(x, time, 1); };
        const Expr key_column = unsqueeze(now(key), {3});
        Expr state = decay ? carried[0] * unsqueeze(now(decay), {3}) : carried[0];
        Expr news = now(value);
        if (rate) news = (news - sum(state * key_column, {2})) * now(rate);
        state = state + key_column * unsqueeze(news, {2});
        return Exprs{state, matmul(now(query), state)};
      });
  const Expr y =
      reshape(move_axis(results[1], 0, 1), {sizes_of(key, 0, 2), size_of(value, 3) * query_heads});
  const ElementType type = node.input(0).type();
  return {cast(y, type), cast(results[0], past ? past.type() : type)};
}

Exprs causal_conv_with_state(NodeReader& node) {
  const Expr x = with_rank(node.input(0), 3);
  const Expr weights = with_rank(node.input(1), 3);
  const Expr past = node.optional_input(3);
  const Expr history =
      past ? concatenate({past, x}, 2) : pad_axis(x, 2, size_of(weights, 2) - 1, 0);
  Expr y = build(ops::GroupConvolution, {widened(history), unsqueeze(widened(weights), {1})});
  if (const Expr bias = node.optional_input(2)) y = plus_bias(y, widened(bias));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = build(ops::Swish, {y});
  return {cast(y, x.type()), slice(history, 2, size_of(x, 2), to_end)};
}

}  // namespace

Expr split_heads(Expr x, int64_t heads) {
  return transpose(with_head_axis(x, heads), {0, 2, 1, 3});
}

Expr merge_heads(Expr x) {
  return reshape(transpose(x, {0, 2, 1, 3}),
                 {size_of(x, 0), size_of(x, 2), size_of(x, 1) * size_of(x, 3)});
}

Expr repeat_for_groups(Expr shared, Expr query) {
  if (shared.shape()[1] == query.shape()[1]) return shared;
  const Expr group = size_of(query, 1) / size_of(shared, 1);
  const Expr repeated = expand(unsqueeze(shared, {2}), {group, 1, 1});
  return reshape(repeated, {size_of(shared, 0), size_of(query, 1), sizes_of(shared, 2)});
}

Expr after_past(Expr past, Expr current) {
  return past ? concatenate({past, current}, 2) : current;
}

Expr rotate_pairs(Expr x, Expr cosines, Expr sines, bool interleaved) {
  cosines = unsqueeze(with_rank(cosines, 3), {1});
  sines = unsqueeze(with_rank(sines, 3), {1});
  const Expr pairs = size_of(cosines, 3);
  const Expr end = pairs * 2;
  const Expr real = interleaved ? slice(x, 3, 0, end, 2) : slice(x, 3, 0, pairs);
  const Expr imaginary = interleaved ? slice(x, 3, 1, end, 2) : slice(x, 3, pairs, end);
  const Exprs parts{real * cosines - imaginary * sines, real * sines + imaginary * cosines};
  const Expr rotated =
      interleaved ? reshape(stack(parts, 4), {sizes_of(x, 0, 3), end}) : concatenate(parts, 3);
  if (rotated.shape()[3] == x.shape()[3]) return rotated;
  return concatenate({rotated, slice(x, 3, end, to_end)}, 3);
}

void Attention::add_bias(Expr more) { bias = plus_optional(cast(more, query.type()), bias); }

void Attention::restrict_to(Expr allowed) {
  bias = where(allowed, bias ? bias : query.region().scalar(0, query.type()), -INFINITY);
}

Expr Attention::distances(const Operand& start) const {
  return unsqueeze(arange(size_of(query, 2)), {1}) + start - arange(size_of(key, 2));
}

Expr Attention::scores() const {
  return matmul_transposed(query * scale_factor(query, scale), repeat_for_groups(key, query));
}

Expr Attention::capped(Expr scores) const {
  return softcap > 0 ? build(ops::Tanh, {scores / softcap}) * softcap : scores;
}

Expr Attention::weighted_values(Expr weights) const {
  return matmul(weights, repeat_for_groups(value, query));
}

Expr Attention::result() const {
  if (softcap > 0) return weighted_values(softmax(plus_optional(capped(scores()), bias), -1));
  Operands operands{query, repeat_for_groups(key, query), repeat_for_groups(value, query)};
  if (bias || scale != 0) {
    operands.emplace_back(bias ? unsqueeze(bias, iota(0, 4 - bias.rank())) : Operand(0.0));
    operands.emplace_back(scale_factor(query, scale));
  }
  return build(ops::ScaledDotProductAttention, operands);
}

Importers attention_importers() {
  return {
      {"ai.onnx.preview.FlexAttention", 1, flex_attention},
      {"Attention", 23, attention},
      {"CausalConvWithState", 27, causal_conv_with_state},
      {"LinearAttention", 27, linear_attention},
      {"RotaryEmbedding", 23, rotary_embedding},
  };
}

}  // namespace decant::onnx
