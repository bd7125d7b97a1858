// The register tile that every matrix product and dense convolution comes down to.
#pragma once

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

// Walks along the rows of a tile with two pointers and a stride, from which one instruction
// reaches any element. Left to itself, GCC computes each element's offset ahead of the loop, runs
// out of registers, and reloads them all the time.
class RowCursor {
 public:
  explicit RowCursor(ConstRows rows)
      : upper_(rows.data), lower_(rows.row(kHalf)), stride_(rows.stride * sizeof(float)) {}

  HWY_INLINE const float& at(int row, int column) const {
    const auto* start = reinterpret_cast<const char*>((row < kHalf ? upper_ : lower_) + column);
    return *reinterpret_cast<const float*>(start + row % kHalf * stride_);
  }

  HWY_INLINE void advance(int columns) {
    upper_ = opaque(upper_ + columns);
    lower_ = opaque(lower_ + columns);
    stride_ = opaque(stride_);
  }

 private:
  static constexpr int kHalf = kTileRows / 2;

  const float* upper_;
  const float* lower_;
  int64_t stride_;
};

struct FloatProducts {
  static constexpr bool kIsNative = true;

  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const { add_product(sum, a, b); }
  static Vector total(Vector a, Vector b) { return a + b; }
};

// `Products` adds the products in each 32-bit lane of two vectors to a sum.
template <int kRows, int kVectors, typename Products = FloatProducts>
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

  HWY_INLINE void store_to(Rows out) {
    for_each([&](Vector& sum, int row, int64_t column) { store(sum, out.row(row) + column); });
  }

  HWY_INLINE void accumulate(ConstRows a, const float* panel, int64_t depth, Prefetch& prefetch) {
    Prefetch ahead = prefetch;
    RowCursor rows(a);
    const float* const end = panel + depth * kPanelWidth;
    // A small tile has too few sums to hide their latency, so it keeps more, for its odd steps.
    constexpr bool kAlternates = int64_t{kRows} * kVectors <= kTileRows;
    Tile odd;
    if constexpr (kAlternates) odd.clear();
    for (const float* last = end - Prefetch::kInterval * kPanelWidth; panel <= last;) {
      ahead.fetch();
      DECANT_UNROLL
      for (int k = 0; k < Prefetch::kInterval; ++k) {
        (kAlternates && k % 2 == 1 ? odd : *this)
            .add_outer_product(rows, k, panel + k * kPanelWidth);
      }
      rows.advance(Prefetch::kInterval);
      panel = opaque(panel + Prefetch::kInterval * kPanelWidth);
    }
    for (; panel != end; panel = opaque(panel + kPanelWidth)) {
      add_outer_product(rows, 0, panel);
      rows.advance(1);
    }
    if constexpr (kAlternates) {
      for_each([&](Vector& sum, int row, int64_t column) {
        sum = Products::total(sum, odd.sums[row][column / kLanes]);
      });
    }
    prefetch.next = ahead.next;
  }

  // Each column has its own left side, which at step k is `taps[k]` further along the row.
  HWY_INLINE void accumulate_by_column(ConstRows a, const int64_t* taps, const float* panel,
                                       int64_t depth) {
    const int64_t* const end = taps + depth;
    do {
      const ConstRows left{opaque(a.data + *taps), a.stride};
      for_each([&](Vector& sum, int row, int64_t column) {
        Products()(sum, load(left.row(row) + column), load(panel + column));
      });
      panel += kPanelWidth;
    } while (++taps != end);
  }

  HWY_INLINE void add_outer_product(const RowCursor& rows, int column, const float* weights) {
    Vector factors[kVectors];
    DECANT_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      factors[vector] = load(weights + vector * kLanes);
    }
    DECANT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vector value = splat(rows.at(row, column));
      DECANT_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        Products()(sums[row][vector], value, factors[vector]);
      }
    }
  }

  Vector sums[kRows][kVectors];
};

// The height of the next tile. A low tile has too few sums to hide the latency of a multiply-add,
// so the last three tiles share their rows evenly.
HWY_INLINE int64_t next_tile_rows(int64_t remaining) {
  if (remaining > 3 * kTileRows) return kTileRows;
  if (remaining > 2 * kTileRows) return divide_up(remaining, 3);
  return remaining > kTileRows ? divide_up(remaining, 2) : remaining;
}

}  // namespace decant::cpu::DECANT_ISA
