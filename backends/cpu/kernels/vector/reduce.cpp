// Reductions, and the normalizations that are built from them.
#include <cmath>

#include "decant/backends/cpu/kernels/vector/math.h"

namespace decant::cpu::DECANT_ISA {
namespace {

// Long sums are added up in pieces of this many terms, to keep rounding errors from piling up.
constexpr int64_t kPiece = 256;
// Independent partial results, which hide the latency of combining.
constexpr int kChains = 4;
constexpr int64_t kStrip = kChains * kLanes;

struct Sum {
  static constexpr float kNeutral = 0;
  static Vector combine(Vector a, Vector b) { return a + b; }
  static float across(Vector a) { return sum_of_lanes(a); }
};

struct Maximum {
  static constexpr float kNeutral = -kInfinity;
  static Vector combine(Vector a, Vector b) { return maximum(a, b); }
  static float across(Vector a) {
    return hn::AllTrue(Floats(), a == a) ? hn::GetLane(hn::MaxOfLanes(Floats(), a)) : NAN;
  }
};

struct Minimum {
  static constexpr float kNeutral = kInfinity;
  static Vector combine(Vector a, Vector b) { return minimum(a, b); }
  static float across(Vector a) { return -Maximum::across(hn::Neg(a)); }
};

// For softmax, where a NaN reaches the whole row by way of the sum.
struct MaximumOfNumbers {
  static constexpr float kNeutral = -kInfinity;
  static Vector combine(Vector a, Vector b) { return hn::Max(a, b); }
  static float across(Vector a) { return hn::GetLane(hn::MaxOfLanes(Floats(), a)); }
};

template <typename Function>
void with_reducer(Reduction reduction, const Function& function) {
  if (reduction == Reduction::sum) return function(Sum());
  if (reduction == Reduction::maximum) return function(Maximum());
  function(Minimum());
}

template <typename Reducer, typename Term>
HWY_INLINE float reduce_row(const float* row, int64_t count, const Term& term) {
  const Vector neutral = splat(Reducer::kNeutral);
  Vector total = neutral;
  int64_t at = 0;
  while (at + kStrip <= count) {
    Vector parts[kChains] = {neutral, neutral, neutral, neutral};
    const int64_t end = std::min(count, at + kPiece * kStrip);
    for (; at + kStrip <= end; at += kStrip) {
      DECANT_UNROLL
      for (int i = 0; i < kChains; ++i) {
        parts[i] = Reducer::combine(parts[i], term(load(row + at + i * kLanes)));
      }
    }
    total = Reducer::combine(total, Reducer::combine(Reducer::combine(parts[0], parts[1]),
                                                     Reducer::combine(parts[2], parts[3])));
  }
  for (; at < count; at += kLanes) {
    const auto valid = hn::FirstN(Floats(), std::min(kLanes, count - at));
    total =
        Reducer::combine(total, hn::IfThenElse(valid, term(load(row + at, count - at)), neutral));
  }
  return Reducer::across(total);
}

template <typename Reducer>
HWY_INLINE float reduce_row(const float* row, int64_t count) {
  return reduce_row<Reducer>(row, count, [](Vector x) { return x; });
}

// Reduces `kVectors` vectors of columns, of which the last may be short.
template <typename Reducer, int kVectors>
HWY_INLINE void reduce_columns(const Box<float>& box, int64_t column, int64_t last_count,
                               float scale, float* out) {
  const auto count = [&](int vector) { return vector == kVectors - 1 ? last_count : kLanes; };
  Vector totals[kVectors];
  std::fill_n(totals, kVectors, splat(Reducer::kNeutral));
  for (int64_t z = 0; z < box.sizes[0]; ++z) {
    for (int64_t y = 0; y < box.sizes[1]; ++y) {
      const float* line = box.data + z * box.strides[0] + y * box.strides[1] + column;
      for (int64_t first = 0; first < box.sizes[2]; first += kPiece) {
        Vector piece[kVectors];
        std::fill_n(piece, kVectors, splat(Reducer::kNeutral));
        for (int64_t x = first; x < std::min(box.sizes[2], first + kPiece); ++x) {
          DECANT_UNROLL
          for (int i = 0; i < kVectors; ++i) {
            const float* from = line + x * box.strides[2] + i * kLanes;
            piece[i] = Reducer::combine(piece[i], load(from, count(i)));
          }
        }
        DECANT_UNROLL
        for (int i = 0; i < kVectors; ++i) {
          totals[i] = Reducer::combine(totals[i], piece[i]);
        }
      }
    }
  }
  DECANT_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    store(totals[i] * splat(scale), out + column + i * kLanes, count(i));
  }
}

// The softmax of at most a bundle of rows. They go through each stage side by side, so that the
// latencies of one row's reductions hide behind the others'.
template <bool kLogarithm>
HWY_INLINE void softmax_of_rows(ConstRows in, Rows out, Extent extent) {
  const float* from[Bundle::kSize];
  float* to[Bundle::kSize];
  Bundle peaks;
  for (int i = 0; i < Bundle::kSize; ++i) {
    const int64_t row = std::min<int64_t>(i, extent.rows - 1);  // the last may stand in for more
    from[i] = in.row(row);
    to[i] = out.row(row);
    peaks.parts[i] = splat(reduce_row<MaximumOfNumbers>(from[i], extent.columns));
  }
  Bundle totals = 0.0f;
  for_each_vector(extent.columns, [&](int64_t at, int64_t count) DECANT_INLINE_LAMBDA {
    Bundle values;
    DECANT_UNROLL
    for (int i = 0; i < Bundle::kSize; ++i) {
      values.parts[i] = load_or(splat(-kInfinity), from[i] + at, count);
    }
    values = values - peaks;
    const Bundle powers = exp2(values * std::numbers::log2e_v<float>);
    totals = totals + powers;
    DECANT_UNROLL
    for (int i = 0; i < Bundle::kSize; ++i) {
      store((kLogarithm ? values : powers).parts[i], to[i] + at, count);
    }
  });
  totals = each([](Vector x) { return hn::SumOfLanes(Floats(), x); }, totals);
  const Bundle norms = kLogarithm ? logarithm(totals) : 1.0f / totals;
  for (int64_t row = 0; row < extent.rows; ++row) {
    float* values = to[row];
    for_each_vector(extent.columns, [&, norm = norms.parts[row]](int64_t at, int64_t count) {
      const Vector value = load(values + at, count);
      store(kLogarithm ? value - norm : value * norm, values + at, count);
    });
  }
}

template <bool kLogarithm>
void softmax_by_bundles(ConstRows in, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; row += Bundle::kSize) {
    softmax_of_rows<kLogarithm>(
        in.from(row, 0), out.from(row, 0),
        {std::min<int64_t>(Bundle::kSize, extent.rows - row), extent.columns});
  }
}

}  // namespace

