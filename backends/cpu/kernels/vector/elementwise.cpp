#include "decant/backends/cpu/kernels/vector/math.h"

namespace decant::cpu::DECANT_ISA {
namespace {

template <UnaryKind kKind>
HWY_INLINE Bundle evaluate(const Bundle& x, const Unary& function) {
  using enum UnaryKind;
  const float alpha = function.alpha;
  const float beta = function.beta;
  if constexpr (kKind == identity) return x;
  if constexpr (kKind == clamp) return clamped(x, alpha, beta);
  if constexpr (kKind == leaky_relu) return if_below(x, 0.0f, x * alpha, x);
  if constexpr (kKind == elu) return if_below(x, 0.0f, negative_expm1(x) * alpha, x);
  if constexpr (kKind == sigmoid) return 1.0f / one_plus_exp(x, -1.0f);
  if constexpr (kKind == hard_sigmoid) return ramp(x);
  if constexpr (kKind == swish) return x / one_plus_exp(x, -1.0f);
  if constexpr (kKind == hard_swish) return x * ramp(x);
  if constexpr (kKind == gelu_erf) return gelu(x);
  if constexpr (kKind == gelu_tanh) return x / gelu_denominator(x);
  if constexpr (kKind == tanh) return hyperbolic_tangent(x);
  if constexpr (kKind == erf) return error_function(x);
  if constexpr (kKind == exp) return exponential(x);
  if constexpr (kKind == sqrt) return each([](Vector v) { return hn::Sqrt(v); }, x);
  if constexpr (kKind == square) return x * x;
  if constexpr (kKind == cube) return x * x * x;
  if constexpr (kKind == abs) return magnitude(x);
  if constexpr (kKind == negative) return x * -1.0f;
  if constexpr (kKind == floor) return each([](Vector v) { return hn::Floor(v); }, x);
  if constexpr (kKind == ceiling) return each([](Vector v) { return hn::Ceil(v); }, x);
  if constexpr (kKind == round) return each([](Vector v) { return hn::Round(v); }, x);
  if constexpr (kKind == truncate) {
    return without_nan(each([](Vector v) { return hn::Trunc(v); }, x) + 0.0f);
  }
  if constexpr (kKind == snap)
    return clamped(evaluate<round>(x, function) + function.zero_point, alpha, beta);
  if constexpr (kKind == quantize) return without_nan(evaluate<snap>(x, function) + 0.0f);
  if constexpr (kKind == log) return logarithm(x);
  if constexpr (kKind == softplus) return soft_plus(x);
  if constexpr (kKind == mish) return x * mish_factor(x);
  if constexpr (kKind == sine || kKind == cosine) return sinusoid<kKind == cosine>(x);
}

template <UnaryKind kKind>
HWY_NOINLINE void map_bundles(const Unary& parameters, ConstRows in, Rows out, int64_t bundles,
                              bool across) {
  const Unary function = parameters;  // a copy, which the stores cannot alias
  const bool has_affine_part = function.has_affine_part();
  for (; bundles > 0; --bundles) {
    Bundle values;
    DECANT_UNROLL
    for (int i = 0; i < Bundle::kSize; ++i) {
      values.parts[i] = load(in.row(i));
    }
    values = evaluate<kKind>(values, function);
    if (has_affine_part)
      values = multiply_add(values + function.shift, function.gain, function.offset);
    DECANT_UNROLL
    for (int i = 0; i < Bundle::kSize; ++i) {
      store(values.parts[i], out.row(i));
    }
    in.data += across ? kLanes : Bundle::kSize * in.stride;
    out.data += across ? kLanes : Bundle::kSize * out.stride;
  }
}

// Feeds a matrix to `map_bundles`: directly where it fills them, and the rest through a buffer.
class Mapper {
 public:
  explicit Mapper(const Unary& function)
      : function_(function), map_bundles_(tile_map(function.kind)) {}

  // Bundles run along the rows as far as they can, and down the columns that remain.
  void map(ConstRows in, Rows out, Extent extent) {
    const int64_t along = extent.columns / Bundle::kFloats;
    for (int64_t row = 0; along > 0 && row < extent.rows; ++row) {
      map_bundles_(function_, {in.row(row), kLanes}, {out.row(row), kLanes}, along, false);
    }
    for (int64_t column = along * Bundle::kFloats; column < extent.columns; column += kLanes) {
      const int64_t count = extent.columns - column;
      const int64_t down = count >= kLanes ? extent.rows / Bundle::kSize : 0;
      if (down > 0) map_bundles_(function_, in.from(0, column), out.from(0, column), down, false);
      for (int64_t row = down * Bundle::kSize; row < extent.rows; ++row) {
        store(load(in.row(row) + column, count), buffer_[waiting_]);
        targets_[waiting_++] = {out.row(row) + column, count};
        if (waiting_ == Bundle::kSize) flush();
      }
    }
    if (waiting_ > 0) flush();
  }

