// How a product is covered with register tiles, and how a tile ends that needs more than a clamp.
#pragma once

#include "decant/backends/cpu/kernels/vector/tile.h"

namespace decant::cpu::DECANT_ISA {

// Weights up to this many numbers stay in the L2 cache while the rows of `a` pass by.
inline constexpr int64_t kResidentWeights = 32 * 1024;

// Calls `compute(rows, vectors, row, column, width)` for each tile, the first two as compile-time
// constants, and aims `prefetch` at what the tiles after it will need.
template <typename Products, typename Compute>
HWY_INLINE void for_each_tile(const Product& product, Prefetch& prefetch, const Compute& compute) {
  const int64_t rows = product.extent.rows;
  const int64_t columns = product.extent.columns;
  const auto visit = [&](int64_t row, int64_t height, int64_t column) DECANT_INLINE_LAMBDA {
    const int64_t width = std::min(kPanelWidth, columns - column);
    with_constant<kTileRows>(height, [&](auto tile_rows) {
      // Emulated products are not worth a build of each width.
      if constexpr (Products::kIsNative) {
        with_constant<kTileVectors>(divide_up(width, kLanes), [&](auto vectors) {
          compute(tile_rows, vectors, row, column, width);
        });
      } else {
        compute(tile_rows, std::integral_constant<int, kTileVectors>(), row, column, width);
      }
    });
  };

  if (product.depth * columns <= kResidentWeights && !product.upcoming && rows > 2 * kTileRows) {
    // Reads `a` and writes `c` once and in order, and fetches the next rows of `a` meanwhile.
    prefetch = Prefetch::spread(nullptr, kTileRows * product.depth, divide_up(columns, kPanelWidth),
                                product.depth);
    for (int64_t row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      prefetch.next = product.a.row(row + height);
      for (int64_t column = 0; column < columns; column += kPanelWidth) {
        visit(row, height, column);
      }
    }
    return;
  }
  // Keeps a panel near the core for all rows, and fetches the next panel meanwhile.
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    const bool last = column + kPanelWidth >= columns;
    const float* next = last ? product.upcoming : product.b.row(column / kPanelWidth + 1);
    const int64_t size = product.depth * kPanelWidth / (last ? product.upcoming_parts : 1);
    prefetch = next ? Prefetch::spread(next, size, divide_up(rows, kTileRows), product.depth)
                    : Prefetch{product.b.data, 0};
    for (int64_t row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      visit(row, height, column);
    }
  }
}

// Takes a tile's biased sums through the rest of the epilogue while they are in the L1 cache.
class Finisher {
 public:
  explicit Finisher(const Product& product)
      : product_(product),
        bounds_(product.epilogue.activation),
        map_(bounds_.suffice ? nullptr : tile_map(product.epilogue.activation.kind)) {}

  const Bounds& bounds() const { return bounds_; }
  Rows sums() { return {sums_, kPanelWidth}; }

  void finish(int64_t first_row, int64_t first_column, Extent extent);

 private:
  const Product& product_;
  Bounds bounds_;
  TileMap map_;
  HWY_ALIGN float sums_[kTileRows * kPanelWidth];
};

}  // namespace decant::cpu::DECANT_ISA
