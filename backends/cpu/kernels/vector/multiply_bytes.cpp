// Exact products of bytes. Highway has no dot products of integers yet, so they are named here.
#include "decant/backends/cpu/kernels/vector/quantize.h"
#include "decant/backends/cpu/kernels/vector/tiling.h"

namespace decant::cpu::DECANT_ISA {
namespace {

struct IntegerProducts {
  // What the products take off each byte of the left side.
  static constexpr int32_t kLeftShift = 0;

  static Vector total(Vector a, Vector b) { return from_bits(bits_of(a) + bits_of(b)); }
};

// Widens the bytes to 16 bits first. x86's older product of bytes would be faster, but saturates.
struct WidenedProducts : IntegerProducts {
  static constexpr bool kIsNative = false;

  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    const auto left = hn::BitCast(hn::ScalableTag<uint16_t>(), a);
    const Halves right = hn::BitCast(HalvesTag(), b);
    add_pairs(sum, hn::BitCast(HalvesTag(), left) & hn::Set(HalvesTag(), 0xFF),
              hn::ShiftRight<8>(hn::ShiftLeft<8>(right)));
    add_pairs(sum, hn::BitCast(HalvesTag(), hn::ShiftRight<8>(left)), hn::ShiftRight<8>(right));
  }

 private:
  using HalvesTag = hn::ScalableTag<int16_t>;
  using Halves = hn::Vec<HalvesTag>;

  static HWY_INLINE void add_pairs(Vector& sum, Halves a, Halves b) {
#if HWY_ARCH_X86 && HWY_NATIVE_FMA
    Vector products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(a.raw), "vm"(b.raw));
#elif HWY_ARCH_X86
    sum = total(sum, from_bits({_mm_madd_epi16(a.raw, b.raw)}));
#else
    // A product of two bytes fits 16 bits.
    sum = from_bits(IntegerVector(vpadalq_s16(bits_of(sum).raw, vmulq_s16(a.raw, b.raw))));
#endif
  }
};

#if HWY_ARCH_ARM
// Arm multiplies signed bytes by signed bytes.
struct DotProducts : IntegerProducts {
  static constexpr bool kIsNative = true;
  static constexpr int32_t kLeftShift = 128;

  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
    const IntegerVector shifted = bits_of(a) ^ splat_integer(static_cast<int32_t>(0x80808080));
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(shifted.raw), "w"(b.raw));
  }
};
#elif HWY_NATIVE_FMA
struct DotProducts : IntegerProducts {
  static constexpr bool kIsNative = true;

  HWY_INLINE void operator()(Vector& sum, Vector a, Vector b) const {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#endif
  }
};
#else
using DotProducts = WidenedProducts;
#endif

HWY_INLINE IntegerVector load_integers(const int32_t* from) { return hn::LoadU(Integers(), from); }

// Turns a tile's integer sums into floats, or into bytes again.
class Scaler {
 public:
  Scaler(const ByteProduct& bytes, int32_t left_shift)
      : bytes_(bytes), left_shift_(left_shift), finisher_(bytes.product) {
    std::fill_n(sums().data, kTileRows * kPanelWidth, 0.0f);
  }

  Rows sums() { return finisher_.sums(); }

  HWY_NOINLINE void finish(int64_t row, int64_t column, Extent extent) {
    if (bytes_.columns.zero_points) subtract_zero_points(row, column, extent);
    if (!bytes_.quantization) {
      for (int64_t at = 0; at < extent.columns; at += kLanes) {
        const Bundle values = scaled(column, at);
        DECANT_UNROLL
        for (int i = 0; i < kTileRows; ++i) {
          store(values.parts[i], sums().row(i) + at);
        }
      }
      return finisher_.finish(row, column, extent);
    }
    if (extent.columns % kLanes != 0) return quantize<false>(row, column, extent);
    if (extent.rows == kTileRows) return quantize<true>(row, column, {kTileRows, extent.columns});
    quantize<true>(row, column, extent);
  }

