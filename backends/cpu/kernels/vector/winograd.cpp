// Winograd's F(4x4, 3x3), which needs a quarter of the multiplications of a direct convolution.
//
// The weights are transformed in every run, a few rows at a time, straight into the L1 cache.
// Stored, they would be four times as large, and reading those from memory costs more than this.
#include "decant/backends/cpu/kernels/vector/tile.h"

namespace decant::cpu::DECANT_ISA {
namespace {

constexpr int kSide = 6;
constexpr int64_t kFilterSize = 9 * kPanelWidth;  // the weights of a panel for one channel

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. Points near 1 whose product is
// near 1 lose less accuracy than the textbook's 1 and 2.
constexpr float kA = 0.625f;
constexpr float kB = 1.5f;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

HWY_INLINE Vector scaled_sum(float factor, Vector scaled, Vector plain) {
  return hn::MulAdd(splat(factor), scaled, plain);
}

struct Six {
  Vector at[kSide];
};

struct Four {
  Vector at[kWinogradTile];
};

HWY_INLINE Six transform_input(const Six& input) {
  const Vector* d = input.at;
  const Vector even_a = scaled_sum(-kB2, d[2], d[4]);
  const Vector odd_a = scaled_sum(-kB2, d[1], d[3]);
  const Vector even_b = scaled_sum(-kA2, d[2], d[4]);
  const Vector odd_b = scaled_sum(-kA2, d[1], d[3]);
  return {{
      scaled_sum(kA2 * kB2, d[0], scaled_sum(-kA2, d[2], even_a)),
      scaled_sum(kA, odd_a, even_a),
      scaled_sum(-kA, odd_a, even_a),
      scaled_sum(kB, odd_b, even_b),
      scaled_sum(-kB, odd_b, even_b),
      scaled_sum(kA2 * kB2, d[1], scaled_sum(-(kA2 + kB2), d[3], d[5])),
  }};
}

// Evaluates the polynomial g0 + g1 x + g2 x^2 at the six points.
HWY_INLINE Six transform_weights(Vector g0, Vector g1, Vector g2) {
  const Vector even_a = scaled_sum(kA2, g2, g0);
  const Vector even_b = scaled_sum(kB2, g2, g0);
  return {{g0, scaled_sum(kA, g1, even_a), hn::NegMulAdd(splat(kA), g1, even_a),
           scaled_sum(kB, g1, even_b), hn::NegMulAdd(splat(kB), g1, even_b), g2}};
}

// Holds the Lagrange denominators too, since outputs are transformed less often than weights.
HWY_INLINE Four transform_output(const Six& products) {
  constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));
  const Vector* m = products.at;
  const Vector even_a = m[1] + m[2];
  const Vector odd_a = m[1] - m[2];
  const Vector even_b = m[3] + m[4];
  const Vector odd_b = m[3] - m[4];
  return {{
      scaled_sum(kScaleA, even_a, scaled_sum(kScaleB, even_b, m[0] * splat(1 / (kA2 * kB2)))),
      scaled_sum(kScaleA * kA, odd_a, odd_b * splat(kScaleB * kB)),
      scaled_sum(kScaleA * kA2, even_a, even_b * splat(kScaleB * kB2)),
      scaled_sum(kScaleA * kA2 * kA, odd_a, scaled_sum(kScaleB * kB2 * kB, odd_b, m[5])),
  }};
}

HWY_INLINE Six load_six(const float* first, int64_t stride) {
  Six values;
  DECANT_UNROLL
  for (int i = 0; i < kSide; ++i) {
    values.at[i] = load(first + i * stride);
  }
  return values;
}

HWY_INLINE void store_six(const Six& values, float* first, int64_t stride) {
  DECANT_UNROLL
  for (int i = 0; i < kSide; ++i) {
    store(values.at[i], first + i * stride);
  }
}

class Convolver {
 public:
  explicit Convolver(const WinogradBlock& block)
      : block_(block),
        bounds_(block.epilogue.activation),
        input_point_stride_(winograd_point_stride(block.tiles, kWinogradDepth)),
        product_point_stride_(winograd_point_stride(block.tiles, kPanelWidth)) {}

