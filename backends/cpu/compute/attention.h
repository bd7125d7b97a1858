#pragma once

#include "decant/backends/cpu/compute/product.h"

namespace decant::cpu {

struct Attention {
  int64_t heads = 0;  // over the whole batch
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  float scale = 1;
  bool causal = false;

  double flops() const { return 2.0 * heads * queries * keys * (key_size + value_size); }
};

struct Head {
  ConstRows query;
  Matrix transposed_key;
  Matrix value;
  ConstRows mask;               // optional; added to the scores
  Strided<const uint8_t> keep;  // optional; 0 hides a key from a query
  Rows output;
};

// Scores exist for a few queries at a time, and never leave the cache.
void attend(const Machine& machine, const Attention& attention,
            FunctionRef<Head(int64_t index)> locate_head);

}  // namespace decant::cpu