 private:
  void subtract_zero_points(int64_t first_row, int64_t column, Extent extent) {
    const int32_t* zero_points = bytes_.columns.zero_points + bytes_.first_column + column;
    for (int64_t row = 0; row < extent.rows; ++row) {
      const IntegerVector row_sum =
          splat_integer(bytes_.row_sums[first_row + row] - left_shift_ * bytes_.bytes_per_row);
      for (int64_t at = 0; at < extent.columns; at += kLanes) {
        float* sum = sums().row(row) + at;
        store(from_bits(bits_of(load(sum)) - row_sum * load_integers(zero_points + at)), sum);
      }
    }
  }

  // One vector of each of the tile's rows.
  HWY_INLINE Bundle scaled(int64_t column, int64_t at) {
    Bundle values;
    DECANT_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      values.parts[i] = hn::ConvertTo(Floats(), bits_of(load(sums().row(i) + at)));
    }
    const Vector steps = load(bytes_.columns.steps + bytes_.first_column + column + at);
    return multiply_add(values, steps * splat(bytes_.left_step),
                        load(bytes_.product.epilogue.bias + column + at));
  }

  template <bool kFillsVectors>
  HWY_INLINE void quantize(int64_t row, int64_t column, Extent extent) {
    const Quantization quantization = *bytes_.quantization;
    const ConstBytes addend = bytes_.addend.from(row, column);
    const Bytes result = bytes_.result.from(row, column);
    _Pragma("GCC unroll 1") for (int64_t at = 0; at < extent.columns; at += kLanes) {
      const int64_t count = kFillsVectors ? kLanes : extent.columns - at;
      store_quantized(scaled(column, at), quantization, bytes_.first_column + column + at,
                      addend.from(0, at), result.from(0, at), {extent.rows, count});
    }
  }

  const ByteProduct& bytes_;
  int32_t left_shift_;
  Finisher finisher_;
};

template <typename Products>
class ByteMultiplier {
 public:
  explicit ByteMultiplier(const ByteProduct& bytes)
      : bytes_(bytes), scaler_(bytes, Products::kLeftShift) {}

  void run() {
    for_each_tile<Products>(
        bytes_.product, prefetch_,
        [&](auto rows, auto vectors, int64_t row, int64_t column, int64_t width) {
          prefetch_tile(row, column, rows());
          if (bytes_.taps) {
            compute<rows(), vectors(), true>(row, column);
          } else {
            compute<rows(), vectors(), false>(row, column);
          }
          scaler_.finish(row, column, {rows(), width});
        });
  }

 private:
  void prefetch_tile(int64_t first_row, int64_t column, int64_t rows) const {
    for (int64_t row = first_row; bytes_.quantization && row < first_row + rows; ++row) {
      __builtin_prefetch(bytes_.result.row(row) + column, 1);
      if (bytes_.addend.data) __builtin_prefetch(bytes_.addend.row(row) + column);
    }
  }

  template <int kRows, int kVectors, bool kIsDepthwise>
  HWY_NOINLINE HWY_FLATTEN void compute(int64_t first_row, int64_t first_column) {
    const Product& product = bytes_.product;
    const int32_t* column_sums = bytes_.columns.sums + bytes_.first_column + first_column;
    const IntegerVector excess = splat_integer(Products::kLeftShift - bytes_.left_zero_point);
    Tile<kRows, kVectors, Products> tile;
    tile.for_each([&](Vector& sum, int, int64_t column) {
      sum = from_bits(excess * load_integers(column_sums + column));
    });
    const float* panel = product.b.row(first_column / kPanelWidth);
    if constexpr (kIsDepthwise) {
      tile.accumulate_by_column(product.a.from(first_row, first_column), bytes_.taps, panel,
                                product.depth);
    } else {
      tile.accumulate(product.a.from(first_row, 0), panel, product.depth, prefetch_);
    }
    tile.store_to(scaler_.sums());
  }

  const ByteProduct& bytes_;
  Scaler scaler_;
  Prefetch prefetch_{};
};

}  // namespace

void multiply_bytes(const ByteProduct& product) { ByteMultiplier<WidenedProducts>(product).run(); }

void multiply_bytes_by_dot_products(const ByteProduct& product) {
  ByteMultiplier<DotProducts>(product).run();
}

}  // namespace decant::cpu::DECANT_ISA