  bool run() {
    for (int64_t tile = 0; tile < block_.tiles; ++tile) {
      gather_tile(tile);
    }
    Vector poison = splat(0);
    for (int64_t filter = 0; filter < block_.filters; filter += kPanelWidth) {
      for (int64_t channel = 0; channel < block_.channels; channel += kWinogradDepth) {
        const int64_t pairs = divide_up(block_.filters - filter, 2 * kLanes);
        with_constant<kTileVectors / 2>(pairs, [&](auto count) {
          has_few_tiles() ? multiply_in_registers(filter, channel, 2 * count())
                          : multiply_channels<2 * count()>(filter, channel);
        });
      }
      for (int64_t tile = 0; tile < block_.tiles; ++tile) {
        poison += scatter_tile(tile, filter);
      }
    }
    return sum_of_lanes(poison) == 0;
  }

 private:
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  Corner output_corner(int64_t tile) const {
    const int64_t across = divide_up(block_.output_size.x, kWinogradTile);
    const int64_t down = divide_up(block_.output_size.y, kWinogradTile);
    const int64_t index = block_.first_tile + tile;
    return {index / across / down, index / across % down * kWinogradTile,
            index % across * kWinogradTile};
  }

  // Transformed inputs are ordered by block of channels, then by point, tile and channel.
  float* transformed_input(int64_t channel) const {
    return block_.transformed_input +
           channel / kWinogradDepth * kWinogradPoints * input_point_stride_ +
           channel % kWinogradDepth;
  }

  HWY_FLATTEN void gather_tile(int64_t tile) const {
    const Corner corner = output_corner(tile);
    const Pair size = block_.input_size;
    const float* pixels[kSide][kSide];
    for (int i = 0; i < kSide; ++i) {
      for (int j = 0; j < kSide; ++j) {
        const int64_t y = corner.y + i - block_.padding.y;
        const int64_t x = corner.x + j - block_.padding.x;
        const bool inside = y >= 0 && y < size.y && x >= 0 && x < size.x;
        const int64_t pixel = (corner.image * size.y + y) * size.x + x;
        pixels[i][j] = inside ? block_.input.row(pixel) : block_.zeros;
      }
    }
    for (int64_t channel = 0; channel < block_.channels; channel += kLanes) {
      float halfway[kSide][kSide][kLanes];
      for (int i = 0; i < kSide; ++i) {
        Six row;
        DECANT_UNROLL
        for (int j = 0; j < kSide; ++j) {
          row.at[j] = load(pixels[i][j] + channel, block_.channels - channel);
        }
        store_six(transform_input(row), halfway[i][0], kLanes);
      }
      float* out = transformed_input(channel) + tile * kWinogradDepth;
      for (int j = 0; j < kSide; ++j) {
        store_six(transform_input(load_six(halfway[0][j], kSide * kLanes)),
                  out + j * input_point_stride_, kSide * input_point_stride_);
      }
    }
  }

  // Fills the six panels of one row of points. `mix` reduces a column of the filter to that row.
  template <int kVectors, typename Mix>
  HWY_INLINE void transform_panels(const float* weights, int64_t depth, Mix mix) const {
    float* const panels = block_.transformed_weights;
    for (int64_t channel = 0; channel < depth; ++channel) {
      DECANT_UNROLL
      for (int64_t filter = 0; filter < kVectors * kLanes; filter += kLanes) {
        const float* top = weights + channel * kFilterSize + filter;
        store_six(transform_weights(mix(top), mix(top + kPanelWidth), mix(top + 2 * kPanelWidth)),
                  panels + channel * kPanelWidth + filter, kTransformedPanel);
      }
    }
  }

  template <int kVectors>
  HWY_NOINLINE void transform_row_of_points(const float* weights, int64_t depth, int row) const {
    constexpr int64_t kDown = 3 * kPanelWidth;
    if (row == 0 || row == kSide - 1) {
      transform_panels<kVectors>(row == 0 ? weights : weights + 2 * kDown, depth,
                                 [](const float* top) { return load(top); });
      return;
    }
    constexpr float kPoints[] = {0, kA, -kA, kB, -kB};
    transform_panels<kVectors>(weights, depth, [x = kPoints[row]](const float* top) {
      return scaled_sum(x, scaled_sum(x, load(top + 2 * kDown), load(top + kDown)), load(top));
    });
  }

