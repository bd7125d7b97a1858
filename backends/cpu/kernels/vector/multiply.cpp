#include "decant/backends/cpu/kernels/vector/tile.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// Weights up to this many numbers stay in the L2 cache while the rows of `a` pass by.
constexpr int64_t kResidentWeights = 32 * 1024;

// Highway has no dot products of pairs yet, so these name the instructions.
struct IntegerProducts {
  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
    Vector products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_X86
    sum = total(sum, from_bits({_mm_madd_epi16(bits_of(a).raw, bits_of(b).raw)}));
#else
    const int16x8_t x = vreinterpretq_s16_f32(a.raw);
    const int16x8_t y = vreinterpretq_s16_f32(b.raw);
    const int32x4_t products =
        vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
    sum = total(sum, from_bits(IntegerVector(products)));
#endif
  }
  static Vector total(Vector a, Vector b) { return from_bits(bits_of(a) + bits_of(b)); }
};

// Slower than f32. It lets the bf16 path be tested on processors that lack the instruction.
struct EmulatedBf16Products : FloatProducts {
  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    const auto first = [](Vector pair) { return from_bits(hn::ShiftLeft<16>(bits_of(pair))); };
    const auto second = [](Vector pair) {
      return from_bits(bits_of(pair) & splat_integer(~0xFFFF));
    };
    sum = hn::MulAdd(first(a), first(b), hn::MulAdd(second(a), second(b), sum));
  }
};

#if HWY_TARGET == HWY_AVX3
struct VnniProducts : IntegerProducts {
  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};

struct Bf16Products : FloatProducts {
  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#endif

template <typename Products>
class Multiplier {
 public:
  explicit Multiplier(const Product& product)
      : product_(product), bounds_(product.epilogue.activation) {}

  void run() {
    const bool weights_stay = product_.depth * product_.extent.columns <= kResidentWeights;
    const bool by_rows = weights_stay && !product_.upcoming && product_.extent.rows > 2 * kTileRows;
    by_rows ? run_by_rows() : run_by_panels();
  }

 private:
  // Keeps a panel in the L1 cache for all rows, and fetches the next panel meanwhile.
  void run_by_panels() {
    const auto [rows, columns] = product_.extent;
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      const bool last = column + kPanelWidth >= columns;
      const float* next = last ? product_.upcoming : product_.b.row(column / kPanelWidth + 1);
      prefetch_ = next ? Prefetch::spread(next, product_.depth * kPanelWidth,
                                          divide_up(rows, kTileRows), product_.depth)
                       : Prefetch{product_.b.data, 0};
      for (int64_t row = 0, height = 0; row < rows; row += height) {
        height = next_tile_rows(rows - row);
        run_tile(row, height, column);
      }
      activate(0, column, {rows, std::min(kPanelWidth, columns - column)});
    }
  }

  // Reads `a` and writes `c` once and in order, and fetches the next rows of `a` meanwhile.
  void run_by_rows() {
    const auto [rows, columns] = product_.extent;
    prefetch_ = Prefetch::spread(nullptr, kTileRows * product_.depth,
                                 divide_up(columns, kPanelWidth), product_.depth);
    for (int64_t row = 0, height = 0; row < rows; row += height) {
      height = next_tile_rows(rows - row);
      prefetch_.next = product_.a.row(row + height);
      for (int64_t column = 0; column < columns; column += kPanelWidth) {
        run_tile(row, height, column);
      }
      activate(row, 0, {height, columns});
    }
  }

  HWY_INLINE void run_tile(int64_t row, int64_t height, int64_t column) {
    const int64_t width = std::min(kPanelWidth, product_.extent.columns - column);
    with_constant<kTileRows>(height, [&](auto rows) {
      if constexpr (std::is_same_v<Products, FloatProducts>) {
        with_constant<kTileVectors>(divide_up(width, kLanes), [&](auto vectors) {
          compute<rows(), vectors()>(row, column, width);
        });
      } else {
        compute<rows(), kTileVectors>(row, column, width);
      }
    });
  }

