#pragma once

// The parts that every attention op is made of. Heads are laid out as [batch, heads, length, size].

#include "decant/frontends/onnx/node_reader.h"

namespace decant::onnx {

/// From [batch, length, heads * size], and back.
Expr split_heads(Expr x, int64_t heads);
Expr merge_heads(Expr x);

/// Repeats each head of `shared` for the group of query heads that reads it.
Expr repeat_for_groups(Expr shared, Expr query);

/// `past` followed by `current` along the length; `current` alone if there is no past.
Expr after_past(Expr past, Expr current);

/// Rotates pairs of each head's first elements by the angles whose cosines and sines are given as
/// [batch, length, pairs]. A pair is two neighbours, or one element from each half.
Expr rotate_pairs(Expr x, Expr cosines, Expr sines, bool interleaved);

/// softmax(cap(query * key^T * scale) + bias) * value, whole or in its stages.
struct Attention {
  Expr query;
  Expr key;
  Expr value;
  /// 0 stands for 1 / sqrt(size).
  double scale = 0;
  /// 0 for none.
  double softcap = 0;
  /// Absent for none.
  Expr bias;

  void add_bias(Expr more);
  /// Leaves out the keys for which `allowed`, which broadcasts against the scores, is false.
  void restrict_to(Expr allowed);
  /// How far each key lies behind each query, if the first query is at the position `start`.
  Expr distances(const Operand& start) const;

  Expr scores() const;
  Expr capped(Expr scores) const;
  Expr weighted_values(Expr weights) const;
  Expr result() const;
};

}  // namespace decant::onnx