 private:
  struct Target {
    float* data;
    int64_t count;
  };

  void flush() {
    for (int i = waiting_; i < Bundle::kSize; ++i) {
      store(splat(0), buffer_[i]);
    }
    map_bundles_(function_, {buffer_[0], kLanes}, {buffer_[0], kLanes}, 1, false);
    for (int i = 0; i < waiting_; ++i) {
      store(load(buffer_[i]), targets_[i].data, targets_[i].count);
    }
    waiting_ = 0;
  }

  const Unary& function_;
  TileMap map_bundles_;
  int waiting_ = 0;
  Target targets_[Bundle::kSize];
  HWY_ALIGN float buffer_[Bundle::kSize][kLanes];
};

template <bool kLeftRepeats, bool kRightRepeats, typename Function>
void combine_rows(Function function, ConstRows left, ConstRows right, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* a = left.row(row);
    const float* b = right.row(row);
    float* result = out.row(row);
    const Vector first_a = splat(*a);
    const Vector first_b = splat(*b);
    for_each_vector(extent.columns, [&](int64_t at, int64_t count) {
      store(function(kLeftRepeats ? first_a : load(a + at, count),
                     kRightRepeats ? first_b : load(b + at, count)),
            result + at, count);
    });
  }
}

template <typename Function>
void combine(Function function, const Operand& left, const Operand& right, Rows out,
             Extent extent) {
  if (left.repeats && right.repeats) {
    combine_rows<true, true>(function, left.rows, right.rows, out, extent);
  } else if (left.repeats) {
    combine_rows<true, false>(function, left.rows, right.rows, out, extent);
  } else if (right.repeats) {
    combine_rows<false, true>(function, left.rows, right.rows, out, extent);
  } else {
    combine_rows<false, false>(function, left.rows, right.rows, out, extent);
  }
}

}  // namespace

TileMap tile_map(UnaryKind kind) {
  TileMap found = nullptr;
  with_constant<static_cast<int>(UnaryKind::last) + 1>(
      static_cast<int>(kind) + 1,
      [&](auto number) { found = map_bundles<static_cast<UnaryKind>(number() - 1)>; });
  return found;
}

void unary(const Unary& function, ConstRows in, Rows out, Extent extent) {
  if (in.stride == extent.columns && out.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  if (function.kind != UnaryKind::identity || function.has_affine_part())
    return Mapper(function).map(in, out, extent);
  if (in.data != out.data) copy(in, out, extent);
}

void blend(ConstRows in, const int64_t* sources, const float* weights, int64_t taps, Rows out,
           Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row, sources += taps, weights += taps) {
    for_each_vector(extent.columns, [&](int64_t at, int64_t count) {
      Vector sum = splat(0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (weights[tap] == 0) continue;
        sum = hn::MulAdd(splat(weights[tap]), load(in.row(sources[tap]) + at, count), sum);
      }
      store(sum, out.row(row) + at, count);
    });
  }
}

void hide(ConstBytes keep, Rows scores, Extent extent) {
  const Integers integers;
  const hn::Rebind<uint8_t, Floats> bytes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* flags = keep.row(row);
    float* values = scores.row(row);
    int64_t at = 0;
    for (; at + kLanes <= extent.columns; at += kLanes) {
      const auto hidden =
          hn::PromoteTo(integers, hn::LoadU(bytes, flags + at)) == hn::Zero(integers);
      store(hn::IfThenElse(hn::RebindMask(Floats(), hidden), splat(-kInfinity), load(values + at)),
            values + at);
    }
    for (; at < extent.columns; ++at) {
      if (flags[at] == 0) values[at] = -kInfinity;
    }
  }
}

void binary(Binary operation, const Operand& left, const Operand& right, Rows out, Extent extent) {
  const auto apply = [&](auto function) { combine(function, left, right, out, extent); };
  switch (operation) {
    case Binary::add:
      return apply([](Vector a, Vector b) { return a + b; });
    case Binary::subtract:
      return apply([](Vector a, Vector b) { return a - b; });
    case Binary::multiply:
      return apply([](Vector a, Vector b) { return a * b; });
    case Binary::divide:
      return apply([](Vector a, Vector b) { return a / b; });
    case Binary::maximum:
      return apply([](Vector a, Vector b) { return maximum(a, b); });
    case Binary::minimum:
      return apply([](Vector a, Vector b) { return minimum(a, b); });
    case Binary::prelu:
      return apply([](Vector a, Vector b) { return hn::IfThenElse(a < splat(0), a * b, a); });
  }
}

}  // namespace decant::cpu::DECANT_ISA