  template <int kRows, int kVectors>
  HWY_NOINLINE HWY_FLATTEN void compute(int64_t first_row, int64_t first_column, int64_t width) {
    const Rows c = product_.c.from(first_row, first_column);
    const ConstRows addend = product_.epilogue.addend.from(first_row, first_column);
    Tile<kRows, kVectors, Products> tile;
    tile.for_each([&](Vector&, int row, int64_t column) {
      if (column % kLineFloats != 0) return;
      __builtin_prefetch(c.row(row) + column, 1);
      if (addend.data) __builtin_prefetch(addend.row(row) + column);
    });
    const float* bias = product_.epilogue.bias;
    if (bias) __builtin_prefetch(bias + first_column);
    tile.clear();

    tile.accumulate(product_.a.from(first_row, 0), product_.b.row(first_column / kPanelWidth),
                    product_.depth, prefetch_);

    if constexpr (std::is_base_of_v<IntegerProducts, Products>) {
      const float* scale = product_.epilogue.scale + first_column;
      tile.for_each([&](Vector& sum, int, int64_t column) {
        sum = hn::ConvertTo(Floats(), bits_of(sum)) * load(scale + column);
      });
    }
    if (bias) {
      tile.for_each(
          [&](Vector& sum, int, int64_t column) { sum += load(bias + first_column + column); });
    }
    if (HWY_UNLIKELY(width != kVectors * kLanes)) {
      float sums[kRows][kPanelWidth];
      tile.for_each([&](Vector& sum, int row, int64_t column) { store(sum, &sums[row][column]); });
      return finish_ragged({sums[0], kPanelWidth}, addend, c, {kRows, width});
    }
    if (addend.data) {
      tile.for_each(
          [&](Vector& sum, int row, int64_t column) { sum += load(addend.row(row) + column); });
    }
    if (product_.epilogue.activation.kind == UnaryKind::clamp) {
      tile.for_each([&](Vector& sum, int, int64_t) { sum = bounds_.apply(sum); });
    }
    tile.for_each([&](Vector& sum, int row, int64_t column) { store(sum, c.row(row) + column); });
  }

  HWY_NOINLINE void finish_ragged(ConstRows sums, ConstRows addend, Rows c, Extent extent) const {
    for (int64_t row = 0; row < extent.rows; ++row) {
      for (int64_t column = 0; column < extent.columns; column += kLanes) {
        const int64_t count = extent.columns - column;
        Vector sum = load(sums.row(row) + column);
        if (addend.data) sum += load(addend.row(row) + column, count);
        store(bounds_.apply(sum), c.row(row) + column, count);
      }
    }
  }

  void activate(int64_t row, int64_t column, Extent extent) const {
    if (bounds_.suffice) return;
    const Rows c = product_.c.from(row, column);
    unary(product_.epilogue.activation, c, c, extent);
  }

  const Product product_;
  const Bounds bounds_;
  Prefetch prefetch_{};
};

// The dot products of one row with `kCount` others.
template <int kCount>
void dot_rows(const float* row, ConstRows others, int64_t depth, float* results) {
  Vector sums[kCount];
  std::fill_n(sums, kCount, splat(0));
  for (int64_t k = 0; k < depth; k += kLanes) {
    const Vector value = load(row + k, depth - k);
    DECANT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      sums[i] = hn::MulAdd(value, load(others.row(i) + k, depth - k), sums[i]);
    }
  }
  for (int i = 0; i < kCount; ++i) {
    results[i] = sum_of_lanes(sums[i]);
  }
}

}  // namespace

void multiply(const Product& product) {
  if (product.arithmetic == Arithmetic::f32) return Multiplier<FloatProducts>(product).run();
  const bool integers = product.arithmetic == Arithmetic::i16;
#if HWY_TARGET == HWY_AVX3
  if (integers && __builtin_cpu_supports("avx512vnni"))
    return Multiplier<VnniProducts>(product).run();
  if (!integers && __builtin_cpu_supports("avx512bf16"))
    return Multiplier<Bf16Products>(product).run();
#endif
  integers ? Multiplier<IntegerProducts>(product).run()
           : Multiplier<EmulatedBf16Products>(product).run();
}

void multiply_transposed(const Product& product) {
  constexpr int kGroup = 4;
  const auto [rows, columns] = product.extent;
  for (int64_t column = 0; column < columns; column += kGroup) {
    with_constant<kGroup>(columns - column, [&](auto count) {
      for (int64_t row = 0; row < rows; ++row) {
        dot_rows<count()>(product.a.row(row), product.b.from(column, 0), product.depth,
                          product.c.row(row) + column);
      }
    });
  }
  if (product.epilogue.addend.data) {
    binary(Binary::add, {product.c}, {product.epilogue.addend}, product.c, product.extent);
  }
}

}  // namespace decant::cpu::DECANT_ISA
