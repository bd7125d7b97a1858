// The register tile that every matrix product and dense convolution comes down to.
#pragma once

#include <type_traits>

#include "decant/backends/cpu/kernels/vector/simd.h"

namespace decant::cpu::DECANT_ISA {

// Weights come from main memory, so each tile fetches a slice of those that are needed next.
struct Prefetch {
  static constexpr int64_t kInterval = 4;  // in steps along the depth
  static constexpr int64_t kLines = divide_up(kPanelWidth, kLineFloats);

  // Spreads `count` numbers evenly over `tiles` tiles of the given depth, as far as they can.
  static Prefetch spread(const float* data, int64_t count, int64_t tiles, int64_t depth) {
    const int64_t turns = std::max<int64_t>(1, tiles * (depth / kInterval));
    return {data, std::min(kLines * kLineFloats, divide_up(count, turns))};
  }

  void fetch() {
    DECANT_UNROLL
    for (int64_t line = 0; line < kLines; ++line) {
      __builtin_prefetch(next + line * kLineFloats, 0, 2);
    }
    next += step;
  }

  const float* next;
  int64_t step;
};

template <int kRows, int kVectors>
struct Tile {
  // Calls `visit(sum, row, column)` for each vector of the tile.
  template <typename Visitor>
  HWY_INLINE void for_each(const Visitor& visit) {
    DECANT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      DECANT_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        visit(sums[row][vector], row, vector * kLanes);
      }
    }
  }

  HWY_INLINE void clear() {
    for_each([](Vector& sum, int, int64_t) { sum = splat(0); });
  }

  HWY_INLINE void accumulate(ConstRows a, const float* panel, int64_t depth, Prefetch& prefetch) {
    Prefetch ahead = prefetch;
    const float* column = a.data;
    for (int64_t turns = depth / Prefetch::kInterval; turns > 0; --turns) {
      ahead.fetch();
      DECANT_UNROLL
      for (int64_t k = 0; k < Prefetch::kInterval; ++k) {
        add_outer_product({column + k, a.stride}, panel + k * kPanelWidth);
      }
      column += Prefetch::kInterval;
      panel += Prefetch::kInterval * kPanelWidth;
    }
    _Pragma("GCC unroll 1") for (int64_t k = 0; k < depth % Prefetch::kInterval; ++k) {
      add_outer_product({column + k, a.stride}, panel + k * kPanelWidth);
    }
    prefetch = ahead;
  }

  HWY_INLINE void add_outer_product(ConstRows column, const float* weights) {
    Vector factors[kVectors];
    DECANT_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      factors[vector] = load(weights + vector * kLanes);
    }
    DECANT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vector value = splat(*column.row(row));
      DECANT_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        sums[row][vector] = hn::MulAdd(value, factors[vector], sums[row][vector]);
      }
    }
  }

  Vector sums[kRows][kVectors];
};

// Calls `function` with `value`, which lies in [1, kMost], as a compile-time constant.
template <int kMost, typename Function>
HWY_INLINE void with_constant(int64_t value, const Function& function) {
  if constexpr (kMost > 1) {
    if (value < kMost) return with_constant<kMost - 1>(value, function);
  }
  function(std::integral_constant<int, kMost>());
}

// The height of the next tile. A low tile has too few sums to hide the latency of a multiply-add,
// so the last three tiles share their rows evenly.
HWY_INLINE int64_t next_tile_rows(int64_t remaining) {
  if (remaining > 3 * kTileRows) return kTileRows;
  if (remaining > 2 * kTileRows) return divide_up(remaining, 3);
  return remaining > kTileRows ? divide_up(remaining, 2) : remaining;
}

}  // namespace decant::cpu::DECANT_ISA
