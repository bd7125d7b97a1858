// The attention ops that ONNX Runtime's optimizer and model builder leave in published models.

#include "decant/frontends/onnx/importers.h"
#include "decant/frontends/onnx/ops/attention.h"
#include "decant/frontends/onnx/ops/quantization.h"
#include "decant/ir/composites/normalization.h"
#include "decant/ir/ops/indexing.h"
#include "decant/ir/ops/movement.h"

namespace decant::onnx {
namespace {

using enum ElementType;

/// Which keys count, shaped to broadcast against the scores. A mask holds a flag per key, a flag
/// per query and key, or for each sample where its keys end and then, optionally, where they start.
Expr unmasked_keys(Expr mask, const Attention& core) {
  mask = cast(mask, i64);
  if (mask.rank() == 2) return unsqueeze(mask > 0, {1, 2});
  if (mask.rank() == 3) return unsqueeze(mask > 0, {1});
  require(mask.rank() == 1, "a mask of shape {} is not supported; give it 1 to 3 axes",
          mask.shape());

  const Expr batch = size_of(core.query, 0);
  const Expr keys = arange(size_of(core.key, 2));
  const Expr before_end = keys < along_axis(slice(mask, 0, 0, batch), 0, 4);
  const Expr has_starts = cast(equal(shape_of(mask), batch * 2), i64);
  if (has_starts->scalar() == 0) return before_end;
  const Expr starts = slice(mask, 0, batch * has_starts, batch * (has_starts + 1)) * has_starts;
  return before_end & (keys >= along_axis(starts, 0, 4));
}

/// What Attention and MultiHeadAttention do alike once they have their heads.
Attention masked_attention(NodeReader& node, Attention core, Expr mask, Expr bias) {
  core.scale = node.real("scale", 0);
  const Expr filter =
      node.region().scalar(node.real("mask_filter_value", -10000), core.query.type());
  if (mask) core.add_bias(where(unmasked_keys(mask, core), 0, filter));
  if (bias) core.add_bias(bias);
  if (node.flag("unidirectional")) {
    core.restrict_to(core.distances(size_of(core.key, 2) - size_of(core.query, 2)) >= 0);
  }
  return core;
}

void require_unset(NodeReader& node, std::string_view attribute) {
  require(!node.flag(attribute), "'{}' is not supported; export the model without it", attribute);
}

/// Attention over the queries, keys and values that lie side by side in `packed`.
Exprs packed_attention(NodeReader& node, Expr packed, Expr mask, Expr past, Expr bias) {
  require_unset(node, "do_rotary");
  require_unset(node, "past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  const int64_t heads = node.count("num_heads");
  const Ints* sizes = node.find<Ints>("qkv_hidden_sizes");
  require(!sizes || sizes->size() == 3, "'qkv_hidden_sizes' must have 3 entries");
  const Exprs parts =
      sizes ? build_all(ops::VariadicSplit, {packed, 2, *sizes}) : split_evenly(packed, 2, 3);

  const auto cached = [&](int64_t slot) {
    return after_past(past ? gather(past, slot, 0) : Expr(), split_heads(parts[1 + slot], heads));
  };
  const Attention core =
      masked_attention(node, {split_heads(parts[0], heads), cached(0), cached(1)}, mask, bias);
  return {merge_heads(core.result()),
          node.wants_output(1) ? stack({core.key, core.value}, 0) : Expr()};
}

Exprs projected_attention(NodeReader& node) {
  const Expr packed = plus_optional(matmul(node.input(0), node.input(1)), node.optional_input(2));
  return packed_attention(node, packed, node.optional_input(3), node.optional_input(4),
                          node.optional_input(5));
}

Exprs quantized_attention(NodeReader& node) {
  const Expr packed = real_product(node.input(0), {node.input(3), node.optional_input(6)},
                                   node.input(1), {node.input(4), node.optional_input(7)});
  return packed_attention(node, packed + node.input(2), node.optional_input(5),
                          node.optional_input(8), {});
}

/// Query, key and value as heads, from whichever way MultiHeadAttention has them packed.
Exprs unpack_heads(NodeReader& node) {
  const int64_t heads = node.count("num_heads");
  Exprs parts;
  for (size_t input = 0; parts.size() < 3; ++input) {
    const Expr x = node.input(input);
    if (x.rank() != 5) parts.push_back(x.rank() == 4 ? x : split_heads(x, heads));
    for (int64_t slot = 0; x.rank() == 5 && parts.size() < 3; ++slot) {
      parts.push_back(transpose(gather(x, slot, 3), {0, 2, 1, 3}));
    }
  }

  const Expr bias = node.optional_input(3);
  if (!bias) return parts;
  // Keys and values that come as heads are a cache, which has had its bias already.
  const Expr key = node.optional_input(1);
  const size_t biased = key && key.rank() == 4 ? 1 : 3;
  const Expr width = size_of(parts[0], 3) * heads;
  for (size_t i = 0; i < biased; ++i) {
    const Expr own = slice(bias, 0, width * i, i == 2 ? Operand(to_end) : width * (i + 1));
    parts[i] = parts[i] + reshape(own, {heads, 1, -1});
  }
  return parts;
}

Exprs multi_head_attention(NodeReader& node) {
  const Exprs parts = unpack_heads(node);
  const Expr key = after_past(node.optional_input(6), parts[1]);
  const Expr value = after_past(node.optional_input(7), parts[2]);
  const Attention core = masked_attention(node, {parts[0], key, value}, node.optional_input(4),
                                          node.optional_input(5));
  return {merge_heads(core.result()), key, value};
}

Exprs grouped_heads(NodeReader& node) {
  const int64_t heads = node.count("num_heads");
  const int64_t shared = node.count("kv_num_heads");
  if (node.optional_input(1)) {
    return {split_heads(node.input(0), heads), split_heads(node.input(1), shared),
            split_heads(node.input(2), shared)};
  }
  const Expr packed = split_heads(node.input(0), heads + 2 * shared);
  return build_all(ops::VariadicSplit, {packed, 1, Ints{heads, shared, shared}});
}

/// The cache with each sample's new entries written at their `places` [batch, length]. It grows to
/// `total` entries if it has fewer, and is zero beyond what has been written.
Expr updated_cache(Expr past, Expr current, Expr places, Expr total) {
  if (!past) return current;
  const Expr room = pad_axis(past, 2, 0, maximum(total - size_of(past, 2), 0));
  const Expr targets = unsqueeze(places, {1, 3});
  const Expr kept = where(positions(room, 2) < slice(targets, 2, 0, 1), room, 0);
  return build(ops::ScatterElementsUpdate,
               {kept, expand(targets, {shape_of(current)}), current, 2});
}

/// Softmax with one more score per head, whose share of the weight goes nowhere.
Expr softmax_with_sink(Expr scores, Expr sink) {
  const Expr column = expand(along_axis(sink, 1, 4), {sizes_of(scores, 0, 3), 1});
  return slice(softmax(concatenate({scores, column}, 3), 3), 3, 0, -1);
}

Exprs group_query_attention(NodeReader& node) {
  Exprs parts = grouped_heads(node);
  const Expr length = size_of(parts[0], 2);
  const Expr total = reshape(cast(node.input(6), i64), {1});
  const Expr is_prompt = equal(total, length);
  const Expr starts = where(is_prompt, 0, reshape(cast(node.input(5), i64), {-1, 1}) + 1 - length);
  const Expr places = starts + arange(length);

  const bool interleaved = node.flag("rotary_interleaved");
  const Expr cosines = node.optional_input(7);
  const Expr sines = node.optional_input(8);
  const Expr given_ids = node.optional_input(9);
  if (node.flag("do_rotary")) {
    require(cosines && sines, "'do_rotary' needs the inputs cos_cache and sin_cache");
    const Expr ids =
        given_ids ? where(is_prompt, places + slice(slice(given_ids, 0, 0, 1), 1, 0, 1), given_ids)
                  : places;
    for (Expr& part : std::span(parts).first(2)) {
      part = rotate_pairs(part, gather(cosines, ids, 0), gather(sines, ids, 0), interleaved);
    }
  }

  Attention core{parts[0], updated_cache(node.optional_input(3), parts[1], places, total),
                 updated_cache(node.optional_input(4), parts[2], places, total),
                 node.real("scale", 0), node.real("softcap", 0)};
  if (const Expr bias = node.optional_input(10)) {
    core.add_bias(pad_axis(bias, 3, 0, size_of(core.key, 2) - size_of(bias, 3)));
  }
  const Expr distances = core.distances(unsqueeze(starts, {2, 3}));
  const int64_t window = node.integer("local_window_size", -1);
  core.restrict_to(window < 0 ? distances >= 0 : (distances >= 0) & (distances < window));

  require_unset(node, "qk_output");
  node.choice("k_quant_type", {"NONE"});
  node.choice("v_quant_type", {"NONE"});
  node.ignore("kv_cache_bit_width");
  Expr sink = node.optional_input(11);
  if (node.integer("smooth_softmax", -1) == 1 && !sink)
    sink = node.region().scalar(0, core.query.type());
  const Expr y =
      sink ? core.weighted_values(softmax_with_sink(core.capped(core.scores()) + core.bias, sink))
           : core.result();
  return {merge_heads(y), core.key, core.value};
}

Expr rotary_embedding(NodeReader& node) {
  require_unset(node, "is_packed_batching");
  require(node.real("scale", 1) == 1, "a 'scale' other than 1 is not supported");
  const Expr x = node.input(0);
  const Expr cosines = node.input(2);
  node.ignore("rotary_embedding_dim");  // The tables' width says the same.
  int64_t heads = node.integer("num_heads", 0);
  if (heads <= 0 && x.rank() == 3) {
    const int64_t pairs = std::max<int64_t>(fixed_size(cosines, 1, "the head size"), 1);
    heads = fixed_size(x, 2, "the hidden size") / (2 * pairs);
  }
  const Expr split = x.rank() == 3 ? split_heads(x, heads) : x;

  // One id alone is that of the first token.
  Expr ids = node.input(1);
  if (ids.rank() < 2) ids = unsqueeze(arange(size_of(split, 2)) + as_scalar(ids), {0});
  const Expr y = rotate_pairs(split, gather(cosines, ids, 0), gather(node.input(3), ids, 0),
                              node.flag("interleaved"));
  return x.rank() == 3 ? merge_heads(y) : y;
}

}  // namespace

Importers microsoft_attention_importers() {
  return {
      {"com.microsoft.Attention", 1, projected_attention},
      {"com.microsoft.GroupQueryAttention", 1, group_query_attention},
      {"com.microsoft.MultiHeadAttention", 1, multi_head_attention},
      {"com.microsoft.QAttention", 1, quantized_attention},
      {"com.microsoft.RotaryEmbedding", 1, rotary_embedding},
  };
}

}  // namespace decant::onnx