void reduce_rows(Reduction reduction, ConstRows in, Extent extent, float scale, float* out) {
  with_reducer(reduction, [&]<typename Reducer>(Reducer) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      out[row] = reduce_row<Reducer>(in.row(row), extent.columns) * scale;
    }
  });
}

void reduce_box(Reduction reduction, const Box<float>& box, float scale, float* out) {
  with_reducer(reduction, [&]<typename Reducer>(Reducer) {
    int64_t column = 0;
    for (; column + kStrip <= box.columns; column += kStrip) {
      reduce_columns<Reducer, kChains>(box, column, kLanes, scale, out);
    }
    for (; column < box.columns; column += kLanes) {
      reduce_columns<Reducer, 1>(box, column, box.columns - column, scale, out);
    }
  });
}

void largest_bytes(const Box<uint8_t>& box, uint8_t* out) {
  const auto reduce = [&](auto tag, int64_t column) {
    auto largest = hn::Zero(tag);
    for (int64_t z = 0; z < box.sizes[0]; ++z) {
      for (int64_t y = 0; y < box.sizes[1]; ++y) {
        const uint8_t* line = box.data + z * box.strides[0] + y * box.strides[1] + column;
        for (int64_t x = 0; x < box.sizes[2]; ++x) {
          largest = hn::Max(largest, hn::LoadU(tag, line + x * box.strides[2]));
        }
      }
    }
    hn::StoreU(largest, tag, out + column);
  };
  int64_t column = 0;
  const auto cover_with = [&](auto tag) {
    for (const int64_t width = hn::Lanes(tag); column + width <= box.columns; column += width) {
      reduce(tag, column);
    }
  };
  cover_with(hn::ScalableTag<uint8_t>());
  cover_with(hn::CappedTag<uint8_t, 8>());
  cover_with(hn::CappedTag<uint8_t, 1>());
}

void normalize(const Normalization& normalization, ConstRows in, Rows out, Extent extent) {
  // The statistics of several rows come first, so that their latencies overlap.
  constexpr int64_t kGroup = 4;
  const float* scale = normalization.scale;
  const float* shift = normalization.shift;
  const int64_t columns = extent.columns;
  for (int64_t first = 0; first < extent.rows; first += kGroup) {
    const int64_t rows = std::min(kGroup, extent.rows - first);
    float means[kGroup];
    float factors[kGroup];
    for (int64_t row = 0; row < rows; ++row) {
      means[row] = reduce_row<Sum>(in.row(first + row), columns) / columns;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Vector mean = splat(means[row]);
      const float squares = reduce_row<Sum>(in.row(first + row), columns,
                                            [&](Vector x) { return (x - mean) * (x - mean); });
      factors[row] = 1 / (std::sqrt(squares / columns + normalization.inner_epsilon) +
                          normalization.outer_epsilon);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Vector mean = splat(means[row]);
      const Vector factor = splat(factors[row]);
      const float* from = in.row(first + row);
      float* to = out.row(first + row);
      for_each_vector(columns, [&](int64_t at, int64_t count) {
        Vector value = (load(from + at, count) - mean) * factor;
        if (scale) value *= load(scale + at, count);
        if (shift) value += load(shift + at, count);
        store(value, to + at, count);
      });
    }
  }
}

void softmax(ConstRows in, Rows out, Extent extent) { softmax_by_bundles<false>(in, out, extent); }

void log_softmax(ConstRows in, Rows out, Extent extent) {
  softmax_by_bundles<true>(in, out, extent);
}

}  // namespace decant::cpu::DECANT_ISA
