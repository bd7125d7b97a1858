#pragma once

#include "decant/backends/cpu/compute/geometry.h"
#include "decant/backends/cpu/compute/machine.h"

namespace decant::cpu {

enum class PoolKind { maximum, mean_of_inputs, mean_with_padding };

// Pools channels-last images. Every window must hold at least one input.
void pool(const Machine& machine, PoolKind kind, const Geometry& geometry, int64_t channels,
          ConstRows input, Rows output);

void pool_largest_bytes(const Machine& machine, const Geometry& geometry, int64_t channels,
                        ConstBytes input, Bytes output);

// A dense array seen as [outer, length, inner], whose middle axis is reduced.
struct AxisReduction {
  Reduction kind;
  int64_t outer;
  int64_t length;
  int64_t inner;
  float scale;
};

void reduce(const Machine& machine, const AxisReduction& reduction, const float* input,
            float* output);

}  // namespace decant::cpu
