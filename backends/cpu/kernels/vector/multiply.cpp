#include "decant/backends/cpu/kernels/vector/tiling.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// Slower than f32. It lets the bf16 path be tested on processors that lack the instruction.
struct EmulatedBf16Products : FloatProducts {
  static constexpr bool kIsNative = false;

  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    const auto first = [](Vector pair) { return from_bits(hn::ShiftLeft<16>(bits_of(pair))); };
    const auto second = [](Vector pair) {
      return from_bits(bits_of(pair) & splat_integer(~0xFFFF));
    };
    sum = hn::MulAdd(first(a), first(b), hn::MulAdd(second(a), second(b), sum));
  }
};

#if HWY_TARGET == HWY_AVX3
// Highway has no dot product of bf16 pairs yet, so this names the instruction.
struct Bf16Products : FloatProducts {
  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#endif

template <typename Products>
class Multiplier {
 public:
  explicit Multiplier(const Product& product) : product_(product), finisher_(product_) {}

  void run() {
    for_each_tile<Products>(product_, prefetch_,
                            [&](auto rows, auto vectors, int64_t row, int64_t column,
                                int64_t width) { compute<rows(), vectors()>(row, column, width); });
  }

 private:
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
    tile.for_each([](Vector& sum, int, int64_t) { sum = splat(0); });

    tile.accumulate(product_.a.from(first_row, 0), product_.b.row(first_column / kPanelWidth),
                    product_.depth, prefetch_);

    // Last, because a sum that began with a large bias would round each product at that size.
    if (const float* bias = product_.epilogue.bias) {
      tile.for_each(
          [&](Vector& sum, int, int64_t column) { sum += load(bias + first_column + column); });
    }
    const Bounds bounds = finisher_.bounds();
    if (width != kVectors * kLanes || !bounds.suffice) {
      tile.store_to(finisher_.sums());
      return finisher_.finish(first_row, first_column, {kRows, width});
    }
    if (addend.data) {
      tile.for_each(
          [&](Vector& sum, int row, int64_t column) { sum += load(addend.row(row) + column); });
    }
    if (product_.epilogue.activation.kind == UnaryKind::clamp) {
      tile.for_each([&](Vector& sum, int, int64_t) { sum = bounds.apply(sum); });
    }
    tile.store_to(c);
  }

  const Product product_;
  Finisher finisher_;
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

void Finisher::finish(int64_t first_row, int64_t first_column, Extent extent) {
  const Unary& activation = product_.epilogue.activation;
  const ConstRows addend = product_.epilogue.addend.from(first_row, first_column);
  const Rows c = product_.c.from(first_row, first_column);
  const Rows tile = sums();
  const Bounds bounds = bounds_;
  const auto for_each = [&](const auto& visit) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      for_each_vector(extent.columns, [&](int64_t at, int64_t count) { visit(row, at, count); });
    }
  };
  const auto total = [&](int64_t row, int64_t at, int64_t count) {
    const Vector sum = load(tile.row(row) + at);
    return addend.data ? sum + load(addend.row(row) + at, count) : sum;
  };
  if (bounds.suffice) {
    return for_each([&](int64_t row, int64_t at, int64_t count) {
      store(bounds.apply(total(row, at, count)), c.row(row) + at, count);
    });
  }
  if (addend.data) {
    for_each([&](int64_t row, int64_t at, int64_t count) {
      store(total(row, at, count), tile.row(row) + at);
    });
  }
  const int64_t vectors = divide_up(extent.columns, kLanes);
  if (extent.rows == kTileRows && extent.columns % kLanes == 0) {
    return map_(activation, tile, c, vectors, true);
  }
  std::fill(tile.row(extent.rows), tile.row(kTileRows), 0.0f);
  map_(activation, tile, tile, vectors, true);
  copy(tile, c, extent);
}

void multiply(const Product& product) {
  if (product.arithmetic == Arithmetic::f32) return Multiplier<FloatProducts>(product).run();
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512bf16")) return Multiplier<Bf16Products>(product).run();
#endif
  Multiplier<EmulatedBf16Products>(product).run();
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