  // Adds the products of one block of channels with one panel of filters, at all 36 points.
  template <int kVectors>
  void multiply_channels(int64_t filter, int64_t channel) const {
    const int64_t depth = std::min(kWinogradDepth, block_.channels - channel);
    const float* weights = block_.weights.row(filter / kPanelWidth) + channel * kFilterSize;
    const float* inputs = transformed_input(channel);
    Prefetch prefetch =
        Prefetch::spread(weights + depth * kFilterSize, depth * kFilterSize,
                         kWinogradPoints * divide_up(block_.tiles, kTileRows), depth);
    for (int point = 0; point < kWinogradPoints; ++point) {
      if (point % kSide == 0) transform_row_of_points<kVectors>(weights, depth, point / kSide);
      const float* a = inputs + point * input_point_stride_;
      const float* b = block_.transformed_weights + point % kSide * kTransformedPanel;
      float* c = block_.products + point * product_point_stride_;
      for (int64_t tile = 0, height = 0; tile < block_.tiles; tile += height) {
        height = next_tile_rows(block_.tiles - tile);
        with_constant<kTileRows>(height, [&](auto rows) {
          multiply_tile<rows(), kVectors>(a + tile * kWinogradDepth, b, c + tile * kPanelWidth,
                                          depth, channel > 0, prefetch);
        });
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_NOINLINE HWY_FLATTEN void multiply_tile(const float* a, const float* b, float* c,
                                                     int64_t depth, bool accumulate,
                                                     Prefetch& prefetch) {
    Tile<kRows, kVectors> tile;
    tile.clear();
    tile.accumulate({a, kWinogradDepth}, b, depth, prefetch);
    const Rows out{c, kPanelWidth};
    if (accumulate) {
      tile.for_each(
          [&](Vector& sum, int row, int64_t column) { sum += load(out.row(row) + column); });
    }
    tile.store_to(out);
  }

  // Transformed weights that few tiles use are not worth storing, even in the L1 cache.
  bool has_few_tiles() const { return kFewTiles > 0 && block_.tiles <= kFewTiles; }

  // What `multiply_channels` does, for one vector of filters at a time. The weights are stored
  // halfway transformed, and the rest of that happens in registers.
  HWY_NOINLINE void multiply_in_registers(int64_t filter, int64_t channel, int64_t vectors) const {
    const int64_t depth = std::min(kWinogradDepth, block_.channels - channel);
    const float* weights = block_.weights.row(filter / kPanelWidth) + channel * kFilterSize;
    const float* inputs = transformed_input(channel);
    Prefetch prefetch{weights + depth * kFilterSize, 0};
    prefetch.step =
        divide_up(kFilterSize, kTileVectors * kSide * divide_up(block_.tiles, kTileGroup));
    for (int64_t lane = 0; lane < vectors * kLanes; lane += kLanes) {
      transform_columns(weights + lane, depth);
      for (int64_t row = 0; row < kSide; ++row) {
        for (int64_t tile = 0; tile < block_.tiles; tile += kTileGroup) {
          with_constant<kTileGroup>(block_.tiles - tile, [&](auto tiles) {
            multiply_row_of_points<tiles()>(
                {inputs + row * kSide * input_point_stride_ + tile * kWinogradDepth,
                 input_point_stride_},
                block_.transformed_weights + row * kHalfwayRow,
                {block_.products + row * kSide * product_point_stride_ + tile * kPanelWidth + lane,
                 product_point_stride_},
                depth, channel > 0, prefetch);
          });
        }
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void transform_columns(const float* weights, int64_t depth) const {
    constexpr int64_t kDown = 3 * kPanelWidth;
    float* out = block_.transformed_weights;
    for (const float* end = weights + depth * kFilterSize; weights != end; weights += kFilterSize) {
      DECANT_UNROLL
      for (const float* top = weights; top != weights + kDown; top += kPanelWidth, out += kLanes) {
        store_six(transform_weights(load(top), load(top + kDown), load(top + 2 * kDown)), out,
                  kHalfwayRow);
      }
    }
  }

  // `inputs` and `products` have a row per point.
  template <int kTiles>
  static HWY_NOINLINE HWY_FLATTEN void multiply_row_of_points(ConstRows inputs, const float* taps,
                                                              Rows products, int64_t depth,
                                                              bool accumulate, Prefetch& prefetch) {
    // A row of this tile is a point, and a vector belongs to one of the convolution's tiles.
    Tile<kSide, kTiles> tile;
    tile.clear();
    RowCursor points(inputs);
    const float* upcoming = prefetch.next;
    const int64_t step = prefetch.step;
    for (const float* end = taps + depth * 3 * kLanes; taps != end; taps += 3 * kLanes) {
      __builtin_prefetch(upcoming, 0, 2);
      __builtin_prefetch(upcoming + kLineFloats, 0, 2);
      upcoming += step;
      const Six weights =
          transform_weights(load(taps), load(taps + kLanes), load(taps + 2 * kLanes));
      tile.for_each([&](Vector& sum, int point, int64_t column) {
        add_product(sum, points.at(point, column / kLanes * kWinogradDepth), weights.at[point]);
      });
      points.advance(1);
    }
    prefetch.next = upcoming;
    tile.for_each([&](Vector& sum, int point, int64_t column) {
      float* out = products.row(point) + column / kLanes * kPanelWidth;
      store(accumulate ? sum + load(out) : sum, out);
    });
  }

  // Returns zeros, or NaN in the lanes where a result was not finite.
  HWY_FLATTEN Vector scatter_tile(int64_t tile, int64_t first_filter) const {
    const Corner corner = output_corner(tile);
    const Pair size = block_.output_size;
    const int64_t height = std::min(kWinogradTile, size.y - corner.y);
    const int64_t width = std::min(kWinogradTile, size.x - corner.x);
    const int64_t filters = std::min(kPanelWidth, block_.filters - first_filter);
    const int64_t first_pixel = (corner.image * size.y + corner.y) * size.x + corner.x;
    const Rows output = block_.output.from(first_pixel, first_filter);
    const ConstRows addend = block_.epilogue.addend.from(first_pixel, first_filter);
    const Bounds bounds = bounds_;
    Vector poison = splat(0);

    for (int64_t filter = 0; filter < filters; filter += kLanes) {
      const float* products = block_.products + tile * kPanelWidth + filter;
      float halfway[kWinogradTile][kSide][kLanes];
      for (int j = 0; j < kSide; ++j) {
        const Four column = transform_output(
            load_six(products + j * product_point_stride_, kSide * product_point_stride_));
        DECANT_UNROLL
        for (int i = 0; i < kWinogradTile; ++i) {
          store(column.at[i], halfway[i][j]);
        }
      }
      const float* biases = block_.epilogue.bias;
      const Vector bias = biases ? load(biases + first_filter + filter) : splat(0);
      for (int64_t i = 0; i < height; ++i) {
        const Four row = transform_output(load_six(halfway[i][0], kLanes));
        poison = scaled_sum(0, (row.at[0] + row.at[1]) + (row.at[2] + row.at[3]), poison);
        DECANT_UNROLL
        for (int j = 0; j < kWinogradTile; ++j) {
          if (j >= width) break;
          const int64_t pixel = i * size.x + j;
          Vector value = row.at[j] + bias;
          if (addend.data) value += load(addend.row(pixel) + filter, filters - filter);
          store(bounds.apply(value), output.row(pixel) + filter, filters - filter);
        }
      }
    }
    for (int64_t i = 0; !bounds.suffice && i < height; ++i) {
      const Rows row = output.from(i * size.x, 0);
      unary(block_.epilogue.activation, row, row, {width, filters});
    }
    return poison;
  }

  static constexpr int kTileGroup = 4;
  static constexpr int64_t kFewTiles = kLanes == 16 ? 8 : 0;
  static constexpr int64_t kHalfwayRow = winograd_point_stride(kWinogradDepth, 3 * kLanes);
  static constexpr int64_t kTransformedPanel = winograd_point_stride(kWinogradDepth, kPanelWidth);

  const WinogradBlock block_;
  const Bounds bounds_;
  const int64_t input_point_stride_;
  const int64_t product_point_stride_;
};

}  // namespace

bool winograd(const WinogradBlock& block) { return Convolver(block).run(); }

}  // namespace decant::cpu::DECANT_ISA
